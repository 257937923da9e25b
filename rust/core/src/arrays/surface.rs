//! What the samplers draw from: a graphon's surface, the nodes on it, and which pairs count.

use crate::Result;
use crate::error::require;
use crate::numerics::random::locate;

/// A row and a column.
pub type Edge = [i64; 2];

/// The pairs of one graph.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    pub rows: usize,
    pub columns: usize,
    /// Whether (i, j) and (j, i) are one pair, which is kept with i ≤ j.
    pub symmetric: bool,
    /// Whether (i, i) is a pair.
    pub diagonal: bool,
}

/// The `rank` numbers that place each node, for every graph in turn or for all at once.
#[derive(Clone, Copy)]
pub struct Nodes<'a> {
    pub rows: &'a [f64],
    pub columns: &'a [f64],
    pub rank: usize,
}

impl Nodes<'_> {
    /// The nodes of one graph.
    pub(super) fn of(&self, graph: usize, frame: &Frame) -> Self {
        let part = |numbers: &'_ [f64], count: usize| {
            let start = graph * count * self.rank % numbers.len();
            start..start + count * self.rank
        };
        Self {
            rows: &self.rows[part(self.rows, frame.rows)],
            columns: &self.columns[part(self.columns, frame.columns)],
            rank: self.rank,
        }
    }
}

/// The chance of an edge, as a function of the numbers that place its two nodes.
#[derive(Clone, Copy)]
pub enum Surface<'a> {
    /// Constant on cells, whose upper `ends` are listed for rows and for columns.
    Steps { values: &'a [f64], ends: [&'a [f64]; 2] },
    /// Bilinear between `points` that are evenly spaced on [0, 1], at least two each way.
    Bilinear { values: &'a [f64], points: [usize; 2] },
    /// The dot product. Past the `ceiling` it is either `capped` or an error.
    Product { ceiling: f64, capped: bool },
}

/// How far rounding may carry a dot product outside [0, 1].
const ROUNDING: f64 = 1e-9;

/// Nodes of a product are classed by length: eight classes to each doubling, over 32 doublings.
const LENGTH_CLASSES: usize = 256;
const BITS_BELOW_CLASS: u32 = 49;

impl Surface<'_> {
    #[inline(always)]
    pub fn chance(&self, row: &[f64], column: &[f64]) -> f64 {
        match *self {
            Self::Product { ceiling, capped } => {
                let product = row.iter().zip(column).map(|(a, b)| a * b).sum::<f64>();
                if capped { product.min(ceiling) } else { product }
            }
            _ => {
                let (row, (cell, along)) = (self.place(0, row[0]), self.place(1, column[0]));
                let left = self.profile(row, cell);
                if along > 0.0 { left + along * (self.profile(row, cell + 1) - left) } else { left }
            }
        }
    }

    /// Fails unless the `chance` between two nodes is a probability.
    #[inline(always)]
    pub(super) fn check(&self, chance: f64, row: usize, column: usize) -> Result<()> {
        let Self::Product { ceiling, .. } = self else { return Ok(()) };
        require!(
            (-ROUNDING * ceiling..=(1.0 + ROUNDING) * ceiling).contains(&chance),
            "the factors must give probabilities between 0 and 1, but they give {:.6} for the \
             pair ({row}, {column})",
            chance / ceiling
        );
        Ok(())
    }

    /// The cell of a grid that holds a `position` on a `side`, and how far along the cell it is.
    #[inline]
    pub(super) fn place(&self, side: usize, position: f64) -> (usize, f64) {
        match *self {
            Self::Steps { ends, .. } => (locate(ends[side], position), 0.0),
            Self::Bilinear { points, .. } => {
                let scaled = position * (points[side] - 1) as f64;
                let cell = (scaled as usize).min(points[side] - 2);
                (cell, scaled - cell as f64)
            }
            Self::Product { .. } => unreachable!("a product has no grid"),
        }
    }

    /// A grid's value between a placed row and the column `line` of its values.
    #[inline]
    pub(super) fn profile(&self, (cell, along): (usize, f64), line: usize) -> f64 {
        let top = self.value(cell, line);
        if along > 0.0 { top + along * (self.value(cell + 1, line) - top) } else { top }
    }

    #[inline]
    fn value(&self, row: usize, column: usize) -> f64 {
        match *self {
            Self::Steps { values, .. } | Self::Bilinear { values, .. } => {
                values[row * self.classes(1) + column]
            }
            Self::Product { .. } => unreachable!("a product has no grid"),
        }
    }

    /// The number of a grid's lines on a side, or of a product's classes of length.
    #[inline]
    pub(super) fn classes(&self, side: usize) -> usize {
        match *self {
            Self::Steps { ends, .. } => ends[side].len(),
            Self::Bilinear { points, .. } => points[side],
            Self::Product { .. } => LENGTH_CLASSES,
        }
    }

    /// Each node's class, within which chances are alike, and each class's greatest length.
    pub(super) fn classify(&self, side: usize, nodes: &[f64], rank: usize) -> (Vec<u32>, Vec<f64>) {
        if !matches!(self, Self::Product { .. }) {
            return (nodes.iter().map(|&node| self.place(side, node).0 as u32).collect(), vec![]);
        }
        let length = |node: &[f64]| match node {
            [only] => only.abs(),
            _ => node.iter().map(|x| x * x).sum::<f64>().sqrt(),
        };
        let level = |length: f64| (length.to_bits() >> BITS_BELOW_CLASS) as usize;
        let top = nodes.chunks(rank).map(|node| level(length(node))).max().unwrap_or(0);
        let mut longest = vec![0.0; LENGTH_CLASSES];
        let classes = nodes.chunks(rank).map(length).map(|length| {
            let class = (LENGTH_CLASSES - 1).saturating_sub(top - level(length));
            longest[class] = length.max(longest[class]);
            class as u32
        });
        (classes.collect(), longest)
    }

    /// The most that a chance can be between two classes, each with its greatest length.
    #[inline]
    pub(super) fn bound(&self, row: (usize, f64), column: (usize, f64)) -> f64 {
        let corner = |down, across| self.value(row.0 + down, column.0 + across);
        match self {
            Self::Steps { .. } => corner(0, 0),
            Self::Bilinear { .. } => {
                corner(0, 0).max(corner(0, 1)).max(corner(1, 0)).max(corner(1, 1))
            }
            Self::Product { ceiling, .. } => (row.1 * column.1).min(*ceiling),
        }
    }
}
