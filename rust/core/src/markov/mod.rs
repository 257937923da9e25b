//! Markov-exchangeable rules and beta-Stacy survival.
//!
//! A chain of order r on K states has a row for each context of r states, which is numbered by
//! reading those states as digits in base K.

mod alias;
mod edges;
mod elimination;
mod futures;
mod hyperparameters;
mod matrix;
mod readings;
mod rows;
mod solve;
mod spectrum;
pub mod survival;
#[cfg(test)]
mod tests;
mod tilted;
mod urns;

pub use edges::Edges;
use elimination::Band;
pub use futures::{Horizon, Process};
pub use hyperparameters::{Hyperparameters, learn};
pub use matrix::{Matrix, Sparse};
pub use readings::{Reader, Reading};
use rows::{dirichlet_rows, gammas};
use solve::Solver;
pub use tilted::Tilted;
pub use urns::{Base, Extent, Urns};
