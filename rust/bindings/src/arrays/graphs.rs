//! Sampling graphs, converting them, and counting their motifs.

use finetti_core::arrays::{self, Frame, Nodes, StepGraphon, Surface, dense, sparse};
use finetti_core::engine::Purpose;
use numpy::{
    PyArray2, PyArrayMethods, PyReadonlyArray2, PyReadwriteArray1, PyReadwriteArray2,
    PyUntypedArrayMethods,
};
use pyo3::prelude::*;

use super::{Lists, Pairs, adjacency, motif, pairs};
use crate::run::{Matrix, Run, Vector};

/// `finetti._arrays._frame.Frame`.
type Shape = (usize, usize, bool, bool);

fn frame((rows, columns, symmetric, diagonal): Shape) -> Frame {
    Frame { rows, columns, symmetric, diagonal }
}

/// `finetti._arrays._surfaces.Placed`. Without values it is a product.
#[derive(FromPyObject)]
pub struct Placed<'py> {
    rows: Matrix<'py>,
    columns: Matrix<'py>,
    values: Option<Matrix<'py>>,
    ends: Option<(Vector<'py>, Vector<'py>)>,
    ceiling: f64,
    capped: bool,
}

impl Placed<'_> {
    fn parts(&self) -> PyResult<(Surface<'_>, Nodes<'_>)> {
        let surface = match (&self.values, &self.ends) {
            (Some(values), Some((rows, columns))) => Surface::Steps {
                values: values.as_slice()?,
                ends: [rows.as_slice()?, columns.as_slice()?],
            },
            (Some(values), None) => Surface::Bilinear {
                values: values.as_slice()?,
                points: [values.shape()[0], values.shape()[1]],
            },
            (None, _) => Surface::Product { ceiling: self.ceiling, capped: self.capped },
        };
        let (rows, columns) = (self.rows.as_slice()?, self.columns.as_slice()?);
        Ok((surface, Nodes { rows, columns, rank: self.rows.shape()[1] }))
    }
}

/// The chance between each row and the column beside it.
#[pyfunction]
pub fn chances(placed: Placed) -> PyResult<Bound<numpy::PyArray1<f64>>> {
    let (surface, Nodes { rows, columns, rank }) = placed.parts()?;
    let chances = rows.chunks(rank).zip(columns.chunks(rank)).map(|(u, v)| surface.chance(u, v));
    Ok(numpy::PyArray1::from_iter(placed.rows.py(), chances))
}

#[pyfunction]
pub fn tiles(rows: usize) -> usize {
    sparse::tiles(rows)
}

/// Returns the array that `allocate` made for a number of edges, and how full each tile is.
#[pyfunction]
pub fn draw_sparse<'py>(
    placed: Placed,
    shape: Shape,
    tiles: usize,
    allocate: Bound<'py, PyAny>,
    run: Run,
) -> PyResult<(Bound<'py, PyArray2<i64>>, Vec<sparse::Filling>)> {
    let (py, (surface, nodes)) = (allocate.py(), placed.parts()?);
    let plan =
        run.detached(py, |engine| sparse::Plan::new(engine, surface, nodes, frame(shape), tiles))?;
    let edges: Bound<PyArray2<i64>> = allocate.call1((plan.room(),))?.cast_into()?;
    let mut borrowed = edges.readwrite();
    let out = borrowed.as_slice_mut()?.as_chunks_mut().0;
    let counts = run.detached(py, |engine| plan.draw(engine, out))?;
    Ok((edges, counts))
}

#[pyfunction]
pub fn pack(
    mut edges: PyReadwriteArray2<i64>,
    tiles: Vec<sparse::Filling>,
    in_order: bool,
) -> PyResult<()> {
    sparse::pack(edges.as_slice_mut()?.as_chunks_mut().0, &tiles, in_order);
    Ok(())
}

#[pyfunction]
pub fn thin(
    py: Python,
    mut edges: PyReadwriteArray2<i64>,
    chances: Vector,
    mut counts: Vec<usize>,
    run: Run,
) -> PyResult<Vec<usize>> {
    let (edges, chances) = (edges.as_slice_mut()?.as_chunks_mut().0, chances.as_slice()?);
    run.detached(py, |engine| {
        sparse::thin(engine, edges, chances, &mut counts);
        Ok(counts)
    })
}

#[pyfunction]
pub fn draw_dense(
    py: Python,
    placed: Placed,
    shape: Shape,
    mut bits: PyReadwriteArray2<u64>,
    run: Run,
) -> PyResult<()> {
    let ((surface, nodes), bits) = (placed.parts()?, bits.as_slice_mut()?);
    run.detached(py, |engine| dense::draw(engine, surface, nodes, frame(shape), bits))
}

#[pyfunction]
pub fn toss(
    py: Python,
    chances: Matrix,
    shape: Shape,
    left: usize,
    mut words: PyReadwriteArray1<u64>,
    run: Run,
) -> PyResult<bool> {
    let (chances, words) = (chances.as_slice()?, words.as_slice_mut()?);
    run.detached(py, |engine| Ok(dense::toss(engine, frame(shape), chances, left, words)))
}

#[pyfunction]
pub fn bits_to_matrix(
    py: Python,
    bits: PyReadonlyArray2<u64>,
    shape: Shape,
    mut out: PyReadwriteArray2<bool>,
    run: Run,
) -> PyResult<()> {
    let (bits, out) = (bits.as_slice()?, out.as_slice_mut()?);
    run.detached(py, |engine| dense::to_matrix(engine, frame(shape), bits, out))
}

#[pyfunction]
pub fn bits_to_edges(
    py: Python,
    bits: PyReadonlyArray2<u64>,
    shape: Shape,
    mut out: PyReadwriteArray2<i64>,
    run: Run,
) -> PyResult<()> {
    let (bits, out) = (bits.as_slice()?, out.as_slice_mut()?.as_chunks_mut().0);
    run.detached(py, |engine| dense::to_edges(engine, frame(shape), bits, out))
}

#[pyfunction]
pub fn compress(
    py: Python,
    edges: Pairs,
    symmetric: bool,
    mut scratch: PyReadwriteArray2<i32>,
    mut starts: PyReadwriteArray1<i32>,
    mut neighbours: PyReadwriteArray1<i32>,
    run: Run,
) -> PyResult<()> {
    let (edges, starts) = (pairs(&edges)?, starts.as_slice_mut()?);
    let (neighbours, scratch) =
        (neighbours.as_slice_mut()?, scratch.as_slice_mut()?.as_chunks_mut().0);
    run.detached(py, |engine| {
        arrays::compress(engine, (edges, symmetric), scratch, starts, neighbours)
    })
}

#[pyfunction]
pub fn count_cycles(
    py: Python,
    leaving: Lists,
    directed: Option<(Lists, Lists)>,
    run: Run,
) -> PyResult<[f64; 2]> {
    let leaving = adjacency(&leaving)?;
    let directed = match &directed {
        Some((arriving, mutual)) => Some((adjacency(arriving)?, adjacency(mutual)?)),
        None => None,
    };
    run.detached(py, |engine| arrays::count_cycles(engine, leaving, directed))
}

#[pyfunction]
pub fn step_density(
    py: Python,
    name: &str,
    chances: Matrix,
    rows: Vector,
    columns: Option<Vector>,
    run: Run,
) -> PyResult<f64> {
    let (motif, chances, rows) = (motif(name)?, chances.as_slice()?, rows.as_slice()?);
    let columns = columns.as_ref().map(Vector::as_slice).transpose()?;
    run.detached(py, |engine| {
        let graphon = StepGraphon::new(chances, rows, columns);
        let parts = engine.map(Purpose::Jump, chances.len() as f64, rows.len(), |path| {
            Ok(graphon.density_from(path.slot, motif))
        })?;
        Ok(parts.iter().sum())
    })
}
