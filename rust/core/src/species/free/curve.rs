//! An abundance curve: how many species a community has at each rate, on a lattice of log rates.
//!
//! Rates are per the time that the data took, so a species of rate 3 expects three sightings.

use std::array::from_fn;
use std::sync::LazyLock;

use fearless_simd::{Level, dispatch, f64x8, prelude::*};

use crate::engine::Stream;
use crate::numerics::exp::exp;
use crate::numerics::special::ln_gamma;
use crate::numerics::{random, vector};
use crate::species::rates::Dust;

pub const NODES: usize = 48;
pub const STEP: f64 = 0.3;
/// The curve is fitted to the numbers of species seen up to so often.
pub const FITTED: usize = 24;
/// It gives the rates of those seen up to so often, which lie well within it. The others are common.
pub const RARE: usize = 15;
/// The first node stands for all lower rates too, and so has this many times its own mass.
const LUMP: f64 = 12.0;
/// Below the lattice, species multiply no faster than a power law of this discount.
const STEEPEST: f64 = 0.9;

/// A number for each rate of the lattice.
pub type Nodes = [f64; NODES];

pub fn log_rate(node: usize) -> f64 {
    STEP * (node as f64 - 34.0)
}

static RATES: LazyLock<Nodes> = LazyLock::new(|| from_fn(|node| log_rate(node).exp()));

/// The chance that a species of each rate is seen 0, 1, 2, ... times.
pub static SIGHTINGS: LazyLock<[Nodes; FITTED + 1]> = LazyLock::new(|| {
    let chance = |count: f64, x: f64| (count * x - x.exp() - ln_gamma(count + 1.0)).exp();
    let mut chances: [Nodes; FITTED + 1] =
        from_fn(|count| from_fn(|node| chance(count as f64, log_rate(node))));
    chances[1][0] *= LUMP;
    chances
});

pub fn exponentials(mut logs: Nodes) -> Nodes {
    dispatch!(Level::new(), simd => for block in logs.as_chunks_mut::<8>().0 {
        *block = exp(simd, f64x8::load_array_ref(simd, block)).into();
    });
    logs
}

/// `sum` plus each row times its weight.
pub fn combine<const N: usize>(mut sum: Nodes, weights: [f64; N], rows: &[Nodes; N]) -> Nodes {
    for (weight, row) in weights.into_iter().zip(rows) {
        sum.iter_mut().zip(row).for_each(|(sum, each)| *sum += weight * each);
    }
    sum
}

/// The dot product of each row with `column`.
pub fn project<const N: usize>(rows: &[Nodes; N], column: &Nodes) -> [f64; N] {
    vector::dots(rows.each_ref().map(|row| &row[..]), column)
}

/// The number of common species, and the mean and the sum of squares of their log counts.
#[derive(Clone, Copy, Default)]
pub struct Common {
    species: f64,
    centre: f64,
    squares: f64,
}

impl Common {
    pub fn among(classes: &[(f64, f64)]) -> Self {
        let common = || classes.iter().filter(|class| class.0 > RARE as f64);
        let sum = |f: &dyn Fn(f64) -> f64| common().map(|c| c.1 * f(Self::log(c.0))).sum::<f64>();
        let species = sum(&|_| 1.0).max(1.0);
        let centre = sum(&|log| log) / species;
        Self { species, centre, squares: sum(&|log| (log - centre).powi(2)) }
    }

    fn log(count: f64) -> f64 {
        (count / (RARE as f64 + 0.5)).ln()
    }

    /// A common species' mean rate, where the curve has the `height` at the edge of the rare ones.
    ///
    /// That is its count plus the slope of the log curve there (Tweedie's formula). The slope is
    /// taken as linear, with the two sums over the species that integration by parts requires.
    fn rate(&self, count: f64, height: f64) -> f64 {
        let height = height.min(RARE as f64 / 2.0 * self.species);
        let bend = (height * self.centre - self.species) / (self.squares + 1.0);
        (count - height / self.species + bend * (Self::log(count) - self.centre)).max(count / 4.0)
    }
}

#[derive(Clone)]
pub struct Curve {
    species: Nodes,
    /// The expected number of species seen 0, 1, 2, ... times.
    pub spectrum: [f64; FITTED + 1],
    common: Common,
}

impl Curve {
    pub fn new(species: Nodes, common: Common) -> Self {
        Self { species, spectrum: project(&SIGHTINGS, &species), common }
    }

    /// The mean and the variance of the rate of a species that was seen `count` times.
    pub fn rate(&self, count: f64) -> (f64, f64) {
        let mean =
            |count: usize| (count + 1) as f64 * self.spectrum[count + 1] / self.spectrum[count];
        if count > RARE as f64 {
            let mean = self.common.rate(count, (RARE + 1) as f64 * self.spectrum[RARE + 1]);
            return (mean, mean);
        }
        let (mean, next) = (mean(count as usize), mean(count as usize + 1));
        (mean, mean * (next - mean).max(1e-6 * mean))
    }

    /// The mean total rate of the unseen species.
    pub fn unseen_rate(&self) -> f64 {
        self.spectrum[1]
    }

    /// Shows `cell` each rate and how many of these `species`, seen `count` times each, have it.
    pub fn deal_seen(
        &self,
        count: usize,
        species: f64,
        rng: &mut Stream,
        mut cell: impl FnMut(f64, f64),
    ) {
        let mut numbers: Nodes = from_fn(|node| self.species[node] * SIGHTINGS[count][node]);
        random::multinomial(species, &mut numbers, rng);
        RATES.iter().zip(numbers).for_each(|(&rate, species)| cell(rate, species));
    }

    /// Shows `cell` each rate and its number of unseen species, down to those that `time` more
    /// would hardly show twice. The rest are the dust.
    pub fn deal_unseen(&self, time: f64, rng: &mut Stream, mut cell: impl FnMut(f64, f64)) -> Dust {
        let mut deal = |rate, mean| cell(rate, random::poisson(mean, rng));
        (1..NODES)
            .rev()
            .for_each(|node| deal(RATES[node], self.species[node] * SIGHTINGS[0][node]));
        let mut dust = self.tail(time, deal);
        if dust.power > 0.0 {
            dust.species = random::poisson(dust.first.0 / -(-dust.power * STEP).exp_m1(), rng);
        }
        dust
    }

    /// As many unseen species of the first node's rate as have the mass of all the lower ones too.
    fn lump(&self) -> f64 {
        LUMP * self.species[0] * SIGHTINGS[0][0]
    }

    /// From the first node down the curve is a power law. Shows `cell` its rates and expected
    /// species, until less than one pair of items in a thousand futures would fall on one of them.
    fn tail(&self, time: f64, mut cell: impl FnMut(f64, f64)) -> Dust {
        let power = ((self.species[1] / self.species[0]).ln() / STEP).clamp(-STEEPEST, 10.0);
        let first = self.lump() * -(-(1.0 + power) * STEP).exp_m1();
        if first < 1e-3 {
            return Dust::default();
        }
        let (mut species, mut rate, growth) = (first, RATES[0], (-power * STEP).exp());
        while species * (time * rate).powi(2) > 1e-3 {
            cell(rate, species);
            (species, rate) = (species * growth, rate * (-STEP).exp());
        }
        Dust { species: f64::INFINITY, first: (species, rate), step: STEP, power }
    }

    /// The mean number of new species within `time`.
    pub fn discoveries(&self, time: f64) -> f64 {
        let found = |hits: f64, missed: f64| {
            if hits < 1e-4 { hits - hits * hits / 2.0 } else { 1.0 - missed }
        };
        let missed = exponentials(RATES.map(|rate| -rate * time));
        let mut chances: Nodes =
            from_fn(|node| SIGHTINGS[0][node] * found(RATES[node] * time, missed[node]));
        chances[0] = 0.0;
        let mut sum = vector::dot(&chances, &self.species);
        if time * RATES[0] < 1e-4 {
            return sum + self.lump() * RATES[0] * time;
        }
        let dust = self.tail(time, |rate, species| sum -= species * (-rate * time).exp_m1());
        sum + dust.rate() * time
    }
}
