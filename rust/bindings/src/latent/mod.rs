//! Dirichlet mixtures, the infinite hidden Markov model and latent features.

use pyo3::prelude::*;

#[pymodule(submodule, name = "latent")]
pub mod module {}
