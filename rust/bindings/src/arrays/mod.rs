//! Exchangeable arrays: graphons and block models.

use pyo3::prelude::*;

#[pymodule(submodule, name = "arrays")]
pub mod module {}
