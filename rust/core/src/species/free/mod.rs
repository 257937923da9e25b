//! A community of free shape: the posterior of its abundance curve, given the rare counts.
//!
//! What is still unseen depends on the rare end of the curve, which the common species do not show,
//! so they are left out. Each outline, at each roughness of the prior, gets a Laplace approximation
//! and a weight from its evidence.

mod curve;
mod laplace;
mod mode;
mod prior;

use curve::{Common, NODES, combine};
pub use curve::{Curve, RARE};
use laplace::Laplace;
use mode::{Counts, Mode};
use prior::{Outline, Prior, TERMS};

use super::Spectrum;
use crate::engine::Stream;
use crate::numerics::random;

/// Outlines that fit the counts about equally well can end very differently. Their evidence mostly
/// rewards the simplest, which is no likelier to be right where the counts are silent, so it is
/// raised to this power.
const EVIDENCE_POWER: f64 = 0.5;
/// Each prior is twice as rough as the one before, and this much less likely in the log.
const ROUGHNESS_COST: f64 = 0.3;
const ROUGHEST: usize = 5;
/// A mode this far below the best in log weight is dropped. So far below its series' best, it ends it.
const HOPELESS: f64 = 10.0;

pub struct FreeShape {
    laws: Vec<Laplace>,
    /// They sum to one.
    weights: Vec<f64>,
    common: Common,
    /// The weighted mean of the modes.
    pub average: Curve,
}

/// Shows `found` each mode under one `prior` with its log weight, and returns the best of those.
fn search(
    counts: &Counts,
    prior: &Prior,
    series: &[Vec<(Outline, f64)>],
    mut found: impl FnMut(f64, Mode),
) -> f64 {
    let (mut best, mut open) = (f64::NEG_INFINITY, (f64::NEG_INFINITY, [0.0; TERMS]));
    for outlines in series {
        // Each series sets out from the open curve, which comes first.
        let (mut peak, mut start) = open;
        for &(outline, weight) in outlines {
            let bell = matches!(outline, Outline::Bell { .. });
            let Some(mode) =
                counts.climb(prior.outlined(outline), if bell { [0.0; TERMS] } else { start })
            else {
                break;
            };
            let log = EVIDENCE_POWER * mode.log_evidence + weight.ln();
            (peak, start, best) = (peak.max(log), mode.point.place, best.max(log));
            open = if let Outline::Open = outline { (log, start) } else { open };
            found(log, mode);
            if log < peak - HOPELESS {
                break;
            }
        }
    }
    best
}

impl FreeShape {
    /// `None` if the rare species are too few to show a curve.
    pub fn fit(seen: &Spectrum) -> Option<Self> {
        let counts = Counts::of(seen)?;
        let origin = counts.typical_rate(2).ln().clamp(-4.0, 0.0);
        let (smoothest, series) =
            (Prior::new(origin), Outline::series(origin, counts.typical_rate(1).ln()));
        let (mut modes, mut top) = (Vec::new(), f64::NEG_INFINITY);
        for level in 0..=ROUGHEST {
            let (prior, cost) =
                (smoothest.roughened(f64::from(1 << level)), ROUGHNESS_COST * level as f64);
            let best =
                search(&counts, &prior, &series, |log, mode| modes.push((log - cost, mode))) - cost;
            top = top.max(best);
            if best < top - 1.0 {
                break;
            }
        }
        modes.retain(|each| each.0 > top - HOPELESS);
        let total: f64 = modes.iter().map(|each| (each.0 - top).exp()).sum();
        let (mut laws, mut weights, mut average) = (Vec::new(), Vec::new(), [0.0; NODES]);
        for (log, mode) in modes {
            let weight = (log - top).exp() / total;
            average = combine(average, [weight], &[mode.point.species]);
            laws.push(Laplace::new(&counts, &mode));
            weights.push(weight);
        }
        let common = Common::among(seen.classes());
        (total > 0.0).then(|| Self { laws, weights, common, average: Curve::new(average, common) })
    }

    pub fn draw(&self, rng: &mut Stream) -> Curve {
        let attempt = |_| self.laws[random::pick(&self.weights, random::uniform(rng))].draw(rng);
        (0..1000)
            .find_map(attempt)
            .map_or_else(|| self.average.clone(), |species| Curve::new(species, self.common))
    }
}
