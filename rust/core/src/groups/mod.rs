//! Urns that borrow strength across groups, and the topic model that stands on them.

pub mod bernoulli;
pub mod franchise;
pub mod interacting;
pub mod oracle;
pub mod topics;
