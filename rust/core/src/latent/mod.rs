//! Mixtures, hidden Markov models and latent features, each sampled without truncation.

pub mod components;
mod features;
mod hmm;
mod mixture;
mod model;
mod partition;
mod split;
mod triangle;

pub use features::Features;
pub use hmm::Hmm;
pub use mixture::Mixture;
pub use model::{Ask, Model, Query, Stored, advance, predict, start};
pub use partition::consensus;

#[cfg(test)]
mod tests;
