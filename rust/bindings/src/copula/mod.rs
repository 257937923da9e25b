//! Copula rules for densities, regressions and quantiles.

mod populations;

use pyo3::prelude::*;

#[pymodule(submodule, name = "copula")]
pub mod module {
    #[pymodule_export]
    use super::populations::read_drawn;
}
