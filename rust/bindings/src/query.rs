//! What Python asks of a rule's futures: targets read from them, or the populations themselves.

use finetti_core::Result;
use finetti_core::engine::{Engine, Sampler};
use finetti_core::population::{
    self, Counts, Known, Listed, Listing, Population, Reader, Smooth, Table, Target,
};
use numpy::{IntoPyArray, PyArray1, PyReadwriteArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::run::{Matrix, Run, Vector, counts, table};

pub type Array<'py> = Bound<'py, PyArray1<f64>>;
pub type Out<'py> = PyReadwriteArray2<'py, f64>;
/// Each listed population's fresh rows and weights.
pub type Listings<'py> = Vec<(Array<'py>, Array<'py>)>;

/// `finetti._targets.Reading`.
#[derive(FromPyObject)]
pub struct Reading(String, Vec<usize>, Vec<f64>);

fn targets(readings: &[Reading]) -> PyResult<Vec<Target>> {
    let target = |Reading(kind, columns, points): &Reading| {
        Ok(match (kind.as_str(), &columns[..]) {
            ("mean", &[column]) => Target::Smooth(Smooth::Mean(column)),
            ("variance", &[column]) => Target::Smooth(Smooth::Variance(column)),
            ("ratio", &[numerator, denominator]) => {
                Target::Smooth(Smooth::Ratio { numerator, denominator })
            }
            ("correlation", &[first, second]) => Target::Smooth(Smooth::Correlation(first, second)),
            ("least_squares" | "through_origin", &[ref predictors @ .., response]) => {
                let (predictors, intercept) = (predictors.to_vec(), kind == "least_squares");
                Target::Smooth(Smooth::LeastSquares { response, predictors, intercept })
            }
            ("cdf", &[column]) => Target::Cdf { column, points: points.clone() },
            ("quantile", &[column]) => Target::Quantile { column, levels: points.clone() },
            ("rank", _) => Target::Rank { levels: points.clone() },
            ("shares", &[colours]) => Target::Shares { colours },
            _ => {
                return Err(PyValueError::new_err(format!(
                    "no reading {kind} of columns {columns:?}"
                )));
            }
        })
    };
    readings.iter().map(target).collect()
}

/// `finetti._populations.Query`.
#[derive(FromPyObject)]
pub struct Query<'py> {
    rows: Matrix<'py>,
    counts: Option<Vector<'py>>,
    with_data: bool,
    readings: Vec<Reading>,
    out: Out<'py>,
}

/// A [`Query`] that can leave the GIL behind.
pub struct Question<'a> {
    pub table: Table<'a>,
    observed: Option<Counts<'a>>,
    pub targets: Vec<Target>,
    paths: usize,
    out: &'a mut [f64],
}

impl<'py> Query<'py> {
    /// Lets `work` answer the query.
    pub fn ask(
        mut self,
        py: Python<'py>,
        run: &Run,
        work: impl FnOnce(&mut Engine, Question) -> Result<Vec<Listing>> + Send,
    ) -> PyResult<Listings<'py>> {
        let table = table(&self.rows)?;
        let question = Question {
            table,
            observed: self.with_data.then_some(counts(&self.counts, table.rows())?),
            targets: targets(&self.readings)?,
            paths: self.out.as_array().nrows(),
            out: self.out.as_slice_mut()?,
        };
        let listings = run.detached(py, |engine| work(engine, question))?;
        Ok(listings
            .into_iter()
            .map(|each| (each.fresh.into_pyarray(py), each.weights.into_pyarray(py)))
            .collect())
    }
}

impl Question<'_> {
    /// Stores the targets or, if there are none, lists the populations.
    pub fn answer<'f>(
        self,
        engine: &mut Engine,
        sampler: &dyn Sampler<Draw = Population<'f>>,
    ) -> Result<Vec<Listing>> {
        let known = Known::new(self.table, self.observed)?;
        if self.targets.is_empty() {
            return known.list(engine, sampler, self.paths);
        }
        Reader::new(&known, &self.targets)?.fill(engine, sampler, self.out)?;
        Ok(Vec::new())
    }
}

/// `finetti._distributions.Cells`.
#[derive(FromPyObject)]
pub struct Cells<'py> {
    values: Vector<'py>,
    weights: Vector<'py>,
    edges: Option<Vector<'py>>,
}

impl Cells<'_> {
    pub fn borrow(&self) -> PyResult<population::Cells<'_>> {
        let edges = self.edges.as_ref().map(|edges| edges.as_slice()).transpose()?;
        Ok(population::Cells {
            values: self.values.as_slice()?,
            weights: self.weights.as_slice()?,
            edges,
        })
    }
}

/// The estimate, Jacobian and covariance of the Gaussian approximation, as flat arrays.
#[pyfunction]
pub fn linearise<'py>(
    py: Python<'py>,
    rows: Matrix,
    balls: Option<Vector>,
    cells: Option<Cells>,
    strength: f64,
    readings: Vec<Reading>,
    run: Run,
) -> PyResult<(Array<'py>, Array<'py>, Array<'py>)> {
    let (table, targets) = (table(&rows)?, targets(&readings)?);
    let balls = counts(&balls, table.rows())?;
    let cells = cells.as_ref().map(Cells::borrow).transpose()?.unwrap_or_default();
    let linear = run.detached(py, |engine| {
        let known = Known::new(table, Some(balls))?;
        let fresh = cells.weighted(cells.weights.to_vec());
        population::linearise(engine, &Reader::new(&known, &targets)?, fresh, strength)
    })?;
    Ok((
        linear.estimate.into_pyarray(py),
        linear.jacobian.into_pyarray(py),
        linear.covariance.into_pyarray(py),
    ))
}

/// Answers a query from futures that Python simulated.
#[pyfunction]
pub fn read_listed<'py>(
    py: Python<'py>,
    rows: Matrix,
    per_path: usize,
    weight: f64,
    query: Query<'py>,
    run: Run,
) -> PyResult<Listings<'py>> {
    let listed = Listed { rows: table(&rows)?, per_path, weight };
    query.ask(py, &run, |engine, question| question.answer(engine, &listed))
}
