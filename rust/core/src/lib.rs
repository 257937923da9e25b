//! Predictive rules, and the engine that simulates their futures.
//!
//! ```
//! use finetti_core::engine::{Engine, Seed};
//! use finetti_core::population::{Counts, Known, Reader, Smooth, Table, Target};
//! use finetti_core::urn::Hoppe;
//!
//! // The Bayesian bootstrap of a mean.
//! let table = Table::new(&[1.0, 2.0, 4.0, 9.0], 1)?;
//! let urn = Hoppe::new(table, Counts::Ones(4), None)?;
//! let known = Known::new(table, None)?;
//! let targets = [Target::Smooth(Smooth::Mean(0))];
//! let mut means = vec![0.0; 4000];
//! let mut engine = Engine::new(Seed::new([0; 32]));
//! Reader::new(&known, &targets)?.fill(&mut engine, &urn.jump(None), &mut means)?;
//! assert!((means.iter().sum::<f64>() / 4000.0 - 4.0).abs() < 0.1);
//! # Ok::<(), finetti_core::Error>(())
//! ```

pub mod arrays;
pub mod conjugate;
pub mod copula;
pub mod engine;
mod error;
pub mod glm;
pub mod groups;
pub mod latent;
pub mod markov;
pub mod mixture;
pub mod numerics;
pub mod population;
pub mod species;
pub mod urn;

pub use error::{Error, Result};
