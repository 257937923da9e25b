//! Interacting urns. They cross as their weights, their amounts, and whether those are listed.

use finetti_core::groups::interacting::{Reinforcement, Urns};
use pyo3::prelude::*;

use super::Wholes;
use crate::query::Out;
use crate::run::{Matrix, Run, exception, table};

#[derive(FromPyObject)]
pub struct Scheme<'py>(Matrix<'py>, Matrix<'py>, bool);

impl Scheme<'_> {
    fn urns(&self) -> PyResult<Urns<'_>> {
        let reinforcement = if self.2 {
            Reinforcement::Listed(table(&self.1)?)
        } else {
            Reinforcement::ByColour(self.1.as_slice()?)
        };
        Urns::new(table(&self.0)?, reinforcement).map_err(exception)
    }
}

#[pyfunction]
pub fn interacting_learn(
    py: Python,
    scheme: Scheme,
    rounds: Wholes,
    run: Run,
) -> PyResult<(Vec<f64>, f64)> {
    let (urns, rounds) = (scheme.urns()?, rounds.as_slice()?);
    run.watched(py, 10 * rounds.len(), |watch| urns.learn(rounds, watch))
}

/// Each urn's limiting shares or, at a horizon, its tallies.
#[pyfunction]
pub fn interacting_futures(
    py: Python,
    scheme: Scheme,
    horizon: Option<usize>,
    literal: bool,
    mut out: Out,
    run: Run,
) -> PyResult<()> {
    let (urns, out) = (scheme.urns()?, out.as_slice_mut()?);
    run.detached(py, |engine| match horizon {
        Some(rounds) => urns.tallies(engine, rounds, literal, out),
        None => urns.limits(engine, out),
    })
}

#[pyfunction]
pub fn interacting_simulate(
    py: Python,
    scheme: Scheme,
    rounds: usize,
    mut out: Out,
    run: Run,
) -> PyResult<()> {
    let (urns, out) = (scheme.urns()?, out.as_slice_mut()?);
    run.detached(py, |engine| urns.simulate(engine, rounds, out))
}
