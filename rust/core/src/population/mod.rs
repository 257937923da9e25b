//! The population that a future settles on, and the targets that are read from it.
//!
//! A population is a discrete measure in up to three parts: the observed counts, random weights on
//! the [`Known`] atoms, and [`Fresh`] atoms of its own. The random weights are a [`Cascade`], drawn
//! only as far as a target looks, so a quantile costs O(log n) and a mean O(n) on the same future.

mod bins;
mod cascade;
mod gaussian;
mod listed;
mod moments;
mod ordered;
mod pyramid;
mod reader;
mod smooth;

use std::borrow::Cow;

pub use cascade::{Cascade, Mass};
pub use gaussian::{Linearised, linearise};
pub use listed::Listed;
pub use pyramid::{Counts, Pyramid};
pub use reader::{Reader, Target};
pub use smooth::Smooth;

use crate::Result;
use crate::engine::{Engine, Sampler};
use crate::error::require;

/// Rows of numbers, stored row after row.
#[derive(Clone, Copy, Debug)]
pub struct Table<'a> {
    values: &'a [f64],
    columns: usize,
}

impl<'a> Table<'a> {
    pub fn new(values: &'a [f64], columns: usize) -> Result<Self> {
        require!(
            columns > 0 && values.len().is_multiple_of(columns),
            "{} values do not make rows of {columns}",
            values.len()
        );
        require!(values.len() / columns < 1 << 31, "a table holds fewer than 2^31 rows");
        Ok(Self { values, columns })
    }

    pub fn rows(&self) -> usize {
        self.values.len() / self.columns
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    pub fn row(&self, index: usize) -> &'a [f64] {
        self.slice(index, 1)
    }

    /// The values of `count` rows from row `first` on.
    pub fn slice(&self, first: usize, count: usize) -> &'a [f64] {
        &self.values[first * self.columns..][..count * self.columns]
    }

    pub fn column(&self, index: usize) -> impl ExactSizeIterator<Item = f64> + use<'a> {
        self.values.chunks_exact(self.columns).map(move |row| row[index])
    }
}

/// The atoms that all futures share, and the observed counts that belong to every population.
pub struct Known<'a> {
    table: Table<'a>,
    observed: Option<Pyramid<'a>>,
}

impl<'a> Known<'a> {
    /// `observed` is `None` where the data have no weight: in the limit, or among future values.
    pub fn new(table: Table<'a>, observed: Option<Counts<'a>>) -> Result<Self> {
        let observed = observed.map(|counts| Pyramid::over(table, counts)).transpose()?;
        Ok(Self { table, observed: observed.filter(|counts| counts.total() > 0.0) })
    }

    /// The weight of every known atom in `population`.
    fn weights(&self, population: &Population) -> Vec<f64> {
        let mut weights = match &population.random {
            Some(cascade) => cascade.masses(0),
            None => vec![0.0; self.table.rows()],
        };
        if let Some(observed) = &self.observed {
            weights.iter_mut().zip(observed.atoms().iter()).for_each(|(sum, count)| *sum += count);
        }
        weights
    }

    fn total(&self, population: &Population) -> f64 {
        self.observed.as_ref().map_or(0.0, Pyramid::total)
            + population.random.as_ref().map_or(0.0, Cascade::total)
            + population.fresh.weights.iter().sum::<f64>()
    }

    /// Draws `count` populations in full, for a caller with a statistic of its own.
    pub fn list<'f>(
        &self,
        engine: &mut Engine,
        sampler: &dyn Sampler<Draw = Population<'f>>,
        count: usize,
    ) -> Result<Vec<Listing>> {
        let cost = sampler.cost() + 2.0 * self.table.rows() as f64;
        engine.map(sampler.purpose(), cost, count, |path| {
            let population = sampler.draw(path)?;
            let total = self.total(&population);
            let mut weights = self.weights(&population);
            weights.extend(&population.fresh.weights);
            weights.iter_mut().for_each(|weight| *weight /= total);
            Ok(Listing { fresh: population.fresh.values.into_owned(), weights })
        })
    }
}

/// One population in full.
pub struct Listing {
    /// The rows of its fresh atoms.
    pub fresh: Vec<f64>,
    /// The shares of the known atoms and then of the fresh ones.
    pub weights: Vec<f64>,
}

/// Atoms that one future holds in addition to the known ones.
#[derive(Default)]
pub struct Fresh<'a> {
    /// Rows as wide as the known table's.
    pub values: Cow<'a, [f64]>,
    pub weights: Vec<f64>,
    /// Where the atoms stand for adjacent cells of the line: their bounds, one more than the atoms.
    /// Cdfs and quantiles spread each weight evenly over its cell.
    pub edges: Option<&'a [f64]>,
}

impl<'a> Fresh<'a> {
    pub fn atoms(values: impl Into<Cow<'a, [f64]>>, weights: Vec<f64>) -> Self {
        Self { values: values.into(), weights, edges: None }
    }
}

/// A partition of the line that stands in for a distribution.
#[derive(Clone, Copy, Default)]
pub struct Cells<'a> {
    /// A typical value in each cell, ascending.
    pub values: &'a [f64],
    pub weights: &'a [f64],
    /// The bounds of the cells, if the distribution is continuous.
    pub edges: Option<&'a [f64]>,
}

impl<'a> Cells<'a> {
    /// These cells as atoms with other `weights`.
    pub fn weighted(self, weights: Vec<f64>) -> Fresh<'a> {
        Fresh { values: self.values.into(), weights, edges: self.edges }
    }
}

/// What one future adds to the [`Known`] part.
#[derive(Default)]
pub struct Population<'a> {
    pub random: Option<Cascade<'a>>,
    pub fresh: Fresh<'a>,
}

impl<'a> From<Fresh<'a>> for Population<'a> {
    fn from(fresh: Fresh<'a>) -> Self {
        Self { random: None, fresh }
    }
}
