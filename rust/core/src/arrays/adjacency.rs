//! Neighbour lists, in SciPy's compressed form.

use std::ops::Range;

use super::Edge;
use crate::Result;
use crate::engine::{Engine, Purpose, Watch, default_threads};

/// Every part reads all the edges, so more of them would only crowd the memory.
const MOST_PARTS: usize = 8;
const BATCH: usize = 1024;

#[derive(Clone, Copy)]
pub struct Adjacency<'a> {
    pub starts: &'a [i32],
    pub neighbours: &'a [i32],
}

impl<'a> Adjacency<'a> {
    pub fn nodes(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub fn of(&self, node: usize) -> &'a [i32] {
        &self.neighbours[self.starts[node] as usize..self.starts[node + 1] as usize]
    }
}

/// Lists each row's columns in the order of the `edges`, and the reverse too if `symmetric`.
///
/// `starts` begins as zeros, one more than there are rows.
pub fn compress(
    engine: &mut Engine,
    edges: &[Edge],
    symmetric: bool,
    starts: &mut [i32],
    mut neighbours: &mut [i32],
) -> Result<()> {
    let (rows, cost) = (starts.len() - 1, 3.0 * edges.len() as f64);
    let parts =
        if edges.len() < 100 * BATCH { 1 } else { engine.threads.unwrap_or_else(default_threads) };
    let size = rows.div_ceil(parts.min(MOST_PARTS)).max(1);
    let span = |part: usize| part * size..rows.min((part + 1) * size);

    let mut degrees: Vec<_> = starts[1..].chunks_mut(size).collect();
    engine.fill(Purpose::Jump, cost, (&mut degrees, 1), |path, part| {
        let degrees = &mut *part[0];
        visit(edges, symmetric, span(path.slot), path.watch, |row, _| degrees[row] += 1)
    })?;

    let mut lists = Vec::new();
    let mut offset = 0;
    for next in degrees {
        let total: i32 = next.iter().sum();
        let list = neighbours.split_off_mut(..total as usize).expect("there is room for all");
        lists.push((next, list, offset));
        offset += total;
    }
    engine.fill(Purpose::Jump, cost, (&mut lists, 1), |path, part| {
        let (next, list, offset) = (&mut *part[0].0, &mut *part[0].1, part[0].2);
        let mut start = offset;
        next.iter_mut().for_each(|slot| (*slot, start) = (start, start + *slot));
        // Each row's cursor ends where the next row starts.
        visit(edges, symmetric, span(path.slot), path.watch, |row, column| {
            list[(next[row] - offset) as usize] = column;
            next[row] += 1;
        })
    })
}

/// Calls `take` with each entry in `rows`, counted from their start.
fn visit(
    edges: &[Edge],
    symmetric: bool,
    rows: Range<usize>,
    watch: &Watch,
    mut take: impl FnMut(usize, i32),
) -> Result<()> {
    let mut entries = [(0, 0); 2 * BATCH];
    for batch in edges.chunks(BATCH) {
        watch.check()?;
        // Sifting first spares a branch that could not be predicted.
        let mut count = 0;
        let mut sift = |row: i64, column: i64, wanted: bool| {
            let row = (row as usize).wrapping_sub(rows.start);
            entries[count % (2 * BATCH)] = (row as u32, column as i32);
            count += usize::from(wanted & (row < rows.len()));
        };
        for &[row, column] in batch {
            sift(row, column, true);
            sift(column, row, symmetric & (row != column));
        }
        entries[..count].iter().for_each(|&(row, column)| take(row as usize, column));
    }
    Ok(())
}
