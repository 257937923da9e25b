//! Copula rules for densities, regressions and quantiles.

use pyo3::prelude::*;

#[pymodule(submodule, name = "copula")]
pub mod module {}
