//! Online generalized linear models.

use pyo3::prelude::*;

#[pymodule(submodule, name = "glm")]
pub mod module {}
