//! Copula rules for densities, regressions and quantiles.

mod fits;
mod futures;
mod populations;
mod quantiles;

use pyo3::prelude::*;

#[pymodule(submodule, name = "copula")]
pub mod module {
    #[pymodule_export]
    const MOST_CORRELATION: f64 = finetti_core::copula::MOST_CORRELATION;

    #[pymodule_export]
    use super::{
        fits::{extend, fit, invert, levels, line_invert, line_learn, line_levels},
        futures::{
            class_futures, conditional_futures, curves, mixing_weights, spline_curves, spline_walk,
            walk,
        },
        populations::{peak_masses, read_drawn},
        quantiles::{
            converge, quantile_futures, quantile_invert, quantile_law, quantile_learn,
            quantile_levels, quantile_walk,
        },
    };
}
