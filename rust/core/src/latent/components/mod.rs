//! Conjugate components: normal in any dimension, Poisson and categorical.

mod blend;
mod law;
mod normal;
mod tile;

pub use blend::Blend;
pub use law::Law;
pub use normal::{Bell, Wishart};
pub use tile::{Lane, TILE, Tile};

use super::triangle::{add_scaled, offset};
use crate::Result;
use crate::engine::Stream;
use crate::error::require;
use crate::numerics::random;
use crate::numerics::special::ln_rising;
use crate::population::Table;

/// The prior of a component's parameters.
#[derive(Clone, Debug)]
pub enum Base {
    Normal(Wishart),
    /// Rates are exponential with this mean.
    Poisson {
        mean: f64,
    },
    /// Each of the `symbols` starts with this weight.
    Categorical {
        symbols: usize,
        weight: f64,
    },
}

/// Sufficient statistics, which add up. The first is the number of observations.
#[derive(Clone, Debug)]
pub struct Tally(Vec<f64>);

impl Tally {
    pub fn count(&self) -> f64 {
        self.0[0]
    }

    /// How many statistics there are, which is about the number of a component's parameters.
    pub fn size(&self) -> usize {
        self.0.len()
    }

    pub fn joined(&self, other: &Self) -> Self {
        let mut sums = self.0.clone();
        add_scaled(&mut sums, 1.0, &other.0);
        Self(sums)
    }
}

impl Base {
    /// Sparser as the symbols grow in number, since a state then uses only some of them.
    pub fn categorical(symbols: usize) -> Self {
        Self::Categorical { symbols, weight: (2.0 / (symbols as f64).sqrt()).min(1.0) }
    }

    pub fn columns(&self) -> usize {
        match self {
            Self::Normal(prior) => prior.columns(),
            _ => 1,
        }
    }

    /// Fails unless these components can produce the `data`.
    pub fn check(&self, data: Table) -> Result<()> {
        require!(data.columns() == self.columns(), "the data need {} columns", self.columns());
        let end = match *self {
            Self::Normal(_) => return Ok(()),
            Self::Poisson { .. } => f64::INFINITY,
            Self::Categorical { symbols, .. } => symbols as f64,
        };
        require!(data.column(0).all(|x| (0.0..end).contains(&x)), "the data must be in [0, {end})");
        Ok(())
    }

    /// Rough nanoseconds to weigh one observation under one component.
    pub fn cost(&self) -> f64 {
        1.0 + 0.1 * offset(self.columns()) as f64
    }

    pub fn empty(&self) -> Tally {
        let sums = match self {
            Self::Normal(prior) => prior.columns() + offset(prior.columns()),
            Self::Poisson { .. } => 1,
            Self::Categorical { symbols, .. } => *symbols,
        };
        Tally(vec![0.0; 1 + sums])
    }

    #[inline(always)]
    pub fn add(&self, Tally(sums): &mut Tally, x: &[f64]) {
        sums[0] += 1.0;
        match self {
            Self::Normal(_) => normal::add(&mut sums[1..], x),
            Self::Poisson { .. } => sums[1] += x[0],
            Self::Categorical { .. } => sums[1 + x[0] as usize] += 1.0,
        }
    }

    /// The log probability of the observations, less terms that no partition of them changes.
    pub fn log_evidence(&self, tally: &Tally) -> f64 {
        let (count, sums) = (tally.count(), &tally.0[1..]);
        match *self {
            Self::Normal(ref prior) => prior.log_evidence(count, sums),
            Self::Poisson { mean } => {
                ln_rising(1.0, sums[0]) - (1.0 + sums[0]) * (count + mean.recip()).ln() - mean.ln()
            }
            Self::Categorical { symbols, weight } => {
                let each: f64 = sums.iter().map(|&times| ln_rising(weight, times)).sum();
                each - ln_rising(weight * symbols as f64, count)
            }
        }
    }

    /// How much better two components explain two sets of observations than one does.
    pub fn log_gain(&self, a: &Tally, b: &Tally) -> f64 {
        self.log_evidence(a) + self.log_evidence(b) - self.log_evidence(&a.joined(b))
    }

    /// A component from its posterior.
    pub fn draw(&self, tally: &Tally, rng: &mut Stream) -> Law {
        let (count, sums) = (tally.count(), &tally.0[1..]);
        match *self {
            Self::Normal(ref prior) => Law::Normal(prior.draw(count, sums, rng)),
            Self::Poisson { mean } => {
                Law::Poisson(random::gamma(1.0 + sums[0], rng) / (count + mean.recip()))
            }
            Self::Categorical { weight, .. } => {
                let mut shares: Vec<_> = sums.iter().map(|times| times + weight).collect();
                random::dirichlet(&mut shares, rng);
                Law::categorical(shares)
            }
        }
    }

    /// A component that is close to the prediction, for proposals.
    pub fn typical(&self, tally: &Tally) -> Law {
        let (count, sums) = (tally.count(), &tally.0[1..]);
        match *self {
            Self::Normal(ref prior) => Law::Normal(prior.typical(count, sums)),
            Self::Poisson { mean } => Law::Poisson((1.0 + sums[0]) / (count + mean.recip())),
            Self::Categorical { symbols, weight } => {
                let total = count + weight * symbols as f64;
                Law::categorical(sums.iter().map(|times| (times + weight) / total).collect())
            }
        }
    }

    /// The law of the first observation of a new component.
    pub fn fresh(&self) -> Law {
        match *self {
            Self::Normal(ref prior) => Law::Student(prior.fresh()),
            Self::Poisson { mean } => Law::Geometric(mean),
            Self::Categorical { .. } => self.typical(&self.empty()),
        }
    }

    /// What the data's rounding adds to each observation's log likelihood under `law`.
    pub fn handicap(&self, law: &Law) -> f64 {
        match (self, law) {
            (Self::Normal(prior), Law::Normal(bell)) => prior.handicap(bell),
            (Self::Normal(prior), _) => prior.fresh_handicap(),
            _ => 0.0,
        }
    }

    /// Draws a component for each tally, and then the hyperparameters given those.
    pub fn refresh(&mut self, tallies: &[Tally], rng: &mut Stream) -> Vec<Law> {
        let laws = self.draw_each(tallies, rng);
        if let Self::Normal(prior) = self {
            prior.update(laws.iter().filter_map(Law::bell), rng);
        }
        laws
    }

    pub fn draw_each(&self, tallies: &[Tally], rng: &mut Stream) -> Vec<Law> {
        tallies.iter().map(|tally| self.draw(tally, rng)).collect()
    }

    /// The hyperparameters that are learned.
    pub fn learned(&self) -> &[f64] {
        match self {
            Self::Normal(prior) => &prior.learned,
            _ => &[],
        }
    }

    /// This base with the hyperparameters at the front of `numbers`, and the rest of those.
    pub fn with_learned<'a>(&self, numbers: &'a [f64]) -> Result<(Self, &'a [f64])> {
        require!(numbers.len() >= self.learned().len(), "a stored state lacks hyperparameters");
        let (own, rest) = numbers.split_at(self.learned().len());
        let mut base = self.clone();
        if let Self::Normal(prior) = &mut base {
            prior.learned.copy_from_slice(own);
        }
        Ok((base, rest))
    }
}
