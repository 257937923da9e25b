//! Splits and merges the tables of one species in one group.
//!
//! A move costs the same however many customers it shifts, and needs no Stirling numbers. In a
//! random order, t tables have a weight proportional to Π f(size) / t!, with
//! f(s) = (1 − discount)₍s − 1₎ / s!.

use crate::engine::Stream;
use crate::numerics::random;
use crate::numerics::special::{ln_gamma, ln_rising};

const LARGEST_LISTED: u32 = 2048;

pub struct Reseating {
    discount: f64,
    /// f(1), f(2), ...
    listed: Vec<f64>,
}

impl Reseating {
    pub fn new(discount: f64, largest: u32) -> Self {
        let mut weight = 1.0;
        let next = |size: u32| {
            let following = weight * (f64::from(size) - discount) / f64::from(size + 1);
            std::mem::replace(&mut weight, following)
        };
        Self { discount, listed: (1..=largest.min(LARGEST_LISTED)).map(next).collect() }
    }

    fn weight(&self, size: u32) -> f64 {
        self.listed.get(size as usize - 1).copied().unwrap_or_else(|| {
            let rest = f64::from(size) - self.discount;
            (-ln_rising(rest, 1.0 + self.discount) - ln_gamma(1.0 - self.discount)).exp()
        })
    }

    /// The weight of two tables over that of their union, divided by the chance of that cut.
    ///
    /// A cut takes off a piece whose size is log-uniform, and either table may be that piece.
    fn odds(&self, first: u32, second: u32) -> f64 {
        let (a, b) = (f64::from(first), f64::from(second));
        let chance = ((a + b + 1.0) / (a * b)).ln_1p() / (2.0 * (a + b).ln());
        self.weight(first) * self.weight(second) / (self.weight(first + second) * chance)
    }

    /// `opening(t)` is the weight of opening a table for this species beside t others of its own.
    pub fn shuffle(
        &self,
        sizes: &mut Vec<u32>,
        customers: u32,
        opening: impl Fn(usize) -> f64,
        rng: &mut Stream,
    ) {
        let pick = |count: usize, rng: &mut Stream| (random::uniform(rng) * count as f64) as usize;
        // The number of moves must not depend on the seating.
        for _ in 0..(3.0 * f64::from(customers - 1).sqrt()) as usize {
            let (count, split) = (sizes.len(), random::uniform(rng) < 0.5);
            let chosen = pick(count, rng);
            let size = sizes[chosen];
            if split && size > 1 {
                let piece = (f64::from(size).powf(random::uniform(rng)) as u32).clamp(1, size - 1);
                let ratio = opening(count) * self.odds(piece, size - piece) / (count + 1) as f64;
                if random::uniform(rng) < ratio {
                    sizes[chosen] -= piece;
                    sizes.push(piece);
                }
            } else if !split && count > 1 {
                let other = (chosen + 1 + pick(count - 1, rng)) % count;
                let ratio = opening(count - 1) * self.odds(size, sizes[other]) / count as f64;
                if random::uniform(rng) * ratio < 1.0 {
                    sizes[other] += size;
                    sizes.swap_remove(chosen);
                }
            }
        }
    }
}
