//! Hierarchical urns and models with latent structure.

use pyo3::prelude::*;

#[pymodule(submodule, name = "groups")]
pub mod module {}
