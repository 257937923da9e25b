//! Conjugate rules: predictions that depend on the data through a count, a mean and a spread.
//!
//! The Beta-Bernoulli rule is Pólya's urn of two colours, so it lives in [`crate::urn`].

mod futures;
mod model;

use std::f64::consts::TAU;

pub use futures::{Detail, Futures};
pub use model::Model;

use crate::Result;
use crate::engine::{Engine, Purpose, Rule, Stream};
use crate::error::require;
use crate::numerics::random;
use crate::numerics::special::{ln_gamma, ln_rising};
use crate::population::Counts;

/// A rule's hyperparameters, which are also its whole state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Conjugate {
    GammaPoisson { shape: f64, rate: f64 },
    GammaExponential { shape: f64, rate: f64 },
    NormalNormal { mean: f64, sd: f64, noise_sd: f64 },
    NormalInverseGamma { mean: f64, count: f64, shape: f64, scale: f64 },
}

/// The number of some observations, their mean, and their squared distances from it in all.
#[derive(Clone, Copy, Debug, Default)]
struct Summary {
    count: f64,
    mean: f64,
    squares: f64,
}

impl Summary {
    fn add(&mut self, value: f64, count: f64) {
        let (gap, earlier) = (value - self.mean, self.count);
        self.count += count;
        let share = count / self.count;
        self.mean += gap * share;
        self.squares += gap * (gap * share * earlier);
    }
}

impl Conjugate {
    /// The rule after seeing each of `values` its count of times, and their log probability.
    pub fn learn(self, values: &[f64], counts: Counts) -> Result<(Self, f64)> {
        require!(
            values.len() == counts.atoms(),
            "there are {} counts for {} values",
            counts.atoms(),
            values.len()
        );
        let seen = || values.iter().copied().zip(counts.iter()).filter(|&(_, count)| count > 0.0);
        let mut data = Summary::default();
        seen().for_each(|(value, count)| data.add(value, count));
        let after = self.update(data);
        let (n, sum) = (data.count, data.count * data.mean);
        // ∫ λ^more·exp(−λ·exposure) under a Gamma(shape, rate) law of λ.
        let gamma_integral = |shape: f64, rate: f64, more: f64, exposure: f64| {
            ln_rising(shape, more)
                - shape * (exposure / rate).ln_1p()
                - more * (rate + exposure).ln()
        };
        let log_evidence = match self {
            Self::GammaPoisson { shape, rate } => {
                let factorials: f64 =
                    seen().map(|(value, count)| count * ln_gamma(value + 1.0)).sum();
                gamma_integral(shape, rate, sum, n) - factorials
            }
            Self::GammaExponential { shape, rate } => gamma_integral(shape, rate, n, sum),
            Self::NormalNormal { mean, sd, noise_sd } => {
                let count = (noise_sd / sd).powi(2);
                let misfit = misfit(mean, count, data) / noise_sd / noise_sd;
                -0.5 * (n * TAU.ln() + (n / count).ln_1p() + misfit) - n * noise_sd.ln()
            }
            Self::NormalInverseGamma { mean, count, shape, scale } => {
                gamma_integral(shape, scale, n / 2.0, misfit(mean, count, data) / 2.0)
                    - 0.5 * (n * TAU.ln() + (n / count).ln_1p())
            }
        };
        Ok((after, log_evidence))
    }

    #[inline]
    fn update(self, data: Summary) -> Self {
        let (n, sum) = (data.count, data.count * data.mean);
        // A weighted average keeps its digits when either side is vague and far away.
        let pull = |mean: f64, count: f64| (count * mean + sum) / (count + n);
        match self {
            Self::GammaPoisson { shape, rate } => {
                Self::GammaPoisson { shape: shape + sum, rate: rate + n }
            }
            Self::GammaExponential { shape, rate } => {
                Self::GammaExponential { shape: shape + n, rate: rate + sum }
            }
            Self::NormalNormal { mean, sd, noise_sd } => {
                let count = (noise_sd / sd).powi(2);
                Self::NormalNormal {
                    mean: pull(mean, count),
                    sd: noise_sd / (count + n).sqrt(),
                    noise_sd,
                }
            }
            Self::NormalInverseGamma { mean, count, shape, scale } => Self::NormalInverseGamma {
                mean: pull(mean, count),
                count: count + n,
                shape: shape + n / 2.0,
                scale: scale + misfit(mean, count, data) / 2.0,
            },
        }
    }

    /// Draws the law that the predictions settle on.
    #[inline]
    pub fn limit(self, rng: &mut Stream) -> Model {
        match self {
            Self::GammaPoisson { shape, rate } => {
                Model::Poisson { rate: random::gamma(shape, rng) / rate }
            }
            Self::GammaExponential { shape, rate } => {
                Model::Exponential { rate: random::gamma(shape, rng) / rate }
            }
            Self::NormalNormal { mean, sd, noise_sd } => {
                Model::Normal { mean: mean + sd * random::normal(rng), sd: noise_sd }
            }
            Self::NormalInverseGamma { mean, count, shape, scale } => {
                let sd = (scale / random::gamma(shape, rng)).sqrt();
                Model::Normal { mean: mean + sd / count.sqrt() * random::normal(rng), sd }
            }
        }
    }

    /// Fills each row of `out` with a limit's [`Model::parameters`].
    pub fn draw_limits(self, engine: &mut Engine, out: &mut [f64]) -> Result<()> {
        engine.fill(Purpose::Jump, 30.0, (out, 2), |path, row| {
            row.copy_from_slice(&self.limit(&mut path.rng).parameters());
            Ok(())
        })
    }

    /// The current prediction of each of [`Model::parameters`], and the root of the sum of its
    /// squared updates still to come. The two parameters' updates are uncorrelated.
    pub fn outlook(self) -> Result<[(f64, f64); 2]> {
        Ok(match self {
            Self::GammaPoisson { shape, rate } | Self::GammaExponential { shape, rate } => {
                [(shape / rate, shape.sqrt() / rate), (0.0, 0.0)]
            }
            Self::NormalNormal { mean, sd, noise_sd } => [(mean, sd), (noise_sd * noise_sd, 0.0)],
            Self::NormalInverseGamma { mean, count, shape, scale } => {
                require!(
                    shape > 2.0,
                    "method='gaussian' needs updates of finite variance, so a shape above 2, but it \
                     is {shape}; fit more data, or use method='auto'"
                );
                let variance = scale / (shape - 1.0);
                [(mean, (variance / count).sqrt()), (variance, variance / (shape - 2.0).sqrt())]
            }
        })
    }

    /// Fills `out` with each path's next `steps` observations.
    pub fn simulate(self, engine: &mut Engine, steps: usize, out: &mut [f64]) -> Result<()> {
        engine.record(&self, 50.0 * steps as f64, (out, steps), |value| value)
    }
}

/// The squared distances of normal data, from their mean and of that from a prior `mean`.
fn misfit(mean: f64, count: f64, data: Summary) -> f64 {
    data.squares + count * data.count / (count + data.count) * (data.mean - mean).powi(2)
}

impl Rule for Conjugate {
    type State = Self;
    type Observation = f64;

    fn start(&self, _: usize) -> Self {
        *self
    }

    #[inline]
    fn draw(&self, state: &Self, rng: &mut Stream) -> f64 {
        // The prediction is a mixture, so pick its component afresh at each step.
        state.limit(rng).sample(rng)
    }

    #[inline]
    fn observe(&self, state: &mut Self, value: f64) {
        *state = state.update(Summary { count: 1.0, mean: value, squares: 0.0 });
    }
}
