//! Reads several targets from the same futures.

use std::collections::BTreeMap;
use std::ops::Range;
use std::slice::from_ref;

use super::bins::GROUP;
use super::moments::{Means, Moments};
use super::ordered::{Column, Law};
use super::{Known, Population, Smooth, Table};
use crate::Result;
use crate::engine::{Engine, Sampler, Watch};
use crate::error::require;

/// Paths that share one pass over the known atoms.
const BLOCK: usize = 32;

/// Nanoseconds of drawing in a block, which bounds the memory that its populations hold.
const BLOCK_DRAW_COST: f64 = 1e6;

/// A number or a curve that describes a population.
#[derive(Clone, Debug)]
pub enum Target {
    Smooth(Smooth),
    /// The share at or below each of the ascending points.
    Cdf {
        column: usize,
        points: Vec<f64>,
    },
    /// The smallest value whose cdf reaches each of the ascending levels in (0, 1).
    Quantile {
        column: usize,
        levels: Vec<f64>,
    },
    /// The rows at which those quantiles would lie if the known atoms were sorted and there were no
    /// fresh ones. Selecting a few rows afterwards is faster than sorting all of them first.
    Rank {
        levels: Vec<f64>,
    },
    /// The share of each colour, where column 0 numbers the colours from zero.
    Shares {
        colours: usize,
    },
}

impl Target {
    /// How many numbers the target has.
    pub fn width(&self) -> usize {
        match self {
            Self::Smooth(smooth) => smooth.width(),
            Self::Cdf { points, .. }
            | Self::Quantile { levels: points, .. }
            | Self::Rank { levels: points } => points.len(),
            Self::Shares { colours } => *colours,
        }
    }

    /// The column whose order matters to the target.
    fn ordered_column(&self) -> Option<usize> {
        match *self {
            Self::Cdf { column, .. } | Self::Quantile { column, .. } => Some(column),
            _ => None,
        }
    }

    fn check(&self, table: Table) -> Result<()> {
        let columns = match self {
            Self::Smooth(smooth) => smooth.columns(),
            _ => self.ordered_column().into_iter().collect(),
        };
        require!(
            columns.iter().all(|&column| column < table.columns),
            "no such column in {self:?}"
        );
        if let Self::Cdf { points, .. }
        | Self::Quantile { levels: points, .. }
        | Self::Rank { levels: points } = self
        {
            require!(points.is_sorted(), "the points of a curve must ascend");
        }
        Ok(())
    }
}

/// A target with what can be worked out before any future is drawn.
pub(super) struct Plan<'a> {
    pub target: &'a Target,
    /// Its place in a row of results.
    pub slots: Range<usize>,
    /// For a smooth target, the positions of its terms. For a cdf, the ranks of its points.
    pub lookup: Vec<usize>,
}

pub struct Reader<'a> {
    pub(super) known: &'a Known<'a>,
    pub(super) plans: Vec<Plan<'a>>,
    pub(super) moments: Moments<'a>,
    columns: Vec<Column<'a>>,
}

impl<'a> Reader<'a> {
    pub fn new(known: &'a Known<'a>, targets: &'a [Target]) -> Result<Self> {
        let mut terms = Vec::new();
        let mut curves = BTreeMap::<usize, (Vec<f64>, Vec<f64>)>::new();
        for target in targets {
            target.check(known.table)?;
            match target {
                Target::Smooth(smooth) => terms.extend(smooth.terms()),
                Target::Cdf { column, points } => {
                    curves.entry(*column).or_default().0.extend(points)
                }
                Target::Quantile { column, levels } => {
                    curves.entry(*column).or_default().1.extend(levels)
                }
                _ => {}
            }
        }
        let columns = curves
            .iter()
            .map(|(&index, (points, levels))| Column::new(known, index, points, levels))
            .collect();
        terms.sort_unstable();
        terms.dedup();
        let mut reader =
            Self { known, plans: Vec::new(), moments: Moments::new(known, terms), columns };
        for target in targets {
            let lookup = match target {
                Target::Smooth(smooth) => {
                    let position =
                        |term| reader.moments.terms.partition_point(|&other| other < term);
                    smooth.terms().into_iter().map(position).collect()
                }
                Target::Cdf { column, points } => {
                    points.iter().map(|&point| reader.column(*column).rank(point)).collect()
                }
                _ => Vec::new(),
            };
            let start = reader.width();
            reader.plans.push(Plan { target, slots: start..start + target.width(), lookup });
        }
        Ok(reader)
    }

    /// How many numbers the targets have together.
    pub fn width(&self) -> usize {
        self.plans.last().map_or(0, |plan| plan.slots.end)
    }

    pub(super) fn column(&self, index: usize) -> &Column<'a> {
        self.columns.iter().find(|column| column.index() == index).expect("planned by `new`")
    }

    /// Draws a population for each row of `out`, and stores the targets there side by side.
    pub fn fill<'f>(
        &self,
        engine: &mut Engine,
        sampler: &dyn Sampler<Draw = Population<'f>>,
        out: &mut [f64],
    ) -> Result<()> {
        let paths = out.len() / self.width().max(1);
        let block = BLOCK.min((BLOCK_DRAW_COST / sampler.cost()) as usize).min(paths / 16).max(1);
        let cost = sampler.cost() + self.cost();
        engine.fill_blocks(sampler.purpose(), cost, block, (out, self.width()), |paths, rows| {
            let populations =
                paths.iter_mut().map(|path| sampler.draw(path)).collect::<Result<Vec<_>>>()?;
            self.read(&populations, paths[0].watch, rows)
        })
    }

    fn cost(&self) -> f64 {
        let rows = self.known.table.rows() as f64;
        let terms = self.moments.terms.len() as f64;
        let each = self.plans.iter().map(|plan| match plan.target {
            Target::Smooth(smooth) => 20.0 + 50.0 * (smooth.width().pow(2) - 1) as f64,
            Target::Shares { .. } => 10.0 * rows,
            Target::Rank { levels } => Column::of_ranks(self.known).cost(levels.len()),
            Target::Cdf { column, .. } | Target::Quantile { column, .. } => {
                self.column(*column).cost(plan.slots.len())
            }
        });
        rows * (0.5 * terms.min(1.0) + 0.1 * terms) + each.sum::<f64>()
    }

    pub(super) fn read(&self, block: &[Population], watch: &Watch, rows: &mut [f64]) -> Result<()> {
        let means = self.moments.means(block, watch)?;
        for ((population, means), row) in
            block.iter().zip(&means).zip(rows.chunks_mut(self.width()))
        {
            for plan in &self.plans {
                let out = &mut row[plan.slots.clone()];
                match plan.target {
                    Target::Smooth(smooth) => smooth.finish(&plan.select(means), means.centre, out),
                    Target::Shares { .. } => self.shares(population, out),
                    Target::Rank { levels } => Column::of_ranks(self.known)
                        .with_laws(from_ref(population), |_, law| law.quantiles(levels, out)),
                    Target::Cdf { .. } | Target::Quantile { .. } => {}
                }
            }
        }
        let width = self.width();
        for column in &self.columns {
            for (group, rows) in block.chunks(GROUP).zip(rows.chunks_mut(GROUP * width)) {
                watch.check()?;
                column.with_laws(group, |member, law| {
                    self.curves(column.index(), law, &mut rows[member * width..]);
                });
            }
        }
        Ok(())
    }

    fn curves(&self, column: usize, law: &Law, row: &mut [f64]) {
        for plan in self.plans.iter().filter(|plan| plan.target.ordered_column() == Some(column)) {
            let out = &mut row[plan.slots.clone()];
            match plan.target {
                Target::Cdf { points, .. } => law.cdf(points, &plan.lookup, out),
                Target::Quantile { levels, .. } => law.quantiles(levels, out),
                _ => {}
            }
        }
    }

    fn shares(&self, population: &Population, out: &mut [f64]) {
        let (table, fresh) = (self.known.table, &population.fresh);
        let colours = table.column(0).chain(Table { values: &fresh.values, ..table }.column(0));
        let weights = self.known.weights(population);
        out.fill(0.0);
        for (colour, weight) in colours.zip(weights.iter().chain(&fresh.weights)) {
            out[colour as usize] += weight;
        }
        let total: f64 = out.iter().sum();
        out.iter_mut().for_each(|share| *share /= total);
    }
}

impl Plan<'_> {
    /// The means of a smooth target's own terms.
    pub(super) fn select(&self, means: &Means) -> Vec<f64> {
        self.lookup.iter().map(|&term| means.terms[term]).collect()
    }
}
