//! Copula rules for densities, regressions and quantiles.
//!
//! Everything is on the standard scale, where the first prediction is N(0, 1). A *score* is Φ⁻¹ of
//! a predicted cdf, and a *ratio* is a predicted density over the first one. An *event* is what
//! one update needs: the observation's covariates, followed by its scores.

mod classes;
mod conditional;
mod converged;
mod curve;
mod futures;
mod history;
mod line;
mod modes;
mod points;
mod pooling;
mod quantiles;
mod solve;
mod splines;
mod wide;

pub use classes::ClassFutures;
pub use conditional::ConditionalFutures;
pub use converged::converge;
pub use curve::{Curve, Knot};
pub use futures::{Future, Steps, mixing_weights};
pub use history::{History, Orders};
pub use line::Line;
pub use modes::peak_masses;
pub use points::Level;
pub use quantiles::{Gain, LEVELS, QuantileCurve, Quantiles, level};
pub use splines::Splines;
pub use wide::Real;

use crate::Result;
use crate::error::require;

/// Scores are clipped here, where single precision still holds the normal tail.
const FARTHEST: f64 = 11.0;
/// An observation's own score is clipped sooner, so that its whole kernel stays within reach.
const FARTHEST_OBSERVED: f64 = 8.0;
/// The lattices of [`pooling`] resolve kernels up to this correlation.
pub const MOST_CORRELATION: f64 = 0.999;

/// The weight of observation `i`, counted from 1.
fn weight(i: f64) -> f64 {
    (2.0 - 1.0 / i) / (i + 1.0)
}

/// A Gaussian copula.
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    correlation: f64,
    /// √(1 − correlation²).
    spread: f64,
}

impl Kernel {
    pub fn new(correlation: f64) -> Result<Self> {
        require!(
            (0.0..=MOST_CORRELATION).contains(&correlation),
            "correlation must be between 0 and {MOST_CORRELATION}, got {correlation}"
        );
        Ok(Self { correlation, spread: (1.0 - correlation * correlation).sqrt() })
    }
}

/// A kernel for each column of a row: first the covariates, then the responses.
#[derive(Clone, Debug)]
pub struct Copula {
    covariates: Vec<Kernel>,
    responses: Vec<Kernel>,
    /// Whether the response is one class, 0 or 1. Its score is then the probability that it had,
    /// with a minus sign for class 0.
    classes: bool,
}

impl Copula {
    pub fn new(correlations: &[f64], covariates: usize, classes: bool) -> Result<Self> {
        require!(covariates < correlations.len(), "a copula rule needs a response");
        let mut kernels: Vec<_> =
            correlations.iter().copied().map(Kernel::new).collect::<Result<_>>()?;
        let responses = kernels.split_off(covariates);
        Ok(Self { covariates: kernels, responses, classes })
    }

    fn on_line(kernel: Kernel) -> Self {
        Self { covariates: Vec::new(), responses: vec![kernel], classes: false }
    }

    fn width(&self) -> usize {
        self.covariates.len() + self.responses.len()
    }

    /// The rule for the first `count` responses, which the later ones never affect.
    fn leading(&self, count: usize) -> Self {
        Self { responses: self.responses[..count].to_vec(), ..self.clone() }
    }

    /// Rough nanoseconds to update one point.
    fn cost(&self) -> f64 {
        self.responses.len() as f64 + 0.1 * self.covariates.len() as f64
    }
}
