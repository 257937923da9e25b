//! The block model's chains.

use finetti_core::arrays::blocks::{BlockModel, Future, Link, Partition, Priors, Reading};
use finetti_core::engine::{Chain, Engine, Pace, Purpose};
use finetti_core::species::Learn;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadwriteArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::{Lists, Pairs, adjacency, motif, pairs};
use crate::query::{Array, Out};
use crate::run::Run;

/// `finetti._arrays._network.Network`.
#[derive(FromPyObject)]
pub struct Network<'py> {
    nodes: usize,
    rows: Option<usize>,
    directed: bool,
    links: Vec<(Lists<'py>, bool, bool)>,
    learned: [bool; 4],
    node_effects: bool,
}

impl Network<'_> {
    fn model(&self) -> PyResult<BlockModel<'_>> {
        let links = self.links.iter().map(|(lists, missing, inward)| {
            Ok(Link { lists: adjacency(lists)?, missing: *missing, inward: *inward })
        });
        let [discount, concentration, successes, failures] = self.learned;
        Ok(BlockModel {
            nodes: self.nodes,
            rows: self.rows,
            directed: self.directed,
            links: links.collect::<PyResult<_>>()?,
            learn_seating: Learn { discount, concentration },
            learn_shapes: [successes, failures],
            node_effects: self.node_effects,
        })
    }
}

type Given<'py> = (PyReadonlyArray1<'py, u8>, [f64; 6]);
type Returned<'py> = Vec<(Bound<'py, PyArray1<u8>>, [f64; 6])>;

fn borrowed<'a>(states: &'a [Given]) -> PyResult<Vec<(&'a [u8], Priors)>> {
    let each =
        |(labels, priors): &'a Given| Ok((labels.as_slice()?, Priors::from_numbers(*priors)));
    states.iter().map(each).collect()
}

fn loaded(
    model: &BlockModel,
    engine: &mut Engine,
    states: &[(&[u8], Priors)],
) -> finetti_core::Result<Vec<Partition>> {
    engine.map(Purpose::Jump, model.cost() / 4.0, states.len(), |path| {
        let (labels, priors) = states[path.slot];
        Ok(Partition::new(model, labels.to_vec(), priors))
    })
}

fn returned(py: Python, states: Vec<Partition>) -> Returned {
    states
        .into_iter()
        .map(|state| (state.labels.into_pyarray(py), state.priors.numbers()))
        .collect()
}

#[pyfunction]
pub fn block_start<'py>(
    py: Python<'py>,
    network: Network,
    priors: [f64; 6],
    chains: usize,
    run: Run,
) -> PyResult<Returned<'py>> {
    let (model, priors) = (network.model()?, Priors::from_numbers(priors));
    let states = run.detached(py, |engine| {
        engine.map(Purpose::Sweep, 20.0 * model.cost(), chains, |path| model.start(priors, path))
    })?;
    Ok(returned(py, states))
}

#[pyfunction]
pub fn block_sweep<'py>(
    py: Python<'py>,
    network: Network,
    readings: Vec<(String, Option<Pairs>, f64)>,
    states: Vec<Given>,
    pace: Pace,
    mut out: Out,
    run: Run,
) -> PyResult<Returned<'py>> {
    let readings = readings.iter().map(|(name, asked, least)| {
        let pairs = asked.as_ref().map(pairs).transpose()?;
        Ok(match name.as_str() {
            "chances" => Reading::Chances(pairs),
            "blocks" => Reading::Blocks(*least),
            "fit" => Reading::Fit,
            "state" => Reading::State,
            name => Reading::Motif(motif(name)?),
        })
    });
    let readings = readings.collect::<PyResult<Vec<_>>>()?;
    let (model, given, width) = (network.model()?, borrowed(&states)?, out.shape()[1]);
    let out = out.as_slice_mut()?;
    let states = run.detached(py, |engine| {
        let mut states = loaded(&model, engine, &given)?;
        engine.sweep(&model, &mut states, pace, (out, width), |state, path, row| {
            model.read(state, &readings, path, row)
        })?;
        Ok(states)
    })?;
    Ok(returned(py, states))
}

/// The blocks of new rows and of new columns, the flattened chances of all blocks, and the chances
/// of the `missing` pairs.
#[pyfunction]
pub fn block_future<'py>(
    py: Python<'py>,
    network: Network,
    state: Given,
    more: [usize; 2],
    missing: Pairs,
    run: Run,
) -> PyResult<[Array<'py>; 4]> {
    let (model, labels, missing) = (network.model()?, state.0.as_slice()?, pairs(&missing)?);
    let priors = Priors::from_numbers(state.1);
    let cost = model.cost() / 2.0 + 500.0 * (more[0] + more[1]) as f64;
    let mut futures = run.detached(py, |engine| {
        engine.map(Purpose::Walk, cost, 1, |path| {
            let state = Partition::new(&model, labels.to_vec(), priors);
            let Future { labels, chances } = model.future(&state, more, path)?;
            let mut hidden = vec![0.0; missing.len()];
            if !missing.is_empty() {
                model.pair_chances(&state, (&chances, Some(missing)), path, &mut hidden)?;
            }
            let [rows, columns] = labels.map(|side| side.into_iter().map(|k| k as f64).collect());
            Ok([rows, columns, chances.values, hidden])
        })
    })?;
    Ok(futures.remove(0).map(|numbers| numbers.into_pyarray(py)))
}

/// Fills each row of `out` with the adjacency rows of new nodes. The `states` take turns.
#[pyfunction]
pub fn block_rows(
    py: Python,
    network: Network,
    states: Vec<Given>,
    steps: usize,
    mut out: PyReadwriteArray2<bool>,
    run: Run,
) -> PyResult<()> {
    let (model, given, width) = (network.model()?, borrowed(&states)?, out.shape()[1]);
    let out = out.as_slice_mut()?;
    run.detached(py, |engine| {
        let states = loaded(&model, engine, &given)?;
        engine.fill(Purpose::Walk, 5e3 + 2.0 * width as f64, (out, width), |path, out| {
            model.new_rows(&states[path.slot % states.len()], steps, path, out)
        })
    })
}
