//! Newton's rule for mixtures, its calibrated form, and kernel urns.

use pyo3::prelude::*;

#[pymodule(submodule, name = "mixture")]
pub mod module {}
