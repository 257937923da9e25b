//! Counts of atoms with their totals over a wide tree.

use std::ops::Range;

use super::Table;
use crate::Result;
use crate::error::require;
use crate::numerics::dirichlet::RUN;
use crate::numerics::vector;

/// Children of a node above the lowest level, whose nodes hold [`RUN`] atoms.
const BRANCH: usize = 64;

static ONES: [f64; RUN] = [1.0; RUN];

/// How many balls each atom has.
#[derive(Clone, Copy, Debug)]
pub enum Counts<'a> {
    /// This many atoms with one ball each.
    Ones(usize),
    Given(&'a [f64]),
}

impl<'a> Counts<'a> {
    pub fn atoms(self) -> usize {
        match self {
            Self::Ones(atoms) => atoms,
            Self::Given(counts) => counts.len(),
        }
    }

    pub fn get(self, atom: usize) -> f64 {
        self.run(atom..atom + 1)[0]
    }

    pub fn iter(self) -> impl Iterator<Item = f64> + use<'a> {
        (0..self.atoms()).map(move |atom| self.get(atom))
    }

    /// The counts of at most [`RUN`] atoms.
    pub(super) fn run(self, atoms: Range<usize>) -> &'a [f64] {
        match self {
            Self::Ones(_) => &ONES[..atoms.len()],
            Self::Given(counts) => &counts[atoms],
        }
    }
}

/// A place in a [`Pyramid`]. Level 0 holds the atoms.
#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub level: usize,
    pub index: usize,
}

impl Node {
    /// How many atoms lie under a full node of `level`.
    pub fn span(level: usize) -> usize {
        if level == 0 { 1 } else { RUN * BRANCH.pow(level as u32 - 1) }
    }

    fn fan(self) -> usize {
        if self.level == 1 { RUN } else { BRANCH }
    }

    pub fn child(self, position: usize) -> Self {
        Self { level: self.level - 1, index: self.index * self.fan() + position }
    }

    pub fn first_atom(self) -> usize {
        self.index * Self::span(self.level)
    }
}

/// Counts, and the total under each node of a tree whose shape depends on their number alone.
pub struct Pyramid<'a> {
    atoms: Counts<'a>,
    /// From level 1 up to the root.
    totals: Vec<Vec<f64>>,
}

impl<'a> Pyramid<'a> {
    /// Checks that there is one finite, non-negative count for each row of `table`.
    pub fn over(table: Table, counts: Counts<'a>) -> Result<Self> {
        let (rows, atoms) = (table.rows(), counts.atoms());
        require!(rows == atoms, "there are {atoms} counts for {rows} rows");
        if let Counts::Given(counts) = counts {
            let bad = counts.iter().find(|count| !(0.0..f64::INFINITY).contains(*count));
            require!(bad.is_none(), "counts must be finite and not negative, got {bad:?}");
        }
        Ok(Self::new(counts))
    }

    pub(crate) fn new(atoms: Counts<'a>) -> Self {
        let lowest = (0..atoms.atoms().max(1)).step_by(RUN).map(|first| {
            let run = first..atoms.atoms().min(first + RUN);
            if let Counts::Ones(_) = atoms { run.len() as f64 } else { vector::sum(atoms.run(run)) }
        });
        let totals = std::iter::successors(Some(lowest.collect::<Vec<_>>()), |below| {
            (below.len() > 1).then(|| below.chunks(BRANCH).map(vector::sum).collect())
        });
        Self { atoms, totals: totals.collect() }
    }

    pub fn atoms(&self) -> Counts<'a> {
        self.atoms
    }

    pub fn total(&self) -> f64 {
        self.totals[self.totals.len() - 1][0]
    }

    pub(super) fn root(&self) -> Node {
        Node { level: self.totals.len(), index: 0 }
    }

    /// The totals of a node's children.
    pub(super) fn children(&self, node: Node) -> &[f64] {
        let first = node.child(0).index;
        if node.level == 1 {
            self.atoms.run(first..self.atoms.atoms().min(first + RUN))
        } else {
            let below = &self.totals[node.level - 2];
            &below[first..below.len().min(first + BRANCH)]
        }
    }
}
