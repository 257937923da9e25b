//! Markov-exchangeable rules and beta-Stacy survival.

use pyo3::prelude::*;

#[pymodule(submodule, name = "markov")]
pub mod module {}
