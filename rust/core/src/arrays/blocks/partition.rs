//! A chain's state, and the probability of the graph given it.

use std::ops::{Index, IndexMut};

use super::BlockModel;
use crate::numerics::special::ln_rising;
use crate::species::{PitmanYor, Spectrum};

/// Labels are bytes, which keeps a large graph's in the cache.
pub const MOST_BLOCKS: usize = 255;

/// A number for each ordered pair of blocks.
#[derive(Clone, Debug, PartialEq)]
pub struct Square {
    pub size: usize,
    pub values: Vec<f64>,
}

impl Square {
    pub(super) fn zeros(size: usize) -> Self {
        Self { size, values: vec![0.0; size * size] }
    }

    pub(super) fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.size..][..self.size]
    }

    /// Adds rows and columns of zeros.
    pub(super) fn grow(&mut self, size: usize) {
        let mut grown = Self::zeros(size);
        for row in 0..self.size {
            grown.values[row * size..][..self.size].copy_from_slice(self.row(row));
        }
        *self = grown;
    }
}

impl Index<(usize, usize)> for Square {
    type Output = f64;

    fn index(&self, (row, column): (usize, usize)) -> &f64 {
        &self.values[row * self.size + column]
    }
}

impl IndexMut<(usize, usize)> for Square {
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut f64 {
        &mut self.values[row * self.size + column]
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Priors {
    pub seating: PitmanYor,
    /// The Beta shapes between two blocks, and within one.
    pub shapes: [[f64; 2]; 2],
}

impl Priors {
    pub fn from_numbers([discount, concentration, a, b, c, d]: [f64; 6]) -> Self {
        Self { seating: PitmanYor { discount, concentration }, shapes: [[a, b], [c, d]] }
    }

    pub fn numbers(&self) -> [f64; 6] {
        let [[a, b], [c, d]] = self.shapes;
        [self.seating.discount, self.seating.concentration, a, b, c, d]
    }
}

/// Between moves, no block is empty.
#[derive(Clone, Debug)]
pub struct Partition {
    pub labels: Vec<u8>,
    pub priors: Priors,
    pub(super) sizes: Vec<f64>,
    pub(super) sides: Vec<usize>,
    /// The edges, then the missing pairs, from block to block. Undirected ones count both ways.
    pub(super) totals: [Square; 2],
}

impl Partition {
    pub fn new(model: &BlockModel, labels: Vec<u8>, priors: Priors) -> Self {
        let blocks = labels.iter().max().map_or(0, |&last| usize::from(last) + 1);
        let (sizes, sides) = (vec![0.0; blocks], vec![0; blocks]);
        let totals = [Square::zeros(blocks), Square::zeros(blocks)];
        let mut state = Self { labels, priors, sizes, sides, totals };
        (0..model.nodes)
            .for_each(|node| state.sides[state.labels[node] as usize] = model.side(node));
        let (nodes, blocks): (Vec<_>, Vec<_>) = ((0..model.nodes).collect(), (0..blocks).collect());
        state.recount(model, &nodes, &blocks);
        state.drop_empty();
        state
    }

    pub fn blocks(&self) -> usize {
        self.sizes.len()
    }

    /// The number of blocks on a side that hold a node.
    pub(super) fn occupied(&self, side: usize) -> f64 {
        self.on(side).filter(|&block| self.sizes[block] > 0.0).count() as f64
    }

    pub(super) fn on(&self, side: usize) -> impl Iterator<Item = usize> {
        (0..self.blocks()).filter(move |&block| self.sides[block] == side)
    }

    pub(super) fn spectrum(&self, side: usize) -> Spectrum {
        Spectrum::from_sizes(self.on(side).map(|block| self.sizes[block] as usize))
    }

    /// Adds an empty block.
    pub(super) fn open(&mut self, side: usize) -> usize {
        self.sizes.push(0.0);
        self.sides.push(side);
        self.totals.iter_mut().for_each(|totals| totals.grow(self.sizes.len()));
        self.blocks() - 1
    }

    /// An empty block or the next one, unless there is no room for more.
    pub(super) fn vacancy(&self) -> Option<usize> {
        let block = self.sizes.iter().position(|&size| size == 0.0).unwrap_or(self.blocks());
        (block < MOST_BLOCKS).then_some(block)
    }

    /// Puts an unseated node in a block, which may be the `vacancy`. The totals are left alone.
    #[inline]
    pub(super) fn seat(&mut self, node: usize, block: usize, side: usize) {
        if block == self.blocks() {
            self.open(side);
        }
        (self.labels[node], self.sides[block]) = (block as u8, side);
        self.sizes[block] += 1.0;
    }

    pub(super) fn drop_empty(&mut self) {
        let kept: Vec<_> = (0..self.blocks()).filter(|&block| self.sizes[block] > 0.0).collect();
        if kept.len() == self.blocks() {
            return;
        }
        if kept.last().is_some_and(|&last| last >= kept.len()) {
            let mut renamed = [0; 256];
            kept.iter().enumerate().for_each(|(new, &old)| renamed[old] = new as u8);
            self.labels.iter_mut().for_each(|label| *label = renamed[usize::from(*label)]);
        }
        self.sizes = kept.iter().map(|&block| self.sizes[block]).collect();
        self.sides = kept.iter().map(|&block| self.sides[block]).collect();
        for totals in &mut self.totals {
            let cells = kept.iter().flat_map(|&from| kept.iter().map(move |&to| (from, to)));
            *totals = Square { size: kept.len(), values: cells.map(|cell| totals[cell]).collect() };
        }
    }

    /// Counts afresh all that concerns some `blocks`, whose nodes are the `members`.
    pub(super) fn recount(&mut self, model: &BlockModel, members: &[usize], blocks: &[usize]) {
        let size = self.blocks();
        blocks.iter().for_each(|&block| self.sizes[block] = 0.0);
        members.iter().for_each(|&node| self.sizes[usize::from(self.labels[node])] += 1.0);
        for link in &model.links {
            let mut counts = vec![0_u32; size * size];
            for &node in members {
                let row = &mut counts[usize::from(self.labels[node]) * size..][..size];
                for &other in link.lists.of(node) {
                    row[usize::from(self.labels[other as usize])] += 1;
                }
            }
            let totals = &mut self.totals[usize::from(link.missing)];
            for &block in blocks {
                for (other, &count) in counts[block * size..][..size].iter().enumerate() {
                    if !link.inward {
                        totals[(block, other)] = f64::from(count);
                    }
                    if link.inward || !model.directed {
                        totals[(other, block)] = f64::from(count);
                    }
                }
            }
        }
    }

    /// Moves the `members` of two blocks into the first, and drops the second.
    pub(super) fn fuse(&mut self, members: &[usize], [kept, lost]: [usize; 2]) {
        members.iter().for_each(|&node| self.labels[node] = kept as u8);
        self.sizes[kept] += std::mem::take(&mut self.sizes[lost]);
        for totals in &mut self.totals {
            for other in 0..totals.size {
                totals[(kept, other)] += totals[(lost, other)];
            }
            for other in 0..totals.size {
                totals[(other, kept)] += totals[(other, lost)];
            }
        }
        self.drop_empty();
    }
}

/// The log probability of so many edges and non-edges, in a given order, under a Beta prior.
pub(super) fn evidence(shapes: [f64; 2], counts: [f64; 2]) -> f64 {
    let mut total = Evidence::NONE;
    total.add(shapes, counts);
    total.log()
}

/// A sum of `evidence`. Small counts are multiplied out, which spares most of the logarithms.
pub(super) struct Evidence {
    log: f64,
    factor: f64,
}

impl Evidence {
    pub(super) const NONE: Self = Self { log: 0.0, factor: 1.0 };

    #[inline(always)]
    pub(super) fn add(&mut self, [a, b]: [f64; 2], [edges, non_edges]: [f64; 2]) {
        // Within these bounds, `factor` stays above 10⁻³⁰⁰.
        if edges + non_edges > 24.0 || a.min(b) < 1e-20 || a + b > 1e6 {
            self.log +=
                ln_rising(a, edges) + ln_rising(b, non_edges) - ln_rising(a + b, edges + non_edges);
            return;
        }
        let rising = |base: f64, steps: f64| -> f64 {
            (0..steps as u32).map(|step| base + f64::from(step)).product()
        };
        self.factor *= rising(a, edges) * rising(b, non_edges) / rising(a + b, edges + non_edges);
        if self.factor < 1e-100 {
            *self = Self { log: self.log(), factor: 1.0 };
        }
    }

    pub(super) fn log(&self) -> f64 {
        self.log + self.factor.ln()
    }
}

/// The cell between a node's `block` and another, in one sense.
pub(super) fn oriented(block: usize, other: usize, inward: bool) -> (usize, usize) {
    if inward { (other, block) } else { (block, other) }
}

impl BlockModel<'_> {
    /// Whether the nodes of blocks on these sides can be joined.
    pub(super) fn joins(&self, side: usize, other: usize) -> bool {
        self.rows.is_none() || side != other
    }

    /// Each pair of blocks that has a chance of its own.
    pub(super) fn cells(&self, state: &Partition) -> impl Iterator<Item = (usize, usize)> {
        let all =
            (0..state.blocks()).flat_map(|from| (0..state.blocks()).map(move |to| (from, to)));
        all.filter(|&(from, to)| {
            (self.directed || from <= to) && self.joins(state.sides[from], state.sides[to])
        })
    }

    /// The edges and the non-edges between two sets of blocks, which are equal or disjoint.
    #[inline(always)]
    pub(super) fn counts(&self, state: &Partition, from: &[usize], to: &[usize]) -> [f64; 2] {
        if !self.joins(state.sides[from[0]], state.sides[to[0]]) {
            return [0.0; 2];
        }
        let size = |blocks: &[usize]| blocks.iter().map(|&block| state.sizes[block]).sum::<f64>();
        let [edges, missing] = state.totals.each_ref().map(|totals| {
            from.iter().flat_map(|&a| to.iter().map(move |&b| totals[(a, b)])).sum::<f64>()
        });
        let within = from[0] == to[0];
        let pairs = size(from) * (size(to) - f64::from(within));
        let share = if within && !self.directed { 0.5 } else { 1.0 };
        [share * edges, share * (pairs - missing - edges)]
    }

    /// The Beta shapes of a cell's chance, given the graph.
    #[inline(always)]
    pub(super) fn shapes(&self, state: &Partition, (from, to): (usize, usize)) -> [f64; 2] {
        let prior = state.priors.shapes[usize::from(from == to)];
        let counts = self.counts(state, &[from], &[to]);
        [prior[0] + counts[0], prior[1] + counts[1]]
    }

    pub(super) fn evidence(&self, state: &Partition, from: &[usize], to: &[usize]) -> f64 {
        evidence(state.priors.shapes[usize::from(from[0] == to[0])], self.counts(state, from, to))
    }
}
