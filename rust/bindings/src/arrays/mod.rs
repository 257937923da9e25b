//! Exchangeable arrays: graphons and block models.

mod blocks;
mod graphs;

use finetti_core::arrays::{Adjacency, Edge, Motif};
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// Rows of two positions, in C order.
type Pairs<'py> = PyReadonlyArray2<'py, i64>;

/// The `indptr` and the `indices` of a compressed matrix.
type Lists<'py> = (PyReadonlyArray1<'py, i32>, PyReadonlyArray1<'py, i32>);

fn pairs<'a>(array: &'a Pairs) -> PyResult<&'a [Edge]> {
    Ok(array.as_slice()?.as_chunks().0)
}

fn adjacency<'a>((starts, neighbours): &'a Lists) -> PyResult<Adjacency<'a>> {
    Ok(Adjacency { starts: starts.as_slice()?, neighbours: neighbours.as_slice()? })
}

fn motif(name: &str) -> PyResult<Motif> {
    Ok(match name {
        "edge" => Motif::Edge,
        "wedge" => Motif::Wedge,
        "triangle" => Motif::Triangle,
        "four_cycle" => Motif::FourCycle,
        _ => return Err(PyValueError::new_err(format!("there is no reading {name:?}"))),
    })
}

#[pymodule(submodule, name = "arrays")]
pub mod module {
    #[pymodule_export]
    use super::blocks::{block_future, block_rows, block_start, block_sweep};
    #[pymodule_export]
    use super::graphs::{
        bits_to_edges, bits_to_matrix, chances, compress, count_cycles, draw_dense, draw_sparse,
        pack, step_density, thin, tiles, toss,
    };
    #[pymodule_export]
    const MOST_BLOCKS: usize = finetti_core::arrays::blocks::MOST_BLOCKS;
    #[pymodule_export]
    const STRIP: usize = finetti_core::arrays::dense::STRIP;
}
