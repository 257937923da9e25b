//! Nodes to come, and the graphon that is their limit.

use super::partition::oriented;
use super::{BlockModel, Partition, Square};
use crate::Result;
use crate::engine::{Path, Stream};
use crate::numerics::random;

/// Unseen blocks are drawn one by one until this share of one node's weight is left.
const DUST: f64 = 1e-3;
const MOST_UNSEEN: usize = 64;
/// New nodes open no block past this many.
const MOST_FUTURE_BLOCKS: usize = 4096;

pub struct Future {
    /// The blocks of the new nodes on each side.
    pub labels: [Vec<usize>; 2],
    /// The chances of the old blocks and of the new ones.
    pub chances: Square,
}

impl BlockModel<'_> {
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
    pub(super) fn graphon(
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

    /// Seats `more` nodes on each side.
    pub fn future(&self, state: &Partition, more: [usize; 2], path: &mut Path) -> Result<Future> {
        let (seating, mut size) = (state.priors.seating, state.blocks());
        let mut labels = [Vec::new(), Vec::new()];
        for side in 0..2 {
            let mut blocks: Vec<_> = state.on(side).collect();
            let mut weights: Vec<_> =
                blocks.iter().map(|&k| seating.join(state.sizes[k])).collect();
            let mut joining: f64 = weights.iter().sum();
            for _ in 0..more[side] {
                path.watch.check()?;
                let room = f64::from(size < MOST_FUTURE_BLOCKS);
                let total = joining + room * seating.open(blocks.len() as f64);
                let position = random::uniform(&mut path.rng) * total;
                let mut place = blocks.len();
                if position < joining && place > 0 {
                    place = random::pick(&weights, position);
                } else {
                    blocks.push(size);
                    weights.push(seating.join(0.0));
                    (size, joining) = (size + 1, joining + seating.join(0.0));
                }
                (weights[place], joining) = (weights[place] + 1.0, joining + 1.0);
                labels[side].push(blocks[place]);
            }
        }
        let mut chances = self.draw_chances(state, &mut path.rng);
        for size in (chances.size..size).step_by(512).skip(1).chain([size]) {
            path.watch.check()?;
            self.extend(state, &mut chances, size, &mut path.rng);
        }
        Ok(Future { labels, chances })
    }

    /// Fills `out`, which starts false, with the adjacency rows of so many new nodes. In a directed
    /// graph each entry is two: the edge that leaves the new node, and the one that arrives.
    pub fn new_rows(
        &self,
        state: &Partition,
        steps: usize,
        path: &mut Path,
        out: &mut [bool],
    ) -> Result<()> {
        let Future { labels: [new, _], chances } = self.future(state, [steps, 0], path)?;
        let old = &state.labels[self.rows.unwrap_or(0)..];
        let (senses, width) = (self.senses().len(), out.len() / steps);
        // A local copy stays in registers.
        let mut rng = path.rng.clone();
        for (step, &block) in new.iter().enumerate() {
            path.watch.check()?;
            for (sense, &inward) in self.senses().iter().enumerate() {
                let mut toss = |other: usize| {
                    random::uniform(&mut rng) < chances[oriented(block, other, inward)]
                };
                let row = out[step * width..].iter_mut().skip(sense).step_by(senses);
                row.zip(old).for_each(|(slot, &other)| *slot = toss(usize::from(other)));
                for earlier in (0..step).filter(|_| self.rows.is_none()) {
                    let edge = toss(new[earlier]);
                    out[step * width + (old.len() + earlier) * senses + sense] = edge;
                    out[earlier * width + (old.len() + step + 1) * senses - 1 - sense] = edge;
                }
            }
        }
        Ok(())
    }
}
