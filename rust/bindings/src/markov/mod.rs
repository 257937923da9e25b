//! Markov-exchangeable rules and beta-Stacy survival.

mod chains;
mod survival;

use finetti_core::numerics::special::ln_rising;
use pyo3::prelude::*;

use crate::run::{Vector, detached};

/// The log of the product of the rising factorials of `bases`, each of its number of `steps`.
#[pyfunction]
fn log_rising(py: Python, bases: Vector, steps: Vector) -> PyResult<f64> {
    let pairs = bases.as_slice()?.iter().zip(steps.as_slice()?);
    detached(py, || Ok(pairs.map(|(&base, &steps)| ln_rising(base, steps)).sum()))
}

#[pymodule(submodule, name = "markov")]
pub mod module {
    #[pymodule_export]
    use super::chains::{
        chain_evidence_correction, chain_learn, chain_read, chain_simulate, chain_successors,
    };
    #[pymodule_export]
    use super::log_rising;
    #[pymodule_export]
    use super::survival::{survival_read, survival_simulate};
}
