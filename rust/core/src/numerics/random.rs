//! Scalar samplers that stay right where `rand_distr`'s do not: tiny shapes and huge rates.

use rand::RngExt;
use rand_distr::{Binomial, Exp1, Gamma, Poisson, StandardNormal};

use super::vector;
use crate::engine::Stream;

#[inline]
pub fn uniform(rng: &mut Stream) -> f64 {
    rng.random()
}

pub fn normal(rng: &mut Stream) -> f64 {
    rng.sample(StandardNormal)
}

pub fn exponential(rng: &mut Stream) -> f64 {
    rng.sample(Exp1)
}

/// A Gamma(`shape`) variate. It underflows at tiny shapes, so take ratios through [`log_gamma`].
pub fn gamma(shape: f64, rng: &mut Stream) -> f64 {
    Gamma::new(shape, 1.0).map_or(0.0, |law| rng.sample(law))
}

/// The logarithm of a Gamma(`shape`) variate; −∞ at shape 0.
pub fn log_gamma(shape: f64, rng: &mut Stream) -> f64 {
    if shape >= 1.0 {
        gamma(shape, rng).ln()
    } else if shape > 0.0 {
        gamma(shape + 1.0, rng).ln() - exponential(rng) / shape
    } else {
        f64::NEG_INFINITY
    }
}

/// A Beta(`a`, `b`) variate and its complement, each to full relative precision.
pub fn beta(a: f64, b: f64, rng: &mut Stream) -> (f64, f64) {
    let odds = (log_gamma(a, rng) - log_gamma(b, rng)).exp();
    (1.0 / (1.0 + odds.recip()), 1.0 / (1.0 + odds))
}

/// Replaces `shapes` by a Dirichlet draw. However small they are, the weights sum to one.
pub fn dirichlet(shapes: &mut [f64], rng: &mut Stream) {
    shapes.iter_mut().for_each(|shape| *shape = log_gamma(*shape, rng));
    let largest = shapes.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    shapes.iter_mut().for_each(|log| *log = (*log - largest).exp());
    let total: f64 = shapes.iter().sum();
    shapes.iter_mut().for_each(|weight| *weight /= total);
}

/// The index at which the running sum of `weights` passes `position`.
#[inline]
pub fn pick(weights: &[f64], mut position: f64) -> usize {
    let mut first = 0;
    for block in weights.as_chunks::<16>().0 {
        let total = vector::sum(block);
        if position < total {
            break;
        }
        (first, position) = (first + block.len(), position - total);
    }
    let passed = weights[first..].iter().position(|weight| {
        position -= weight;
        position < 0.0
    });
    // Rounding may leave the position past the end.
    let last = || weights.iter().rposition(|&weight| weight > 0.0).unwrap_or(0);
    passed.map_or_else(last, |offset| first + offset)
}

/// The successes in a whole number of `trials`.
pub fn binomial(trials: f64, chance: f64, rng: &mut Stream) -> f64 {
    // `rand_distr` rounds 1 − chance, and counts in u64. These limits are within 10⁻³ of exact
    // there, and within 10⁻⁸ for 10¹⁵ trials or fewer.
    let (chance, variance) = (chance.min(1.0), trials * chance * (1.0 - chance));
    if trials > 1e15 && chance >= 1e-8 {
        return (trials * chance + variance.max(0.0).sqrt() * normal(rng)).round().min(trials);
    }
    if chance > 0.0 && chance < 1e-8 {
        return poisson(trials * chance, rng).min(trials);
    }
    Binomial::new(trials as u64, chance).map_or(f64::NAN, |law| rng.sample(law) as f64)
}

pub fn poisson(mut rate: f64, rng: &mut Stream) -> f64 {
    /// Above this rate, `rand_distr` loses digits.
    const DIRECT: f64 = 1e7;
    /// Above this rate, whole numbers are not exact and the law is normal to 10⁻⁸.
    const NORMAL: f64 = 9e15;
    if rate > NORMAL {
        return rate * (1.0 + normal(rng) / rate.sqrt());
    }
    let mut arrivals = 0.0;
    while rate > DIRECT {
        // Skip to the time of an arrival that almost surely comes before the end.
        let skipped = (rate - 6.0 * rate.sqrt()).floor();
        let time = gamma(skipped, rng);
        if time >= rate {
            return arrivals + binomial(skipped - 1.0, rate / time, rng);
        }
        arrivals += skipped;
        rate -= time;
    }
    arrivals + Poisson::new(rate).map_or(0.0, |law| rng.sample(law))
}

/// The index of the interval of `cumulative` weights that holds `position`.
pub fn locate(cumulative: &[f64], position: f64) -> usize {
    cumulative[..cumulative.len() - 1].partition_point(|&end| end <= position)
}

/// Replaces `weights` by how many of `balls` fall on each. Some weight must be positive.
pub fn multinomial(mut balls: f64, weights: &mut [f64], rng: &mut Stream) {
    /// A binomial variate costs about as much as placing this many balls.
    const BALLS_PER_BINOMIAL: f64 = 6.0;
    let mut cumulative = weights.to_vec();
    vector::accumulate(&mut cumulative);
    if balls <= BALLS_PER_BINOMIAL * weights.len() as f64 {
        let total = cumulative[cumulative.len() - 1];
        weights.fill(0.0);
        for _ in 0..balls as usize {
            weights[locate(&cumulative, uniform(rng) * total)] += 1.0;
        }
    } else {
        for (weight, &up_to) in weights.iter_mut().zip(&cumulative).rev() {
            *weight = if *weight > 0.0 { binomial(balls, *weight / up_to, rng) } else { 0.0 };
            balls -= *weight;
        }
    }
}
