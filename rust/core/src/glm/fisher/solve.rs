//! Newton's method on the held rows and the quadratic of the retired ones.

use std::f64::consts::TAU;

use super::{Fisher, Retired};
use crate::Result;
use crate::engine::Watch;
use crate::error::require;
use crate::glm::Family;
use crate::glm::expansion::{Expansion, add_scaled, times};
use crate::glm::tile::{Column, Tile};
use crate::numerics::vector::dot;

const MOST_ITERATIONS: usize = 60;

/// The variance of a predictor that separation has sent towards infinity.
const SEPARATED: f64 = 1e5;

/// All of it refers to columns that are measured from the `origin`.
pub struct Estimate {
    pub origin: Vec<f64>,
    pub coefficients: Vec<f64>,
    /// RᵀR is the inverse information at unit dispersion.
    pub root: Vec<f64>,
    /// The variance of the score, which the logistic family leaves empty: it is the information.
    pub scatter: Vec<f64>,
    pub dispersion: f64,
    pub log_likelihood: f64,
    /// For each term, whether the data leave it free.
    pub free: Vec<bool>,
    /// Whether some rows' predictors run off to infinity.
    pub separated: bool,
    /// Whether the coefficients have moved too far for the retired rows' quadratic to hold.
    pub stale: bool,
}

pub(super) struct Solution {
    pub coefficients: Vec<f64>,
    pub root: Vec<f64>,
    pub total: Expansion,
}

impl Fisher {
    fn tiles(&self) -> impl Iterator<Item = &Tile> {
        self.held.iter().map(|tile| &**tile).chain([&self.filling]).filter(|tile| tile.rows > 0)
    }

    /// Each term's mean square.
    pub(super) fn scales(&self) -> Vec<f64> {
        let rows = self.rows.max(1) as f64;
        let sums = self.spread.iter().zip(&self.filling.design);
        sums.map(|(spread, last)| (spread + dot(&last.0, &last.0)) / rows).collect()
    }

    fn expand(&self, coefficients: &[f64], watch: &Watch) -> Result<Expansion> {
        let mut total = self.retired.likelihood.moved(&self.shift_to(coefficients));
        for tile in self.tiles() {
            watch.check()?;
            total.add(tile, &tile.fit(self.family, coefficients, &tile.present()));
        }
        Ok(total)
    }

    /// The last coefficients or, at first, those that fit the mean response.
    fn start(&self) -> Vec<f64> {
        let mut start = self.coefficients.clone();
        if self.root.is_empty() && self.intercept {
            let (total, rows) =
                (self.tiles().flat_map(|tile| tile.y.0).sum::<f64>(), self.rows as f64);
            start[0] = match self.family {
                Family::Logistic => f64::ln((total + 0.5) / (rows - total + 0.5)),
                Family::Gaussian => total / rows,
                Family::Poisson => f64::ln((total + 0.5) / rows),
            };
        }
        start
    }

    /// Newton's method. Unless it must `converge`, it stops at a step that is within the noise.
    pub(super) fn solve(&self, converge: bool, watch: &Watch) -> Result<Solution> {
        let scales = self.scales();
        let tolerance = if converge { 1e-12 } else { 4.0 * scales.len() as f64 };
        let mut coefficients = self.start();
        let mut total = self.expand(&coefficients, watch)?;
        require!(
            (total.value + scales.iter().sum::<f64>()).is_finite(),
            "X or y holds values that are too large to work with; rescale it"
        );
        for iteration in 0.. {
            let root = total.root(&scales)?;
            let (mut step, gain) = total.step(&root);
            let done = match self.family {
                Family::Gaussian => iteration > usize::from(converge),
                _ => gain < tolerance,
            };
            if done || iteration == MOST_ITERATIONS {
                add_scaled(&mut coefficients, f64::from(done), &step);
                return Ok(Solution { coefficients, root, total });
            }
            for _ in 0..200 {
                let mut trial = coefficients.clone();
                add_scaled(&mut trial, 1.0, &step);
                let expansion = self.expand(&trial, watch)?;
                let rounding = 1e-12 * (total.value.abs() + total.weight);
                if self.family == Family::Gaussian || expansion.value >= total.value - rounding {
                    (coefficients, total) = (trial, expansion);
                    break;
                }
                step.iter_mut().for_each(|each| *each /= 4.0);
            }
        }
        unreachable!("the iterations are bounded")
    }

    pub(super) fn dispersion_of(&self, total: &Expansion) -> f64 {
        let spare = self.rows.saturating_sub(self.spread.len()).max(1) as f64;
        match self.family {
            Family::Logistic => 1.0,
            Family::Gaussian => (-2.0 * total.value / spare).max(0.0),
            Family::Poisson => (total.squares / total.weight * self.rows as f64 / spare).max(1.0),
        }
    }

    /// The coefficients given every row so far, and their uncertainty.
    pub fn estimate(&self, watch: &Watch) -> Result<Estimate> {
        require!(self.rows > 0, "there are no rows to estimate from");
        let Solution { coefficients, root, total } = self.solve(true, watch)?;
        let (dispersion, terms) = (self.dispersion_of(&total), coefficients.len());
        let Retired { mut scatter, drift, .. } = self.retired_at(&coefficients);
        let mut separated = false;
        for tile in self.tiles() {
            watch.check()?;
            let variances = tile.norms(&root);
            separated |= variances.0.iter().any(|&variance| variance > SEPARATED);
            if self.family != Family::Logistic {
                let fit = tile.fit(self.family, &coefficients, &tile.present());
                // A row pulls the fit towards itself, so the more leverage it has, the more its
                // noise is judged by the model. To first order this is the jackknife's correction.
                let noise = std::array::from_fn(|row| {
                    let (residual, weight) = (fit.residual.0[row], fit.weight.0[row]);
                    let leverage = (weight * variances.0[row]).min(1.0 - 1e-6);
                    residual * residual / (1.0 - leverage) + leverage * dispersion * weight
                });
                tile.add_products(&Column(noise), &mut scatter);
            }
        }
        if self.family == Family::Logistic {
            scatter.clear();
        }
        let variance = |term| root[term..].iter().step_by(terms).map(|r| r * r).sum::<f64>();
        let damping = total.damping(&self.scales());
        let free = (0..terms).map(|term| damping[term] * variance(term) > 1e-3).collect();
        // The first bounds the bias in standard errors, and the second the excess of the scatter.
        let biased = drift / 2.0 > 0.6 * (dispersion * total.weight).sqrt();
        let inflated = drift > 0.1 * dispersion * total.weight + 1e-20 * self.fitted(&total);
        let log_likelihood = match self.family {
            Family::Gaussian => {
                let rows = self.rows as f64;
                -rows / 2.0 * (1.0 + (TAU * (-2.0 * total.value).max(0.0) / rows).ln())
            }
            _ => total.value - self.log_factorials,
        };
        Ok(Estimate {
            origin: self.origin.clone(),
            coefficients,
            root,
            scatter,
            dispersion,
            log_likelihood,
            free,
            separated,
            stale: inflated || (biased && self.family != Family::Gaussian),
        })
    }

    /// The weighted sum of squares of the predictors, which sets the scale of rounding.
    fn fitted(&self, total: &Expansion) -> f64 {
        dot(&times(&total.information, &self.coefficients), &self.coefficients)
    }
}
