//! Species sampling rules and the Indian buffet.

use pyo3::prelude::*;

#[pymodule(submodule, name = "species")]
pub mod module {}
