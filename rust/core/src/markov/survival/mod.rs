//! The reinforced urn process for lifetimes, whose limit is the beta-Stacy process.
//!
//! Time is cut into cells, each with an urn of balls for dying in it and for outliving it. A
//! subject draws from one urn after another until it dies, so the limiting hazards are independent
//! Beta variates.

mod curve;
mod futures;
mod readings;

pub use curve::Hazards;
pub use futures::Subjects;
pub use readings::Readings;
