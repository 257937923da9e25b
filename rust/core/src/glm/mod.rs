//! Online generalized linear models: the published gradient rule, and Fisher scoring on a stream.

mod expansion;
mod family;
mod fisher;
mod futures;
mod gradient;
mod tile;

pub use family::Family;
pub use fisher::{Estimate, Fisher, Stored};
pub use futures::Futures;
pub use gradient::Gradient;
