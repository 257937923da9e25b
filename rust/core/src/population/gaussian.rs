//! The predictive central limit theorem (Fortini and Petrone, Proposition 2.6) for any target.
//!
//! An urn of total weight N moves its prediction of E φ(X) by (φ(x) − Pφ)/(N + 1). Summed as in
//! their (2.5), with m(m − 1) for m², the squares of these updates telescope to the covariance of
//! φ under the current prediction P, whatever the order of the data. Each target is a function of
//! such means, so the delta method does the rest.

use std::ops::Range;

use super::moments::Means;
use super::reader::Plan;
use super::{Fresh, Population, Reader, Smooth, Table, Target};
use crate::engine::{Engine, Watch};
use crate::error::require;
use crate::{Error, Result};

/// The most features whose covariance is kept.
const MOST_FEATURES: usize = 3000;

/// The normal quantile at which a quantile's slope is measured, as in Woodruff's 95% interval.
const SLOPE_REACH: f64 = 1.96;

/// The targets' limit is about Normal(`estimate`, J·`covariance`·Jᵀ), where J is the `jacobian`.
pub struct Linearised {
    pub estimate: Vec<f64>,
    /// One row for each number of the targets, one column for each feature.
    pub jacobian: Vec<f64>,
    pub covariance: Vec<f64>,
}

/// Features that say which cell between ascending `cuts` a value of `column` is in.
struct Cells {
    column: usize,
    cuts: Vec<f64>,
    features: Range<usize>,
}

/// Linearises the reader's targets about the current prediction: its observed counts together with
/// `fresh`. The limit has 1/(`strength` + 1) of the covariance of one draw from that prediction.
pub fn linearise(
    engine: &mut Engine,
    reader: &Reader,
    fresh: Fresh,
    strength: f64,
) -> Result<Linearised> {
    let (prediction, watch) = ([Population::from(fresh)], Watch::default());
    let mut estimate = vec![0.0; reader.width()];
    reader.read(&prediction, &watch, &mut estimate)?;
    let means = reader.moments.means(&prediction, &watch)?.remove(0);

    let mut features = means.terms.len();
    let cells: Vec<_> = reader
        .plans
        .iter()
        .map(|plan| {
            let (column, cuts) = match plan.target {
                Target::Smooth(_) | Target::Rank { .. } => (0, Vec::new()),
                Target::Cdf { column, points } => (*column, points.clone()),
                Target::Quantile { column, .. } => (*column, estimate[plan.slots.clone()].to_vec()),
                Target::Shares { colours } => {
                    (0, (0..*colours).map(|colour| colour as f64).collect())
                }
            };
            features += cuts.len();
            Cells { column, features: features - cuts.len()..features, cuts }
        })
        .collect();
    require!(
        features <= MOST_FEATURES,
        "method='gaussian' keeps the covariance of at most {MOST_FEATURES} numbers, and these \
         targets need {features}; use fewer points, or method='auto'"
    );

    let mut covariance = covariance(engine, reader, &prediction[0], &means, &cells, features)?;
    covariance.iter_mut().for_each(|entry| *entry /= strength + 1.0);

    let mut jacobian = vec![0.0; reader.width() * features];
    for (plan, cells) in reader.plans.iter().zip(&cells) {
        let rows = &mut jacobian[plan.slots.start * features..plan.slots.end * features];
        let first = cells.features.start;
        match plan.target {
            Target::Smooth(smooth) => differentiate(smooth, plan, &means, rows),
            Target::Rank { .. } => return Err(Error::Invalid("a rank is not smooth".into())),
            Target::Shares { .. } => {
                rows.chunks_mut(features).zip(first..).for_each(|(row, cell)| row[cell] = 1.0)
            }
            Target::Cdf { .. } => rows
                .chunks_mut(features)
                .zip(first..)
                .for_each(|(row, cell)| row[first..=cell].fill(1.0)),
            Target::Quantile { column, levels } => {
                reader.column(*column).with_laws(&prediction, |_, law| {
                    for ((row, cell), &level) in rows.chunks_mut(features).zip(first..).zip(levels)
                    {
                        let reach = SLOPE_REACH * (level * (1.0 - level) / (strength + 1.0)).sqrt();
                        let ends = [
                            (level - reach).max(level / 100.0),
                            (level + reach).min(1.0 - (1.0 - level) / 100.0),
                        ];
                        let mut values = [0.0; 2];
                        law.quantiles(&ends, &mut values);
                        row[first..=cell].fill((values[0] - values[1]) / (ends[1] - ends[0]));
                    }
                })
            }
        }
    }
    Ok(Linearised { estimate, jacobian, covariance })
}

/// The covariance of the features of one draw from the prediction.
fn covariance(
    engine: &mut Engine,
    reader: &Reader,
    prediction: &Population,
    means: &Means,
    cells: &[Cells],
    features: usize,
) -> Result<Vec<f64>> {
    let known = reader.known.table;
    let fresh = Table { values: &prediction.fresh.values, ..known };
    let mut weights = reader.known.weights(prediction);
    weights.extend(&prediction.fresh.weights);
    let total = reader.known.total(prediction);
    let terms = &reader.moments.terms;

    // An atom has few features that are not zero. The last row sums the features themselves.
    let add_atoms = |atoms: Range<usize>, watch: &Watch| {
        let mut sums = vec![0.0; (features + 1) * features];
        let mut present = Vec::new();
        for atom in atoms {
            watch.check()?;
            let row = atom
                .checked_sub(known.rows())
                .map_or_else(|| known.row(atom), |atom| fresh.row(atom));
            present.clear();
            present.extend(
                terms
                    .iter()
                    .zip(&means.terms)
                    .map(|(term, mean)| term.of(row, means.centre) - mean)
                    .enumerate(),
            );
            for cells in cells {
                let cell = cells.cuts.partition_point(|&cut| cut < row[cells.column]);
                present.extend(cells.features.clone().nth(cell).map(|feature| (feature, 1.0)));
            }
            for &(a, left) in present.iter().chain(&[(features, 1.0)]) {
                for &(b, right) in &present {
                    sums[a * features + b] += weights[atom] * left * right;
                }
            }
        }
        Ok(sums)
    };
    let cost = 10.0 + (terms.len() + cells.len()).pow(2) as f64;
    let parts = (weights.len() / 4096).min(MOST_FEATURES.pow(2) / features.pow(2)).min(64);
    let mut sums = engine.reduce(cost, (weights.len(), parts), add_atoms, |mut sums, more| {
        sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
        sums
    })?;
    sums.iter_mut().for_each(|sum| *sum /= total);
    let firsts = sums.split_off(features * features);
    for (row, a) in sums.chunks_mut(features).zip(&firsts) {
        row.iter_mut().zip(&firsts).for_each(|(entry, b)| *entry -= a * b);
    }
    Ok(sums)
}

/// Writes a smooth target's derivative with respect to each of its terms.
fn differentiate(smooth: &Smooth, plan: &Plan, means: &Means, rows: &mut [f64]) {
    let (own, features) = (plan.select(means), rows.len() / smooth.width());
    let mut slopes = vec![0.0; smooth.width()];
    for (position, &term) in plan.lookup.iter().enumerate() {
        let mut direction = vec![0.0; own.len()];
        direction[position] = 1.0;
        smooth.derivative(&own, means.centre, &direction, &mut slopes);
        rows.chunks_mut(features).zip(&slopes).for_each(|(row, slope)| row[term] += slope);
    }
}
