//! Urns that share an oracle urn: the Gibbs steps of the hierarchical Dirichlet process.
//!
//! In the language of restaurants, each group's customers sit at tables, and each table asks the
//! oracle for its dish. One round is [`tables`], [`Hierarchy::update`], [`Hierarchy::weights`], in
//! that order, since the update integrates the oracle's weights out.

use crate::engine::Stream;
use crate::numerics::random;
use crate::numerics::special::ln_rising;
use crate::species::{PitmanYor, Spectrum, slice_step};

/// Draws how many tables the `customers` of one dish in one group sit at.
///
/// `weight` is the group's concentration times the oracle's weight for that dish.
#[inline]
pub fn tables(customers: u32, weight: f64, rng: &mut Stream) -> u32 {
    /// Past this many customers for each unit of weight, it pays to skip those who join a table.
    const SPARSE: f64 = 32.0;
    let direct = customers.min((SPARSE * (1.0 + weight)) as u32);
    let mut opened = u32::from(customers > 0);
    for seated in 1..direct {
        opened += u32::from(random::uniform(rng) * (weight + f64::from(seated)) < weight);
    }
    let mut seated = f64::from(direct);
    while seated < f64::from(customers) {
        // The chance of opening a table only falls, so thin a geometric skip at its present value.
        let bound = weight / (weight + seated);
        let next = seated + (random::exponential(rng) / -(-bound).ln_1p()).floor();
        if next < f64::from(customers) && random::uniform(rng) * (weight + next) < weight + seated {
            opened += 1;
        }
        seated = next + 1.0;
    }
    opened
}

/// The two concentrations. A learned one has the prior density 1/(1 + x)².
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hierarchy {
    /// That of each group's urn.
    pub concentration: f64,
    pub oracle_concentration: f64,
}

impl Hierarchy {
    /// Moves the concentrations to `learn`, the groups' and then the oracle's.
    ///
    /// `groups` holds each group's number of customers, and `tables` each dish's number of tables
    /// in all groups together. Dishes with no table are ignored.
    pub fn update(
        &mut self,
        groups: &Spectrum,
        tables: &[f64],
        learn: [bool; 2],
        rng: &mut Stream,
    ) {
        let all: f64 = tables.iter().sum();
        if learn[0] {
            let fit = |concentration: f64| {
                let class = |&(size, count): &(f64, f64)| count * ln_rising(concentration, size);
                all * concentration.ln() - groups.classes().iter().map(class).sum::<f64>()
            };
            self.concentration = step_concentration(self.concentration, fit, rng);
        }
        if learn[1] {
            let dishes = tables.iter().filter(|&&count| count > 0.0).count() as f64;
            let fit =
                |concentration| PitmanYor { discount: 0.0, concentration }.log_weight(all, dishes);
            self.oracle_concentration = step_concentration(self.oracle_concentration, fit, rng);
        }
    }

    /// Draws the oracle's weight for each dish, and last for all dishes not yet served.
    pub fn weights(&self, tables: &[f64], rng: &mut Stream) -> Vec<f64> {
        let mut weights = [tables, &[self.oracle_concentration]].concat();
        random::dirichlet(&mut weights, rng);
        weights
    }
}

/// One slice-sampling step for a positive number with the prior density 1/(1 + x)².
pub fn step_concentration(start: f64, log_fit: impl Fn(f64) -> f64, rng: &mut Stream) -> f64 {
    let density = |log: f64| log_fit(log.exp()) - 2.0 * log.exp().ln_1p() + log;
    slice_step(start.ln(), 2.0, density, rng).exp()
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    /// Five standard errors on each of five means: a false alarm once in 300,000 seeds.
    #[test]
    fn tables_are_a_sum_of_independent_openings() {
        let mut rng = Stream::seed_from_u64(0);
        for (customers, weight) in [(20, 1.0), (5000, 0.3), (100_000, 4.0), (70, 1e9), (50, 0.0)] {
            let chances = (1..customers).map(|seated| weight / (weight + f64::from(seated)));
            let (mean, variance) = chances.fold((1.0, 0.0), |(m, v), p| (m + p, v + p * (1.0 - p)));
            let total: u32 = (0..20_000).map(|_| tables(customers, weight, &mut rng)).sum();
            let error = (f64::from(total) / 20_000.0 - mean).abs();
            assert!(error <= 5.0 * (variance / 20_000.0).sqrt() + 1e-4, "{customers} {weight}");
        }
    }
}
