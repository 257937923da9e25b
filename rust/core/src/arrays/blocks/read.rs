//! What a state says about edges and about the graphon.

use std::cell::LazyCell;

use rand::SeedableRng;

use super::effects::folded;
use super::{BlockModel, Partition, Square};
use crate::Result;
use crate::arrays::{Edge, Motif, StepGraphon};
use crate::engine::{Path, Stream};
use crate::numerics::random;

pub enum Reading<'a> {
    /// The chances of some pairs of nodes, or of the whole matrix.
    Chances(Option<&'a [Edge]>),
    Motif(Motif),
    /// The number of blocks with at least so many nodes.
    Blocks(f64),
    /// The log probability of the graph given the blocks.
    Fit,
    /// The labels, and then the priors' numbers.
    State,
}

impl BlockModel<'_> {
    /// Overwrites `out` with the `readings`, which share one draw of the graphon.
    pub fn read(
        &self,
        state: &Partition,
        readings: &[Reading],
        path: &mut Path,
        mut out: &mut [f64],
    ) -> Result<()> {
        // Each has its own stream, so that a draw does not depend on what else is read.
        let [mut for_blocks, for_nodes, mut for_graphon] =
            [(); 3].map(|()| Stream::from_rng(&mut path.rng));
        let drawn = LazyCell::new(|| self.draw_chances(state, &mut for_blocks));
        let graphon = LazyCell::new(|| self.graphon(state, &drawn, &mut for_graphon));
        for reading in readings {
            let out = out.split_off_mut(..self.width(reading)).expect("the row fits the readings");
            match *reading {
                Reading::Chances(pairs) => {
                    let path = &mut Path { rng: for_nodes.clone(), ..*path };
                    self.pair_chances(state, (&drawn, pairs), path, out)?;
                }
                Reading::Motif(motif) => {
                    let (chances, [rows, columns]) = &*graphon;
                    let columns = self.rows.map(|_| &columns[..]);
                    out[0] = StepGraphon::new(&chances.values, rows, columns).density(motif);
                }
                Reading::Blocks(least) => {
                    out[0] = state.sizes.iter().filter(|&&size| size >= least).count() as f64;
                }
                Reading::Fit => {
                    let cells = self.cells(state);
                    out[0] = cells.map(|(from, to)| self.evidence(state, &[from], &[to])).sum();
                }
                Reading::State => {
                    let labels = state.labels.iter().map(|&label| f64::from(label));
                    let numbers = labels.chain(state.priors.numbers());
                    out.iter_mut().zip(numbers).for_each(|(slot, number)| *slot = number);
                }
            }
        }
        Ok(())
    }

    fn width(&self, reading: &Reading) -> usize {
        match reading {
            Reading::Chances(Some(pairs)) => pairs.len(),
            Reading::Chances(None) => {
                self.rows.map_or(self.nodes * self.nodes, |rows| rows * (self.nodes - rows))
            }
            Reading::State => self.nodes + 6,
            _ => 1,
        }
    }

    /// A `value` of each cell's Beta shapes.
    fn chances(&self, state: &Partition, mut value: impl FnMut([f64; 2]) -> f64) -> Square {
        let mut chances = Square::zeros(state.blocks());
        for (from, to) in self.cells(state) {
            chances[(from, to)] = value(self.shapes(state, (from, to)));
            if !self.directed {
                chances[(to, from)] = chances[(from, to)];
            }
        }
        chances
    }

    pub(super) fn mean_chances(&self, state: &Partition) -> Square {
        self.chances(state, |[a, b]| a / (a + b))
    }

    pub(super) fn draw_chances(&self, state: &Partition, rng: &mut Stream) -> Square {
        self.chances(state, |[a, b]| random::beta(a, b, rng).0)
    }

    /// The chances of some pairs or of the whole matrix, given those of the blocks.
    pub fn pair_chances(
        &self,
        state: &Partition,
        (chances, pairs): (&Square, Option<&[Edge]>),
        path: &mut Path,
        out: &mut [f64],
    ) -> Result<()> {
        let mixes = self.mixes(state, chances, path)?;
        let (starts, ends) = (&mixes[0], &mixes[mixes.len() - 1]);
        if let Some(pairs) = pairs {
            for (slot, &[from, to]) in out.iter_mut().zip(pairs) {
                let toward = |l| starts[from as usize].of(|k| chances[(k, l)]);
                *slot = if from == to { 0.0 } else { folded(ends[to as usize].of(toward)) };
            }
            return Ok(());
        }
        let (columns, mut row) = (&ends[self.rows.unwrap_or(0)..], [0.0; 256]);
        for (node, out) in out.chunks_mut(columns.len()).enumerate() {
            path.watch.check()?;
            (0..state.blocks()).for_each(|l| row[l] = starts[node].of(|k| chances[(k, l)]));
            out.iter_mut().zip(columns).for_each(|(slot, end)| *slot = folded(end.of(|l| row[l])));
            if self.rows.is_none() {
                out[node] = 0.0;
            }
        }
        Ok(())
    }
}
