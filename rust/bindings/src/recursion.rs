//! The futures of the rules that step along a schedule.

use finetti_core::engine::limit::Recursion;
use numpy::PyUntypedArrayMethods;
use pyo3::prelude::*;

use crate::query::Out;
use crate::run::Run;
use crate::{glm, mixture};

#[derive(FromPyObject)]
pub enum Walk<'py> {
    Regression(glm::Walk<'py>),
    Mixture(mixture::Walk<'py>),
}

impl Walk<'_> {
    fn rule(&self) -> PyResult<Box<dyn Recursion + '_>> {
        Ok(match self {
            Self::Regression(walk) => Box::new(walk.futures()?),
            Self::Mixture(walk) => Box::new(walk.newton()?),
        })
    }
}

/// Stores each path's state at the `horizon`, or else in the limit. A `literal` path takes every step.
#[pyfunction]
pub fn walk_ends(
    py: Python,
    walk: Walk,
    horizon: Option<u64>,
    literal: bool,
    mut out: Out,
    run: Run,
) -> PyResult<()> {
    let (rule, out) = (walk.rule()?, out.as_slice_mut()?);
    let rule = &*rule;
    run.detached(py, |engine| match horizon {
        Some(steps) if literal => rule.ends(engine, &rule.literal(steps), out),
        _ => rule.ends(engine, &rule.shortcut(horizon)?, out),
    })
}

/// Stores two numbers for each step of the paths that `walk_ends` takes literally.
#[pyfunction]
pub fn walk_steps(py: Python, walk: Walk, mut out: Out, run: Run) -> PyResult<()> {
    let (steps, rule, out) = (out.shape()[1] as u64 / 2, walk.rule()?, out.as_slice_mut()?);
    let rule = &*rule;
    run.detached(py, |engine| rule.record(engine, &rule.literal(steps), out))
}
