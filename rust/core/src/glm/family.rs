//! The law of a response given its linear predictor η, under the canonical link.

use std::f64::consts::TAU;

use fearless_simd::{f64x8, prelude::*};

use crate::engine::Stream;
use crate::numerics::exp::exp;
use crate::numerics::random;
use crate::numerics::special::ln_gamma;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Logistic,
    Gaussian,
    Poisson,
}

/// What eight responses say about their predictors.
pub(super) struct Response<S: Simd> {
    pub residual: f64x8<S>,
    /// The variance at unit dispersion, which is also the information about η.
    pub weight: f64x8<S>,
    /// Up to a constant, the log likelihood is `term` − ln(`divisor`). The divisor is in [1, 2],
    /// so a product of many needs one logarithm.
    pub term: f64x8<S>,
    pub divisor: f64x8<S>,
}

impl Family {
    pub fn mean(self, eta: f64) -> f64 {
        match self {
            Self::Logistic => 1.0 / (1.0 + (-eta).exp()),
            Self::Gaussian => eta,
            Self::Poisson => eta.exp(),
        }
    }

    /// Only the Gaussian reads the `dispersion`, which is its variance.
    pub fn log_density(self, y: f64, eta: f64, dispersion: f64) -> f64 {
        match self {
            Self::Logistic => y * eta - eta.max(0.0) - (-eta.abs()).exp().ln_1p(),
            Self::Gaussian => -((y - eta).powi(2) / dispersion + (TAU * dispersion).ln()) / 2.0,
            Self::Poisson => y * eta - eta.exp() - ln_gamma(y + 1.0),
        }
    }

    /// Counts with a `dispersion` above one are negative binomial.
    pub fn draw(self, mean: f64, dispersion: f64, rng: &mut Stream) -> f64 {
        match self {
            Self::Logistic => f64::from(random::uniform(rng) < mean),
            Self::Gaussian => mean + dispersion.sqrt() * random::normal(rng),
            Self::Poisson if dispersion > 1.0 => {
                let excess = dispersion - 1.0;
                random::poisson(excess * random::gamma(mean / excess, rng), rng)
            }
            Self::Poisson => random::poisson(mean, rng),
        }
    }

    #[inline(always)]
    pub(super) fn respond<S: Simd>(self, simd: S, y: f64x8<S>, eta: f64x8<S>) -> Response<S> {
        let one = f64x8::splat(simd, 1.0);
        match self {
            Self::Logistic => {
                // Working from the rarer outcome keeps the digits of a tiny residual.
                let odds = exp(simd, -eta.abs());
                let divisor = odds + 1.0;
                let common = one / divisor;
                let rare = odds * common;
                let residual = eta.simd_gt(0.0).select(y - 1.0 + rare, y - rare);
                Response { residual, weight: rare * common, term: y * eta - eta.max(0.0), divisor }
            }
            Self::Gaussian => {
                let residual = y - eta;
                Response { residual, weight: one, term: residual * residual * -0.5, divisor: one }
            }
            Self::Poisson => {
                let mean = exp(simd, eta);
                let term = y * eta.min(crate::numerics::exp::REACH) - mean;
                Response { residual: y - mean, weight: mean, term, divisor: one }
            }
        }
    }
}
