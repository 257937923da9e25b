//! The parametric laws that conjugate rules settle on.

use super::Summary;
use crate::Result;
use crate::engine::Stream;
use crate::error::require;
use crate::numerics::random;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Model {
    Poisson { rate: f64 },
    Exponential { rate: f64 },
    Normal { mean: f64, sd: f64 },
}

impl Model {
    /// The rate and zero, or the mean and the variance.
    pub fn parameters(self) -> [f64; 2] {
        match self {
            Self::Poisson { rate } | Self::Exponential { rate } => [rate, 0.0],
            Self::Normal { mean, sd } => [mean, sd * sd],
        }
    }

    #[inline]
    pub fn sample(self, rng: &mut Stream) -> f64 {
        match self {
            Self::Poisson { rate } => random::poisson(rate, rng),
            Self::Exponential { rate } => random::exponential(rng) / rate,
            Self::Normal { mean, sd } => mean + sd * random::normal(rng),
        }
    }

    /// The sufficient statistics of `count` observations. Only the normal's include `squares`.
    pub(super) fn summary(self, count: f64, rng: &mut Stream) -> Summary {
        let (mean, squares) = match self {
            Self::Poisson { rate } => (random::poisson(rate * count, rng) / count, 0.0),
            Self::Exponential { rate } => (random::gamma(count, rng) / count / rate, 0.0),
            Self::Normal { mean, sd } => (
                mean + sd / count.sqrt() * random::normal(rng),
                2.0 * sd * sd * random::gamma((count - 1.0) / 2.0, rng),
            ),
        };
        Summary { count, mean, squares }
    }

    /// Observations, given their sufficient statistics.
    pub(super) fn sample_given(self, summary: Summary, rng: &mut Stream) -> Result<Vec<f64>> {
        let (count, total) = (summary.count as usize, summary.count * summary.mean);
        let mut values = vec![1.0; count];
        match self {
            Self::Poisson { .. } => {
                require!(
                    total < 1e15,
                    "a future holds {total:e} events, and the limit is 1e15; use a shorter horizon"
                );
                random::multinomial(total.round(), &mut values, rng);
            }
            Self::Exponential { .. } => {
                values.fill_with(|| random::exponential(rng));
                let scale = total / values.iter().sum::<f64>();
                values.iter_mut().for_each(|value| *value *= scale);
            }
            Self::Normal { .. } => {
                values.fill_with(|| random::normal(rng));
                let mean = values.iter().sum::<f64>() / summary.count;
                let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
                let scale = if count > 1 { (summary.squares / squares).sqrt() } else { 0.0 };
                values.iter_mut().for_each(|value| *value = summary.mean + scale * (*value - mean));
            }
        }
        Ok(values)
    }
}
