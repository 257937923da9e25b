//! What a state says about edges, about the graphon, and about nodes to come.

use super::{BlockModel, Partition, Square};
use crate::Result;
use crate::arrays::{Edge, Motif, StepGraphon};
use crate::engine::{Path, Stream};
use crate::numerics::random;

/// Unseen blocks are drawn one by one until this share of one node's weight is left.
const DUST: f64 = 1e-3;
const MOST_UNSEEN: usize = 64;
/// New nodes open no block past this many.
const MOST_FUTURE_BLOCKS: usize = 4096;

pub enum Reading<'a> {
    /// The chances of some pairs of nodes or of the whole matrix: a draw, or else their mean.
    Chances {
        pairs: Option<&'a [Edge]>,
        drawn: bool,
    },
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
        let mut streams = [(); 2].map(|()| rand::SeedableRng::from_rng(&mut path.rng));
        let [for_chances, for_graphon]: &mut [Stream; 2] = &mut streams;
        let (mut chances, mut graphon) = (None, None);
        for reading in readings {
            let out = out.split_off_mut(..self.width(reading)).expect("the row fits the readings");
            match *reading {
                Reading::Chances { pairs, drawn: true } => {
                    let chances =
                        chances.get_or_insert_with(|| self.draw_chances(state, for_chances));
                    self.look_up(state, chances, pairs, out);
                }
                Reading::Chances { pairs, drawn: false } => {
                    self.look_up(state, &self.chances(state, |[a, b]| a / (a + b)), pairs, out);
                }
                Reading::Motif(motif) => {
                    let seen = chances.get_or_insert_with(|| self.draw_chances(state, for_chances));
                    let (chances, [rows, columns]) =
                        graphon.get_or_insert_with(|| self.graphon(state, seen, for_graphon));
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
            Reading::Chances { pairs: Some(pairs), .. } => pairs.len(),
            Reading::Chances { pairs: None, .. } => {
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

    fn draw_chances(&self, state: &Partition, rng: &mut Stream) -> Square {
        self.chances(state, |[a, b]| random::beta(a, b, rng).0)
    }

    fn look_up(
        &self,
        state: &Partition,
        chances: &Square,
        pairs: Option<&[Edge]>,
        out: &mut [f64],
    ) {
        let block = |node: usize| usize::from(state.labels[node]);
        if let Some(pairs) = pairs {
            for (slot, &[from, to]) in out.iter_mut().zip(pairs) {
                let chance = chances[(block(from as usize), block(to as usize))];
                *slot = if from == to { 0.0 } else { chance };
            }
            return;
        }
        let columns = &state.labels[self.rows.unwrap_or(0)..];
        for (node, out) in out.chunks_mut(columns.len()).enumerate() {
            let row = chances.row(block(node));
            out.iter_mut().zip(columns).for_each(|(slot, &label)| *slot = row[usize::from(label)]);
            if self.rows.is_none() {
                out[node] = 0.0;
            }
        }
    }

    /// Adds blocks up to `size`, with chances from the prior.
    fn extend(&self, state: &Partition, chances: &mut Square, size: usize, rng: &mut Stream) {
        let seen = chances.size;
        chances.grow(size);
        for new in seen..size {
            for other in 0..=new {
                let [a, b] = state.priors.shapes[usize::from(other == new)];
                let there = random::beta(a, b, rng).0;
                let back = if self.directed { random::beta(a, b, rng).0 } else { there };
                (chances[(new, other)], chances[(other, new)]) = (there, back);
            }
        }
    }

    /// The limit of the futures: the chances of all blocks, and their shares of each side.
    ///
    /// The last block stands for countless tiny ones, whose chances average to the prior's mean.
    fn graphon(
        &self,
        state: &Partition,
        seen: &Square,
        rng: &mut Stream,
    ) -> (Square, [Vec<f64>; 2]) {
        let seating = state.priors.seating;
        let mut shares = [vec![0.0; state.blocks()], vec![0.0; state.blocks()]];
        let mut left = [0.0; 2];
        for side in 0..1 + usize::from(self.rows.is_some()) {
            let mut blocks = state.occupied(side);
            let mut total = random::gamma(seating.open(blocks), rng);
            left[side] = total;
            for block in state.on(side) {
                shares[side][block] = random::gamma(seating.join(state.sizes[block]), rng);
                total += shares[side][block];
            }
            shares[side].iter_mut().for_each(|share| *share /= total);
            left[side] = if blocks > 0.0 { left[side] / total } else { 1.0 };
            for _ in 0..MOST_UNSEEN {
                if left[side] * (self.nodes + 1) as f64 <= DUST {
                    break;
                }
                blocks += 1.0;
                let (taken, rest) = random::beta(seating.join(1.0), seating.open(blocks), rng);
                shares[side].push(left[side] * taken);
                shares[1 - side].push(0.0);
                left[side] *= rest;
            }
        }
        let (mut chances, dust) = (seen.clone(), shares[0].len());
        self.extend(state, &mut chances, dust, rng);
        chances.grow(dust + 1);
        let [a, b] = state.priors.shapes[0];
        for other in 0..=dust {
            (chances[(dust, other)], chances[(other, dust)]) = (a / (a + b), a / (a + b));
        }
        shares.iter_mut().zip(left).for_each(|(shares, left)| shares.push(left));
        (chances, shares)
    }

    /// Seats `more` nodes on each side. Returns their blocks, and the chances of all blocks.
    pub fn future(
        &self,
        state: &Partition,
        more: [usize; 2],
        path: &mut Path,
    ) -> Result<([Vec<f64>; 2], Square)> {
        let (seating, mut size) = (state.priors.seating, state.blocks());
        let mut labels = [Vec::new(), Vec::new()];
        for side in 0..2 {
            let mut blocks: Vec<_> = state.on(side).collect();
            let mut ends: Vec<_> = blocks.iter().map(|&k| seating.join(state.sizes[k])).collect();
            crate::numerics::vector::accumulate(&mut ends);
            // A block's weight is its weight when first known, and a ball for each later node.
            let (known, mut balls) = (ends.last().copied().unwrap_or(0.0), Vec::new());
            for _ in 0..more[side] {
                path.watch.check()?;
                let joining = known + (blocks.len() - ends.len()) as f64 * seating.join(1.0);
                let room = size < MOST_FUTURE_BLOCKS || blocks.is_empty();
                let opening = if room { seating.open(blocks.len() as f64) } else { 0.0 };
                let total = joining + balls.len() as f64 + opening;
                let position = random::uniform(&mut path.rng) * total;
                let joined = if position < known {
                    Some(blocks[random::locate(&ends, position)])
                } else if position < joining {
                    let index = ends.len() + ((position - known) / seating.join(1.0)) as usize;
                    Some(blocks[index.min(blocks.len() - 1)])
                } else {
                    balls.get((position - joining) as usize).copied()
                };
                match joined {
                    Some(block) => balls.push(block),
                    None => blocks.push(size),
                }
                labels[side].push(joined.unwrap_or(size) as f64);
                size += usize::from(joined.is_none());
            }
        }
        let mut chances = self.draw_chances(state, &mut path.rng);
        for size in (chances.size..size).step_by(512).skip(1).chain([size]) {
            path.watch.check()?;
            self.extend(state, &mut chances, size, &mut path.rng);
        }
        Ok((labels, chances))
    }
}
