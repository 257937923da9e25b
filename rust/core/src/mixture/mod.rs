//! Mixtures of a kernel over a grid: Newton's rule, and its converged form.
//!
//! A mixing distribution is one weight for each point of the grid.

mod converged;
mod futures;
mod kernel;
mod operator;
pub mod read;
mod urn;

pub use converged::Converged;
pub use futures::{Newton, Weights};
pub use kernel::Kernel;
