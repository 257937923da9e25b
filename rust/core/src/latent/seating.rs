//! Learns an urn whose clusters are hidden.

use crate::engine::Stream;
use crate::species::{Learn, PitmanYor, Spectrum, slice_step};

/// One slice-sampling step for each parameter to `learn`, given independent `partitions`.
///
/// A priori the discount is uniform, and concentration + discount is exponential at the `rate`.
/// Many like clusters fit as well as one, so a heavier tail would let their number run away.
pub fn update_seating(
    seating: &mut PitmanYor,
    partitions: &[Spectrum],
    (learn, rate): (Learn, f64),
    rng: &mut Stream,
) {
    let rate = if learn.concentration { rate } else { 0.0 };
    let log_posterior = |discount: f64, concentration: f64| {
        PitmanYor::new(discount, concentration).map_or(f64::NEG_INFINITY, |rule| {
            partitions.iter().map(|sizes| rule.log_eppf(sizes)).sum::<f64>() - rate * rule.open(1.0)
        })
    };
    if learn.discount {
        let density = |discount| log_posterior(discount, seating.concentration);
        seating.discount = slice_step(seating.discount, 0.5, density, rng);
    }
    if learn.concentration {
        let discount = seating.discount;
        let density = |log: f64| log_posterior(discount, log.exp() - discount) + log;
        let log = slice_step(seating.open(1.0).ln(), 2.0, density, rng);
        seating.concentration = log.exp() - discount;
    }
}
