//! The new species of a lognormal community at large counts, where they are conditionally normal.
//!
//! Given the parameters, the discoveries and the items of a Poisson process are sums over
//! independent species. Regressing the first on the second fixes the number of items.

use super::family::{Data, Law, TAIL};
use super::quadrature::normal_level;
use super::rates::{lognormal_rate, missed_and_seen, total_rate};
use crate::engine::Stream;
use crate::numerics::random::normal;

/// At this standard deviation, skewness moves the distribution function by under 10⁻³.
const LEAST_SPREAD: f64 = 70.0;
/// The normal scores of the two parameters at which the moments are computed.
const SPREADS: [f64; 7] = [-3.8, -2.9, -1.6, 0.0, 1.6, 2.9, 3.8];
const CENTRES: [f64; 3] = [-1.7, 0.0, 1.7];

/// The mean and the standard deviation at each pair of scores.
pub struct Forecast([[[f64; 2]; CENTRES.len()]; SPREADS.len()]);

impl Forecast {
    /// `None` unless the counts are large enough. `law` maps two levels to their quantiles.
    pub fn new(law: impl Fn(f64, f64) -> Law, data: &Data, horizon: f64) -> Option<Self> {
        let at =
            |first, second| moments(law(normal_level(first), normal_level(second)), data, horizon);
        let [mean, spread] = at(0.0, 0.0);
        let nodes = (spread > LEAST_SPREAD).then(|| SPREADS.map(|a| CENTRES.map(|b| at(a, b))))?;
        let narrow = nodes.as_flattened().iter().all(|node| (node[0] / mean - 1.0).abs() < 0.1);
        narrow.then_some(Self(nodes))
    }

    pub fn draw(&self, rng: &mut Stream) -> f64 {
        let (first, second) =
            (basis(SPREADS, normal(rng).clamp(-4.2, 4.2)), basis(CENTRES, normal(rng)));
        let (noise, mut sum) = (normal(rng), 0.0);
        for (row, first) in self.0.iter().zip(first) {
            for ([mean, spread], second) in row.iter().zip(second) {
                sum += first * second * (mean + spread * noise);
            }
        }
        sum.round().max(0.0)
    }
}

/// Lagrange's weights for interpolating at `x`.
fn basis<const N: usize>(nodes: [f64; N], x: f64) -> [f64; N] {
    nodes.map(|node| nodes.iter().filter(|&&n| n != node).map(|n| (x - n) / (node - n)).product())
}

fn moments(law: Law, data: &Data, horizon: f64) -> [f64; 2] {
    let Law::Lognormal { centre, spread } = law else { return [0.0; 2] };
    let (missed, seen) = missed_and_seen(centre, spread);
    let unseen = (data.blocks - TAIL) * (missed - seen).exp();
    let (mean, variance) = lognormal_rate(centre, spread, 0.0);
    let known = total_rate(data.sizes(), |size| lognormal_rate(centre, spread, size));
    let time = horizon / (known.0 + unseen * mean);
    let later = centre + time.ln_1p();
    let lost = missed_and_seen(later, spread).0 - missed;
    let (found, their_items) = (-unseen * lost.exp_m1(), unseen * mean * time);
    let rate = lognormal_rate(later, spread, 0.0).0 / (1.0 + time);
    // New species for each further item, at the end.
    let slope = unseen * lost.exp() * rate * time / horizon;
    let items_variance = horizon + time * time * (known.1 + unseen * (variance + mean * mean));
    let from_richness = (found - slope * their_items).powi(2) / (data.blocks - TAIL);
    [
        found,
        (found - 2.0 * slope * their_items + slope * slope * items_variance + from_richness).sqrt(),
    ]
}
