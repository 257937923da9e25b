//! The next observations of a conjugate rule, as a population.

use super::{Conjugate, Summary};
use crate::Result;
use crate::engine::{Path, Purpose, Sampler, walk};
use crate::error::require;
use crate::population::{Fresh, Population, Smooth, Target};

/// The most observations that one path lists.
const MOST_LISTED: u64 = 10_000_000;

/// How much of a future's observations its targets need.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    Mean,
    Variance,
    Values,
}

impl Detail {
    pub fn for_targets(targets: &[Target]) -> Self {
        let needs = targets.iter().map(|target| match target {
            Target::Smooth(Smooth::Mean(_)) => Self::Mean,
            Target::Smooth(Smooth::Variance(_)) => Self::Variance,
            _ => Self::Values,
        });
        needs.max().unwrap_or(Self::Values)
    }
}

/// A jump draws the limit, the sufficient statistics, and only if need be the values given those.
/// So a mean takes constant time, and still belongs to the same future as a quantile.
pub struct Futures {
    rule: Conjugate,
    steps: u64,
    literal: bool,
    listed: bool,
}

impl Futures {
    /// Futures of `steps` observations, taken one by one if `literal`.
    pub fn new(rule: Conjugate, steps: u64, literal: bool, detail: Detail) -> Result<Self> {
        let normal =
            matches!(rule, Conjugate::NormalNormal { .. } | Conjugate::NormalInverseGamma { .. });
        let listed = detail > if literal || normal { Detail::Variance } else { Detail::Mean };
        require!(
            !listed || steps <= MOST_LISTED,
            "these targets need every future observation, so horizon must be at most \
             {MOST_LISTED}, got {steps}; use horizon=None for the limit"
        );
        Ok(Self { rule, steps, literal, listed })
    }
}

impl Sampler for Futures {
    type Draw = Population<'static>;

    fn purpose(&self) -> Purpose {
        if self.literal { Purpose::Walk } else { Purpose::Jump }
    }

    fn cost(&self) -> f64 {
        200.0 + if self.literal || self.listed { 50.0 * self.steps as f64 } else { 0.0 }
    }

    fn draw(&self, path: &mut Path) -> Result<Population<'static>> {
        if self.steps == 0 {
            return Ok(Population::default());
        }
        let (mut summary, mut values) = (Summary::default(), Vec::new());
        if self.literal {
            let visit =
                |value| if self.listed { values.push(value) } else { summary.add(value, 1.0) };
            walk(&self.rule, path, self.steps, visit)?;
        } else {
            let model = self.rule.limit(&mut path.rng);
            summary = model.summary(self.steps as f64, &mut path.rng);
            if self.listed {
                values = model.sample_given(summary, &mut path.rng)?;
            }
        }
        let fresh = if self.listed {
            Fresh::atoms(values, vec![1.0; self.steps as usize])
        } else {
            // Two atoms with the observations' number, mean and variance.
            let Summary { count, mean, squares } = summary;
            let sd = (squares / count).sqrt();
            Fresh::atoms(vec![mean - sd, mean + sd], vec![count / 2.0; 2])
        };
        Ok(fresh.into())
    }
}
