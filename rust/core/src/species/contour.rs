//! Two quantities whose series cancel, found instead as contour integrals through a saddle.

use std::f64::consts::{PI, TAU};

use faer::c64;

use crate::numerics::special::{ln_gamma, ln_rising};

fn exp(z: c64) -> c64 {
    let (sin, cos) = z.im.sin_cos();
    c64::new(cos, sin) * z.re.exp()
}

fn ln(z: c64) -> c64 {
    c64::new(z.re.hypot(z.im).ln(), z.im.atan2(z.re))
}

fn ln_1p(z: c64) -> c64 {
    if z.norm_sqr() > 0.25 {
        return ln(z + 1.0);
    }
    c64::new((2.0 * z.re + z.norm_sqr()).ln_1p() / 2.0, z.im.atan2(1.0 + z.re))
}

fn exp_m1(z: c64) -> c64 {
    let real = z.re.exp_m1() * z.im.cos() - 2.0 * (z.im / 2.0).sin().powi(2);
    c64::new(real, z.re.exp() * z.im.sin())
}

/// ln(Γ(`base` + `shift`) / Γ(`base`)), up to a multiple of 2πi.
fn ln_shifted_gamma(mut base: f64, shift: c64) -> c64 {
    let (mut product, mut logs) = (c64::from(1.0), c64::from(0.0));
    while base < 15.0 || (base + shift.re < 15.0 && shift.im < 15.0) {
        product *= shift / base + 1.0;
        base += 1.0;
        if !(1e-100..1e100).contains(&product.norm_sqr()) {
            (product, logs) = (c64::from(1.0), logs + ln(product));
        }
    }
    let stirling = |z: c64| {
        let t = (z * z).inv();
        (((-t / 1680.0 + 1.0 / 1260.0) * t - 1.0 / 360.0) * t + 1.0 / 12.0) / z
    };
    let end = shift + base;
    ln_1p(shift / base) * (base - 0.5) + shift * (ln(end) - 1.0) + stirling(end)
        - stirling(base.into())
        - logs
        - ln(product)
}

/// The offsets d = iy − `bend`·y² from a saddle for y ≥ 0, each with its term of ∫exp f(d) dd/2πi.
fn terms(step: f64, bend: f64, f: impl Fn(c64) -> c64) -> impl Iterator<Item = (c64, c64)> {
    let term = move |index: u32| {
        let y = step * f64::from(index);
        let offset = c64::new(-bend * y * y, y);
        let weight = if index == 0 { step / TAU } else { step / PI };
        (offset, exp(f(offset)) * c64::new(1.0, 2.0 * bend * y) * weight)
    };
    (0..100_000).map(term).take_while(move |(_, term)| term.norm_sqr() > 1e-38 * step * step)
}

/// Where the increasing `f` crosses zero, or else the nearer end.
pub fn bisect(mut low: f64, mut high: f64, rounds: u32, f: impl Fn(f64) -> f64) -> f64 {
    for _ in 0..rounds {
        let middle = (low + high) / 2.0;
        *(if f(middle) < 0.0 { &mut low } else { &mut high }) = middle;
    }
    (low + high) / 2.0
}

/// The law of ln T given the partition under the stable prior, where T is the total mass.
#[derive(Clone, Copy)]
pub struct TotalMass {
    pub discount: f64,
    pub items: f64,
    pub blocks: f64,
}

impl TotalMass {
    /// ln E T^−`power`.
    pub fn log_moment(&self, power: f64) -> f64 {
        let ratio = |base: f64, by: f64| {
            if by >= 0.0 { ln_rising(base, by) } else { -ln_rising(base + by, -by) }
        };
        ratio(self.blocks, power / self.discount) - ratio(self.items, power)
    }

    /// The log density at `x`, and the chance of a new species given that ln T is `x`.
    ///
    /// Unless `exact`, these are the saddle-point approximations, which are far quicker.
    pub fn at(&self, x: f64, exact: bool) -> (f64, f64) {
        let Self { discount, items, blocks } = *self;
        let seen = items - discount * blocks;
        let digamma = |z: f64| {
            let shift = if z < 10.0 { 10 } else { 0 };
            let (far, near) = (z + f64::from(shift), (0..shift).map(|i| 1.0 / (z + f64::from(i))));
            far.ln() - (0.5 + 1.0 / (12.0 * far)) / far - near.sum::<f64>()
        };
        // `gap` is the saddle's distance from the first pole of the moments.
        let slope = |gap: f64| digamma(gap / discount) / discount - digamma(seen + gap) + x;
        let gap = bisect(-15.0, 33.0, 50, |log| slope(log.exp())).exp();
        if gap > 1e14 {
            return (f64::NEG_INFINITY, 1.0);
        }
        let power = gap - discount * blocks;
        let variance = (slope(1.01 * gap) - slope(0.99 * gap)) / (0.02 * gap);
        let height = self.log_moment(power) + power * x;
        if !exact {
            return (height - (TAU * variance).ln() / 2.0, gap / (seen + gap));
        }
        let f = |d: c64| {
            ln_shifted_gamma(gap / discount, d / discount) - ln_shifted_gamma(seen + gap, d) + d * x
        };
        let (mut total, mut new) = (0.0, 0.0);
        for (d, term) in terms((gap / 6.0).min(0.5 / variance.sqrt()), 0.2 / gap, f) {
            total += term.re;
            new += (term * (d + gap) / (d + gap + seen)).re;
        }
        (height + total.ln(), new / total)
    }
}

/// Given their number, the blocks of a Gibbs partition are independent but for their sum, and size
/// r has the weight (1 − discount)₍r − 1₎·exp(−decay·r)/r!.
pub struct BlockSizes {
    discount: f64,
    items: f64,
    blocks: f64,
    decay: f64,
}

impl BlockSizes {
    /// With the decay at which the mean size is about `items`/`blocks`.
    pub fn new(discount: f64, items: f64, blocks: f64) -> Self {
        let law = Self { discount, items, blocks, decay: 0.0 };
        let least = (2.0 / (items - blocks + 1.0)).ln();
        let decay = bisect(least, 4.5, 50, |log| items / blocks - law.mean(log.exp())).exp();
        Self { decay, ..law }
    }

    /// ln(1 − exp(−s)), and the log of the sum of the weights at the decay s.
    fn logs(&self, s: c64) -> (c64, c64) {
        let rest = if s.re < 0.7 { ln(-exp_m1(-s)) } else { ln_1p(-exp(-s)) };
        let power = rest * self.discount;
        let total = match power.re {
            _ if self.discount.abs() < 1e-100 => ln(-rest),
            1.0.. => power + ln(exp_m1(-power) / self.discount),
            _ => ln(-exp_m1(power) / self.discount),
        };
        (rest, total)
    }

    fn mean(&self, decay: f64) -> f64 {
        let (rest, total) = self.logs(decay.into());
        ((self.discount - 1.0) * rest.re - decay - total.re).exp()
    }

    pub fn chance(&self, size: f64) -> f64 {
        let weight = ln_rising(1.0 - self.discount, size - 1.0) - ln_gamma(size + 1.0);
        (weight - self.decay * size - self.logs(self.decay.into()).1.re).exp()
    }

    /// ln Σ Π (1 − discount)₍size − 1₎ over all such partitions: a generalized Stirling number.
    pub fn log_partitions(&self) -> f64 {
        let Self { discount, items, blocks, decay } = *self;
        if blocks == 1.0 || blocks == items {
            return ln_rising(1.0 - discount, items - blocks);
        }
        let spread = blocks * (self.mean(0.99 * decay) - self.mean(1.01 * decay)) / (0.02 * decay);
        let nodes = ((40.0 / decay).max(12.0 * spread.max(0.0).sqrt()) / 2.0).ceil() + 16.0;
        let centre = self.logs(decay.into()).1;
        let f = |d: c64| (self.logs(d + decay).1 - centre) * blocks + d * items;
        // The integrand has period 2π. Near its branch point, bending round it ends the sum early.
        let bend = if decay < 0.05 { 0.2 / decay } else { 0.0 };
        let half_turn = terms(PI / (nodes - 0.5), bend, f).take(nodes as usize);
        let chance: f64 = half_turn.map(|(_, term)| term.re).sum();
        ln_rising(blocks + 1.0, items - blocks) + blocks * centre.re + decay * items + chance.ln()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stirling_numbers_obey_their_recursion() {
        for discount in [-300.0, -1.5, 0.0, 1e-9, 0.3, 0.8, 0.99] {
            let log = |n: f64, k: f64| BlockSizes::new(discount, n, k).log_partitions();
            for n in [3.0f64, 8.0, 60.0, 900.0, 5e3, 1e6, 1e9] {
                for k in [2.0, (n / 100.0).ceil() + 1.0, (n / 2.0).ceil(), n - 1.0, n] {
                    let next = log(n + 1.0, k);
                    let sum = (n - discount * k) * (log(n, k) - next).exp()
                        + (log(n, k - 1.0) - next).exp();
                    assert!((sum - 1.0).abs() < 1e-9 + 1e-13 * n, "{discount} {n} {k}: {sum}");
                }
            }
        }
    }

    #[test]
    fn the_total_mass_has_levys_law_at_discount_one_half() {
        let law = TotalMass { discount: 0.5, items: 1.0, blocks: 1.0 };
        for x in [-15.0f64, -4.0, 0.0, 3.0, 200.0] {
            let exact = -x / 2.0 - (-x).exp() / 4.0 - (4.0 * PI).ln() / 2.0;
            assert!((law.at(x, true).0 - exact).abs() < 1e-12 * (10.0 + exact.abs()), "{x}");
        }
    }
}
