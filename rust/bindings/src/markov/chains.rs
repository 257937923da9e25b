//! Reinforced Hoppe urns and the edge-reinforced walk.

use finetti_core::Result;
use finetti_core::engine::Purpose;
use finetti_core::markov::{self, Base, Extent, Horizon, Hyperparameters, Process, Reader, Sparse};
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadwriteArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::query::{Array, Out};
use crate::run::{Run, Vector, exception};

type Indices<'py> = PyReadonlyArray1<'py, i64>;
type Codes<'py> = PyReadwriteArray2<'py, i64>;

fn positions(indices: &Indices) -> Vec<usize> {
    indices.as_array().iter().map(|&index| index as usize).collect()
}

/// `finetti._markov._tally.Rows`.
#[derive(FromPyObject)]
pub struct Rows<'py>(Indices<'py>, Indices<'py>, Vector<'py>);

impl Rows<'_> {
    fn sparse(&self) -> Sparse {
        Sparse {
            starts: positions(&self.0),
            columns: self.1.as_array().iter().map(|&column| column as u32).collect(),
            values: self.2.as_array().to_vec(),
        }
    }
}

/// `finetti._markov._hoppe.Urns`.
#[derive(FromPyObject)]
pub struct Urns<'py> {
    order: u32,
    contexts: Indices<'py>,
    counts: Rows<'py>,
    kind: String,
    bases: Rows<'py>,
    factors: Vector<'py>,
    concentrations: Vector<'py>,
    weights: Vector<'py>,
    thinned: bool,
    only: Option<Vec<u64>>,
}

impl Urns<'_> {
    fn urns(&self) -> Result<markov::Urns> {
        let kind = match self.kind.as_str() {
            "per_state" => Base::PerState,
            "learned" => Base::Learned,
            _ => Base::Shared,
        };
        let contexts = self.contexts.as_array().iter().map(|&context| context as u64).collect();
        let nodes = Hyperparameters {
            concentrations: self.concentrations.as_array().to_vec(),
            weights: self.weights.as_array().to_vec(),
            ..Hyperparameters::default()
        };
        let (counts, bases) = ((contexts, self.counts.sparse()), (kind, self.bases.sparse()));
        let factors = self.factors.as_array().to_vec();
        let extent = match &self.only {
            Some(contexts) => Extent::Only(contexts.clone()),
            None if self.thinned => Extent::Thinned,
            None => Extent::Whole,
        };
        markov::Urns::new(self.order, counts, bases, factors, nodes, extent)
    }
}

/// `finetti._markov._graph.Edges`.
#[derive(FromPyObject)]
pub struct Edges<'py> {
    graph: Rows<'py>,
    counts: Rows<'py>,
    starts: Vec<usize>,
    ends: Option<Vec<usize>>,
    places: Option<Indices<'py>>,
    chains: usize,
}

impl Edges<'_> {
    fn edges(&self) -> Result<markov::Edges> {
        let ends = (self.starts.clone(), self.ends.clone());
        let places = self.places.as_ref().map(positions);
        markov::Edges::new(self.graph.sparse(), self.counts.sparse(), ends, places)
    }
}

#[derive(FromPyObject)]
pub enum Model<'py> {
    Urns(Urns<'py>),
    Edges(Edges<'py>),
}

impl Model<'_> {
    fn process(&self) -> PyResult<Process> {
        match self {
            Self::Urns(urns) => urns.urns().map(Process::Urns),
            Self::Edges(given) => given.edges().map(|edges| Process::Edges(edges, given.chains)),
        }
        .map_err(exception)
    }
}

/// `finetti._markov._targets.Reading`.
#[derive(FromPyObject)]
pub struct Reading<'py>(String, Indices<'py>, Vec<usize>);

impl Reading<'_> {
    fn reading(&self) -> PyResult<markov::Reading> {
        let (from, numbers) = (positions(&self.1), self.2.clone());
        Ok(match (self.0.as_str(), &from[..], &numbers[..]) {
            ("transitions", ..) => markov::Reading::Transitions { from },
            ("stationary", ..) => markov::Reading::Stationary { of: from },
            ("passage", ..) => markov::Reading::Passage { from, goals: numbers },
            ("absorption", ..) => markov::Reading::Absorption { from, goals: numbers },
            ("timescales", _, &[count]) => markov::Reading::Timescales { count },
            ("forecast", &[from], _) => markov::Reading::Forecast { from, steps: numbers },
            (kind, ..) => return Err(PyValueError::new_err(format!("cannot read {kind}"))),
        })
    }
}

#[pyfunction]
pub fn chain_read(
    py: Python,
    model: Model,
    readings: Vec<Reading>,
    places: Option<Indices>,
    horizon: Option<(u64, u64, bool, bool)>,
    mut out: Out,
    run: Run,
) -> PyResult<()> {
    let readings = readings.iter().map(Reading::reading).collect::<PyResult<_>>()?;
    let reader = Reader { readings, places: places.as_ref().map(positions) };
    let horizon = horizon.map(|(start, steps, with_data, literal)| Horizon {
        start,
        steps,
        with_data,
        literal,
    });
    let (process, out) = (model.process()?, out.as_slice_mut()?);
    run.detached(py, |engine| process.read(engine, &reader, horizon, out))
}

#[pyfunction]
pub fn chain_simulate(
    py: Python,
    model: Model,
    start: u64,
    labels: Indices,
    mut out: Codes,
    run: Run,
) -> PyResult<()> {
    let (process, labels, steps) = (model.process()?, labels.as_slice()?, out.shape()[1]);
    let out = out.as_slice_mut()?;
    run.detached(py, |engine| process.simulate(engine, start, labels, (out, steps)))
}

#[pyfunction]
pub fn chain_successors(py: Python, urns: Urns, mut out: Codes, run: Run) -> PyResult<()> {
    let (urns, width) = (urns.urns().map_err(exception)?, out.shape()[1]);
    let out = out.as_slice_mut()?;
    run.detached(py, |engine| {
        let cost = 30.0 * width as f64;
        engine.fill(Purpose::Walk, cost, (out, width), |path, row| urns.successors(path, row))
    })
}

/// What the counts' log evidence adds to the formula for one walk, and its standard error.
#[pyfunction]
pub fn chain_evidence_correction(py: Python, edges: Edges, run: Run) -> PyResult<(f64, f64)> {
    let edges = edges.edges().map_err(exception)?;
    run.detached(py, |engine| markov::Tilted::new(&edges, engine)?.evidence_correction(engine))
}

/// The nodes' concentrations, weights and shapes, and the log evidence.
#[pyfunction]
pub fn chain_learn<'py>(
    py: Python<'py>,
    counts: Rows,
    states: usize,
    chances: Option<Vector>,
    concentrations: Option<Vector>,
    run: Run,
) -> PyResult<(Array<'py>, Array<'py>, Array<'py>, f64)> {
    let (counts, chances) = (counts.sparse(), chances.as_ref().map(Vector::as_slice).transpose()?);
    let given = concentrations.as_ref().map(Vector::as_slice).transpose()?;
    let cost = 2000 * (counts.values.len() + states);
    let Hyperparameters { concentrations, weights, shapes, log_evidence } =
        run.watched(py, cost, |watch| markov::learn(&counts, states, chances, given, watch))?;
    let [concentrations, weights, shapes] =
        [concentrations, weights, shapes].map(|values| values.into_pyarray(py));
    Ok((concentrations, weights, shapes, log_evidence))
}
