//! The law of one species' rate, and of the rates of very many at once.
//!
//! A crowd of species is dealt onto a lattice of log rates with a random origin. That is the
//! trapezoid rule, so each cumulant of a smooth sum over the crowd is right to five digits or
//! more, and its mean is exact.

use std::f64::consts::TAU;

use crate::engine::Stream;
use crate::numerics::random::{self, exponential, normal, uniform};
use crate::numerics::special::ln_gamma;
use crate::numerics::vector;

/// The density of x = ln rate is exp(power·x − eˣ − precision·(x − centre)²/2).
#[derive(Clone, Copy)]
pub struct Rates {
    power: f64,
    precision: f64,
    /// The mode of the rate's logarithm, or 0 where that is far off or does not exist.
    anchor: f64,
    centre: f64,
}

/// How many species a crowd has.
#[derive(Clone, Copy)]
pub enum Amount {
    Count(f64),
    /// Infinitely many, whose rates add up to this on average.
    Mass(f64),
}

/// The lattice's cells below some rate, which hold their expected numbers of species.
#[derive(Clone, Copy, Default)]
pub struct Dust {
    pub species: f64,
    /// The first cell's species and their rate.
    pub first: (f64, f64),
    /// From each cell to the next, the log of the rate falls by `step` and that of the species by
    /// `power` times as much.
    pub step: f64,
    pub power: f64,
}

impl Dust {
    /// Σ (rate/`unit`)^`order` over its species.
    pub fn sum(&self, order: f64, unit: f64) -> f64 {
        if order == 0.0 || self.first.0 == 0.0 {
            return if order == 0.0 { self.species } else { 0.0 };
        }
        let shrink = -(-(order + self.power) * self.step).exp_m1();
        if shrink > 0.0 {
            self.first.0 * (self.first.1 / unit).powf(order) / shrink
        } else {
            f64::INFINITY
        }
    }

    pub fn rate(&self) -> f64 {
        self.sum(1.0, 1.0)
    }
}

impl Rates {
    pub fn gamma(shape: f64) -> Self {
        Self { power: shape, precision: 0.0, anchor: shape.max(1.0).ln(), centre: 0.0 }
    }

    /// A lognormal rate, given that its species was seen `count` times in one unit of time.
    pub fn lognormal(centre: f64, spread: f64, count: f64) -> Self {
        let precision = spread.powi(-2);
        // Newton's method cannot overshoot from above.
        let mut x = (centre + count / precision).min((count + precision * centre).max(1.0).ln());
        for _ in 0..60 {
            let rate = x.exp();
            let step = (count - rate - precision * (x - centre)) / (rate + precision);
            x += step;
            if step.abs() < 1e-6 {
                break;
            }
        }
        Self { power: count, precision, anchor: x, centre }
    }

    pub fn draw(&self, rng: &mut Stream) -> f64 {
        if self.precision == 0.0 {
            return random::gamma(self.power, rng).max(1e-300);
        }
        // Propose from the more curved of the two factors, with the other replaced by its tangent.
        let mode = self.anchor.exp();
        loop {
            let (offset, loss) = if mode > self.precision {
                let offset = random::log_gamma(mode, rng) - self.anchor;
                (offset, self.precision * offset * offset / 2.0)
            } else {
                let offset = normal(rng) / self.precision.sqrt();
                (offset, mode * (offset.exp_m1() - offset))
            };
            if exponential(rng) > loss {
                return mode * offset.exp();
            }
        }
    }

    fn step(&self) -> f64 {
        (0.7 / (self.anchor.exp() + self.precision).sqrt()).min(0.4)
    }

    /// The rates that lie `first`, `first + step`, ... from the anchor in the log, with their
    /// densities relative to the anchor's, for as long as those are above exp(−`depth`).
    fn side(self, first: f64, step: f64, depth: f64) -> impl Iterator<Item = (f64, f64)> {
        let (mode, growth) = (self.anchor.exp(), step.exp_m1());
        let slope = self.power - mode - self.precision * (self.anchor - self.centre);
        let (mut d, mut excess, mut rate) = (first, first.exp_m1(), mode * first.exp());
        std::iter::from_fn(move || {
            let height = (slope - self.precision * d / 2.0) * d - mode * (excess - d);
            let node = (height > -depth).then(|| (rate, height.exp()));
            (d, excess, rate) = (d + step, excess + growth * (1.0 + excess), rate + rate * growth);
            node
        })
    }

    /// For a lognormal: ln E[rate^count·exp(−rate)] before the count, then the mean and variance.
    pub fn moments(&self) -> (f64, f64, f64) {
        let (step, mode) = (self.step(), self.anchor.exp());
        let mut sums = [0.0; 3];
        for (first, step) in [(0.0, step), (-step, -step)] {
            for (rate, weight) in self.side(first, step, 26.0) {
                let excess = rate - mode;
                sums = [
                    sums[0] + weight,
                    sums[1] + weight * excess,
                    sums[2] + weight * excess * excess,
                ];
            }
        }
        let height = self.power * self.anchor
            - mode
            - self.precision * (self.anchor - self.centre).powi(2) / 2.0;
        let (scale, shift) = (step * (self.precision / TAU).sqrt(), sums[1] / sums[0]);
        (height + (scale * sums[0]).ln(), mode + shift, sums[2] / sums[0] - shift * shift)
    }

    /// Shows `cell` each rate and its number of species. Gamma rates below `floor` become dust.
    pub fn deal(
        &self,
        amount: Amount,
        floor: f64,
        rng: &mut Stream,
        mut cell: impl FnMut(f64, f64),
    ) -> Dust {
        let (Amount::Count(size) | Amount::Mass(size)) = amount;
        let (step, depth) = (self.step(), 22.0 + size.ln_1p());
        let origin = step * uniform(rng);
        let mut nodes = Vec::with_capacity(96);
        let mut dust = Dust { step, power: self.power, ..Dust::default() };
        for (rate, weight) in self.side(origin - step, -step, depth) {
            if rate < floor && self.precision == 0.0 {
                dust.first = (weight, rate);
                break;
            }
            nodes.push((rate, weight));
        }
        nodes.reverse();
        nodes.extend(self.side(origin, step, depth));
        if let Amount::Mass(mass) = amount {
            // The anchor is at rate 1, where the density is 1/e.
            let scale = mass * step * (-1.0 - ln_gamma(1.0 + self.power)).exp();
            for (rate, weight) in nodes.into_iter().rev() {
                cell(rate, random::poisson(scale * weight, rng));
            }
            (dust.species, dust.first.0) = (f64::INFINITY, scale * dust.first.0);
            return dust;
        }
        let shrink = if dust.first.0 > 0.0 { -(-self.power * step).exp_m1() } else { 1.0 };
        let mut below: Vec<_> = nodes.iter().map(|node| node.1).collect();
        vector::accumulate(&mut below);
        let (tail, mut left) = (dust.first.0 / shrink, size);
        for (&(rate, weight), below) in nodes.iter().zip(below).rev() {
            if left > 0.0 {
                let species = random::binomial(left, weight / (below + tail), rng);
                cell(rate, species);
                left -= species;
            }
        }
        (dust.species, dust.first.0) = (left, left * shrink);
        dust
    }
}

/// The mean and the variance of the total rate of species with these weighted `counts`, from those
/// of `each` rate.
pub fn total_rate(counts: &[(f64, f64)], each: impl Fn(f64) -> (f64, f64)) -> (f64, f64) {
    counts.iter().fold((0.0, 0.0), |sums, &(count, species)| {
        let (mean, variance) = each(count);
        (sums.0 + species * mean, sums.1 + species * variance)
    })
}

/// The mean and the variance of a lognormal rate, given its species' `count`.
pub fn lognormal_rate(centre: f64, spread: f64, count: f64) -> (f64, f64) {
    let (_, mean, variance) = Rates::lognormal(centre, spread, count).moments();
    (mean, variance)
}

/// A gamma variate with this mean and variance.
pub fn gamma_with((mean, variance): (f64, f64), rng: &mut Stream) -> f64 {
    random::gamma(mean * (mean / variance), rng) * (variance / mean)
}

/// The log chances that a species of lognormal rate is missed, and that it is seen.
pub fn missed_and_seen(centre: f64, spread: f64) -> (f64, f64) {
    let missed = Rates::lognormal(centre, spread, 0.0).moments().0;
    if missed < -0.7 {
        return (missed, (-missed.exp()).ln_1p());
    }
    let (start, step) = ((centre + spread * spread).min(centre.max(0.0)), (0.6 * spread).min(0.4));
    let height = |x: f64| -((x - centre) / spread).powi(2) / 2.0;
    let term = |x: f64| -(-x.exp()).exp_m1() * (height(x) - height(start)).exp();
    let (least, mut sum) = (1e-12 * term(start), term(start));
    for step in [step, -step] {
        let terms = (1..).map(|index| term(start + step * f64::from(index)));
        sum += terms.take_while(|&term| term > least).sum::<f64>();
    }
    let seen = height(start) + (sum * step / (spread * TAU.sqrt())).ln();
    ((-seen.exp()).ln_1p(), seen)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::{Purpose, Seed};

    /// A sum over a lattice has the exact cumulants if the lattice integrates each power exactly.
    #[test]
    fn the_lattice_keeps_the_first_four_cumulants() {
        let mut rng = Seed::new([1; 32]).stream(Purpose::Jump, 0);
        for power in [-0.95, -0.5, 0.0, 0.01, 1.0, 7.0, 1e4] {
            // So many species that each cell holds its expectation.
            let amount = if power > 0.0 { Amount::Count(1e30) } else { Amount::Mass(1e30) };
            let mut cells = Vec::new();
            let dust = Rates::gamma(power).deal(amount, 1e-9, &mut rng, |r, n| cells.push((r, n)));
            for order in [1.0, 2.0, 3.0, 4.0] {
                let sum: f64 = cells.iter().map(|(rate, count)| count * rate.powf(order)).sum();
                let scale = if power > 0.0 { power } else { 1.0 + power };
                let exact = 1e30 * (ln_gamma(power + order) - ln_gamma(scale)).exp();
                let error = ((sum + dust.sum(order, 1.0)) / exact - 1.0).abs();
                assert!(error < if order == 1.0 { 1e-7 } else { 1e-5 }, "{power} {order}: {error}");
            }
        }
    }
}
