//! The Chinese restaurant franchise: a Pitman-Yor urn for each group, and one for their oracle.
//!
//! The species are observed. What is latent is how many tables serve each species in each group.

mod futures;
mod reading;
mod reseating;
#[cfg(test)]
mod tests;
mod walker;

use std::ops::Range;

pub use reading::{Horizon, Reading};
use reseating::Reseating;

use super::oracle;
use crate::Result;
use crate::engine::{Chain, Path, Stream};
use crate::error::require;
use crate::numerics::random;
use crate::numerics::special::ln_rising;
use crate::species::{ConcentrationPrior, Learn, PitmanYor, Spectrum};

/// A level's discount and concentration. `None` is learned.
pub type Level = (Option<f64>, Option<f64>);

/// The data are cells, one for each species that a group has seen.
pub struct Franchise<'a> {
    /// Where each group's cells begin, and last where they all end.
    starts: &'a [u32],
    species: &'a [u32],
    counts: &'a [u32],
    /// The number of species. Each has a cell.
    known: usize,
    customers: Vec<f64>,
    /// The groups' settings, and then the oracle's.
    levels: [Level; 2],
}

#[derive(Clone)]
pub struct Seating {
    /// Each cell's number of tables.
    pub tables: Vec<u32>,
    /// The sizes of those tables, cell after cell. Groups with no discount keep none.
    pub sizes: Vec<u32>,
    pub group: PitmanYor,
    pub oracle: PitmanYor,
}

impl<'a> Franchise<'a> {
    pub fn new(
        starts: &'a [u32],
        species: &'a [u32],
        counts: &'a [u32],
        levels: [Level; 2],
    ) -> Result<Self> {
        require!(
            starts.is_sorted()
                && starts.last() == Some(&(counts.len() as u32))
                && species.len() == counts.len(),
            "the cells do not fit the groups"
        );
        require!(!counts.contains(&0), "a cell must hold an observation");
        let total = |ends: &[u32]| {
            counts[ends[0] as usize..ends[1] as usize].iter().copied().map(f64::from).sum()
        };
        let customers = starts.windows(2).map(total).collect();
        let known = species.iter().max().map_or(0, |&last| last as usize + 1);
        Ok(Self { starts, species, counts, known, customers, levels })
    }

    /// One table for each cell, and parameters from their prior.
    pub fn start(&self, rng: &mut Stream) -> Seating {
        let [group, oracle] = self.levels.map(|(discount, concentration)| {
            let discount = discount.unwrap_or_else(|| random::uniform(rng));
            let odds = |rng: &mut Stream| random::exponential(rng) / random::exponential(rng);
            PitmanYor {
                discount,
                concentration: concentration.unwrap_or_else(|| odds(rng) - discount),
            }
        });
        let sizes = if self.discounted() { self.counts.to_vec() } else { Vec::new() };
        Seating { tables: vec![1; self.counts.len()], sizes, group, oracle }
    }

    fn discounted(&self) -> bool {
        self.levels[0].0 != Some(0.0)
    }

    fn learn(&self, level: usize) -> Learn {
        let (discount, concentration) = self.levels[level];
        Learn { discount: discount.is_none(), concentration: concentration.is_none() }
    }

    /// A group past the last is a new one, with no cells.
    fn cells(&self, group: usize) -> Range<usize> {
        match self.starts.get(group..group.saturating_add(2)) {
            Some(ends) => ends[0] as usize..ends[1] as usize,
            None => 0..0,
        }
    }

    /// Each species' tables in all groups: the oracle's balls.
    fn servings(&self, seating: &Seating) -> Vec<f64> {
        let mut servings = vec![0.0; self.known];
        for (&species, &tables) in self.species.iter().zip(&seating.tables) {
            servings[species as usize] += f64::from(tables);
        }
        servings
    }

    /// Without a discount, the tables can be integrated out and then drawn afresh.
    fn redraw(&self, seating: &mut Seating, path: &mut Path) -> Result<()> {
        let groups = Spectrum::from_sizes(self.customers.iter().map(|&size| size as usize));
        let mut weights = oracle_urn(&seating.oracle, &self.servings(seating));
        random::dirichlet(&mut weights, &mut path.rng);
        let (learn, mut concentration) = (self.learn(0).concentration, seating.group.concentration);
        if learn {
            let fit = |concentration| match path.watch.check() {
                Ok(()) => self.log_fit(concentration, &weights, &groups),
                Err(_) => f64::NAN,
            };
            concentration = oracle::step_concentration(concentration, fit, &mut path.rng);
        }
        for (cell, tables) in seating.tables.iter_mut().enumerate() {
            path.watch.check()?;
            let weight = concentration * weights[self.species[cell] as usize];
            *tables = oracle::tables(self.counts[cell], weight, &mut path.rng);
        }
        seating.group.concentration = concentration;
        Ok(())
    }

    /// The Dirichlet-multinomial log likelihood, less terms that the concentration leaves alone.
    fn log_fit(&self, concentration: f64, weights: &[f64], groups: &Spectrum) -> f64 {
        /// Short rising factorials are multiplied out, and share one logarithm.
        const SHORT: u32 = 8;
        let (mut total, mut product) = (self.counts.len() as f64 * concentration.ln(), 1.0_f64);
        for (&species, &count) in self.species.iter().zip(self.counts) {
            let weight = concentration * weights[species as usize];
            if count > SHORT {
                total += ln_rising(weight + 1.0, f64::from(count - 1));
            } else {
                (1..count).for_each(|seated| product *= weight + f64::from(seated));
            }
            if product > 1e100 {
                total += std::mem::replace(&mut product, 1.0).ln();
            }
        }
        let class = |&(size, count): &(f64, f64)| count * ln_rising(concentration, size);
        let fit = total + product.ln() - groups.classes().iter().map(class).sum::<f64>();
        if fit.is_finite() { fit } else { f64::NEG_INFINITY }
    }

    /// With a discount, each cell's tables split and merge.
    fn reseat(&self, seating: &mut Seating, path: &mut Path) -> Result<()> {
        let mut servings = self.servings(seating);
        let mut all: f64 = servings.iter().sum();
        let (rule, oracle) = (seating.group, seating.oracle);
        let reseating =
            Reseating::new(rule.discount, self.counts.iter().copied().max().unwrap_or(1));
        let old = std::mem::take(&mut seating.sizes);
        let (mut rest, mut sizes, mut partitions) = (&old[..], Vec::new(), Vec::new());
        for group in 0..self.customers.len() {
            let first = seating.sizes.len();
            let mut own = f64::from(seating.tables[self.cells(group)].iter().sum::<u32>());
            for cell in self.cells(group) {
                path.watch.check()?;
                let tables;
                (tables, rest) = rest.split_at(seating.tables[cell] as usize);
                let served = &mut servings[self.species[cell] as usize];
                let before = tables.len() as f64;
                let opening = |tables: usize| {
                    let more = tables as f64 - before;
                    rule.open(own + more) * oracle.join(*served + more) / oracle.total(all + more)
                };
                tables.clone_into(&mut sizes);
                reseating.shuffle(&mut sizes, self.counts[cell], opening, &mut path.rng);
                let more = sizes.len() as f64 - before;
                (own, *served, all) = (own + more, *served + more, all + more);
                seating.tables[cell] = sizes.len() as u32;
                seating.sizes.extend(&sizes);
            }
            partitions.push(Spectrum::from_sizes(
                seating.sizes[first..].iter().map(|&size| size as usize),
            ));
        }
        seating.group.update(&partitions, self.learn(0), ConcentrationPrior::Heavy, &mut path.rng);
        Ok(())
    }
}

/// The oracle's weight for each species, and last for a new one.
fn oracle_urn(oracle: &PitmanYor, servings: &[f64]) -> Vec<f64> {
    let known = servings.iter().map(|&tables| oracle.join(tables));
    known.chain([oracle.open(servings.len() as f64)]).collect()
}

impl Chain for Franchise<'_> {
    type State = Seating;

    fn cost(&self) -> f64 {
        let each = if self.discounted() { 150.0 } else { 40.0 };
        5000.0 + self.counts.iter().map(|&count| each * f64::from(count).sqrt()).sum::<f64>()
    }

    fn sweep(&self, seating: &mut Seating, path: &mut Path) -> Result<()> {
        if self.counts.is_empty() {
            *seating = self.start(&mut path.rng);
            return Ok(());
        }
        if self.discounted() {
            self.reseat(seating, path)?;
        } else {
            self.redraw(seating, path)?;
        }
        let servings = Spectrum::from_sizes(self.servings(seating).into_iter().map(|t| t as usize));
        seating.oracle.update(&[servings], self.learn(1), ConcentrationPrior::Heavy, &mut path.rng);
        Ok(())
    }
}
