//! Neighbour lists, in SciPy's compressed form.

use super::Edge;
use crate::Result;
use crate::engine::{Engine, Purpose};

const PART: usize = 1 << 18;
const BAND_ENTRIES: usize = 1 << 16;
const MOST_BANDS: usize = 128;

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
/// The entries are first dealt into `scratch` by bands of rows, so that sorting a band stays in the
/// cache. `starts` begins as zeros, one more than there are rows.
pub fn compress(
    engine: &mut Engine,
    (edges, symmetric): (&[Edge], bool),
    scratch: &mut [[i32; 2]],
    starts: &mut [i32],
    mut neighbours: &mut [i32],
) -> Result<()> {
    let rows = starts.len() - 1;
    let bands = (scratch.len() / BAND_ENTRIES).clamp(1, MOST_BANDS);
    let shift = rows.div_ceil(bands).next_power_of_two().ilog2();
    let bands = rows.div_ceil(1 << shift);
    let parts: Vec<_> = edges.chunks(PART).collect();
    let cost = 5.0 * edges.len().min(PART) as f64;
    let counts = engine.map(Purpose::Jump, cost, parts.len(), |path| {
        let mut counts = [0; MOST_BANDS];
        visit(parts[path.slot], symmetric, |row, _| counts[(row >> shift) as usize] += 1);
        Ok(counts)
    })?;

    let mut shelves: Vec<Vec<_>> = parts.iter().map(|_| Vec::new()).collect();
    let mut rest = &mut *scratch;
    for band in 0..bands {
        for (shelves, counts) in shelves.iter_mut().zip(&counts) {
            shelves.push(rest.split_off_mut(..counts[band]).expect("there is room").iter_mut());
        }
    }
    engine.fill(Purpose::Jump, cost, (&mut shelves, 1), |path, shelves| {
        let shelves = &mut shelves[0][..];
        visit(parts[path.slot], symmetric, |row, column| {
            *shelves[(row >> shift) as usize].next().expect("it was counted") = [row, column];
        });
        Ok(())
    })?;

    let (mut lists, mut offset) = (Vec::new(), 0);
    for (band, next) in starts[1..].chunks_mut(1 << shift).enumerate() {
        let size: usize = counts.iter().map(|counts| counts[band]).sum();
        lists.push((next, neighbours.split_off_mut(..size).expect("there is room"), offset));
        offset += size;
    }
    let cost = 3.0 * ((offset + rows) / bands.max(1)) as f64;
    engine.fill(Purpose::Jump, cost, (&mut lists, 1), |path, band| {
        let (next, list, offset) = (&mut *band[0].0, &mut *band[0].1, band[0].2);
        let (entries, first) = (&scratch[offset..][..list.len()], path.slot << shift);
        entries.iter().for_each(|&[row, _]| next[row as usize - first] += 1);
        let mut start = offset as i32;
        next.iter_mut().for_each(|slot| (*slot, start) = (start, start + *slot));
        // Each row's cursor ends where the next row starts.
        for &[row, column] in entries {
            let cursor = &mut next[row as usize - first];
            list[*cursor as usize - offset] = column;
            *cursor += 1;
        }
        Ok(())
    })
}

#[inline(always)]
fn visit(edges: &[Edge], symmetric: bool, mut take: impl FnMut(i32, i32)) {
    for &[row, column] in edges {
        take(row as i32, column as i32);
        if symmetric && row != column {
            take(column as i32, row as i32);
        }
    }
}
