//! The linear-Gaussian model on the Indian buffet: a row is the sum of its features, plus noise.
//!
//! The features' values are integrated out. Rows are drawn in turn by rank-one updates, and
//! Metropolis moves on whole columns leave the modes that trap those.

mod design;
mod readings;
mod rows;
mod start;

use rand::RngExt;
use rand::seq::index;

pub(super) use self::design::Design;
use super::triangle::dot;
use super::{Model, Query, Stored};
use crate::Result;
use crate::engine::{Chain, Path, Stream};
use crate::error::require;
use crate::numerics::random;
use crate::numerics::special::ln_gamma;
use crate::population::Table;
use crate::species::slice_step;

/// The shape and scale of the inverse gamma prior of the variance of a feature's values.
const SPREAD_PRIOR: (f64, f64) = (2.0, 0.5);
/// The noise variance is exponential a priori, above this floor.
const LEAST_NOISE: f64 = 1e-8;

/// For data whose mean square is about one.
pub struct Features<'a> {
    data: Table<'a>,
    /// If it is not given it is learned, and exponential a priori.
    concentration: Option<f64>,
    /// The prior is conditioned on there being no more features than this.
    most: usize,
    squares: f64,
    /// 1, 1/2, 1/3 and so on: the rate at which each row brings new features.
    novelty: Vec<f64>,
}

#[derive(Clone)]
pub struct State {
    pub(super) design: Design,
    pub(super) concentration: f64,
    /// The variances of the noise and of a feature's values.
    pub(super) noise: f64,
    pub(super) spread: f64,
}

impl State {
    fn ridge(&self) -> f64 {
        self.noise / self.spread
    }

    /// The part of the log likelihood that depends on the `design`.
    fn log_evidence(&self, design: &Design) -> f64 {
        design.log_evidence(self.ridge(), self.noise)
    }

    /// A draw of the features' values, a row for each.
    pub(super) fn values(&self, rng: &mut Stream) -> Vec<f64> {
        self.design.values(self.ridge(), || self.noise.sqrt() * random::normal(rng))
    }
}

impl<'a> Features<'a> {
    pub fn new(data: Table<'a>, concentration: Option<f64>, most: usize) -> Self {
        let values = data.slice(0, data.rows());
        let novelty = (1..=data.rows()).map(|row| (row as f64).recip()).collect();
        Self { data, concentration, most, squares: dot(values, values), novelty }
    }

    /// The log prior of a feature that `count` rows have, less constants.
    fn log_prior(&self, count: f64) -> f64 {
        let rows = self.data.rows() as f64;
        ln_gamma(count) + ln_gamma(rows - count + 1.0) - ln_gamma(rows + 1.0)
    }

    /// The log probability of the data and the design together, less constants.
    fn fit(&self, state: &State) -> f64 {
        let cells = (self.data.rows() * self.data.columns()) as f64;
        let prior: f64 = state.design.counts().map(|count| self.log_prior(count)).sum();
        prior + state.log_evidence(&state.design)
            - 0.5 * (cells * state.noise.ln() + self.squares / state.noise)
    }

    /// Adds a feature from the prior or deletes one, which rids the design of idle features.
    fn birth_or_death(&self, state: &State, rng: &mut Stream) -> Option<(Design, f64)> {
        let (rows, count) = (self.data.rows(), state.design.len());
        let harmonic: f64 = self.novelty.iter().sum();
        let expected = state.concentration * harmonic;
        let mut design = state.design.clone();
        if rng.random() {
            if count >= self.most {
                return None;
            }
            let mut column = vec![false; rows];
            let size = 1 + random::pick(&self.novelty, random::uniform(rng) * harmonic);
            index::sample(rng, rows, size).iter().for_each(|row| column[row] = true);
            design.push(column, self.data);
            return Some((design, (expected / (count + 1) as f64).ln()));
        }
        design.remove((count > 0).then(|| rng.random_range(0..count))?);
        Some((design, (count as f64 / expected).ln()))
    }

    /// Flips one feature in the rows that have another, or in all. That undoes a sum of two true
    /// features, or a feature that marks where a true one is absent.
    fn recombine(&self, state: &State, rng: &mut Stream) -> Option<(Design, f64)> {
        let [a, b] = [(); 2].map(|()| rng.random_range(0..state.design.len()));
        let pairs = state.design.columns[a].iter().zip(&state.design.columns[b]);
        let column: Vec<_> = pairs.map(|(&own, &other)| own ^ (other | (a == b))).collect();
        let count = column.iter().filter(|&&has| has).count() as f64;
        (count > 0.0).then(|| {
            let mut design = state.design.clone();
            design.remove(a);
            design.push(column, self.data);
            (design, self.log_prior(count) - self.log_prior(state.design.count(a)))
        })
    }

    fn move_columns(&self, state: &mut State, births: usize, path: &mut Path) -> Result<()> {
        type Proposer<'a> = fn(&Features<'a>, &State, &mut Stream) -> Option<(Design, f64)>;
        let mut evidence = state.log_evidence(&state.design);
        let mut attempt = |state: &mut State, propose: Proposer<'a>| {
            if let Some((design, log_ratio)) = propose(self, state, &mut path.rng) {
                let proposed = state.log_evidence(&design);
                if proposed + log_ratio + random::exponential(&mut path.rng) > evidence {
                    (state.design, evidence) = (design, proposed);
                }
            }
            path.watch.check()
        };
        (0..births).try_for_each(|_| attempt(state, Self::birth_or_death))?;
        (0..state.design.len().min(12)).try_for_each(|_| attempt(state, Self::recombine))
    }

    fn update_hyperparameters(&self, state: &mut State, rng: &mut Stream) {
        let values = state.values(rng);
        let misfit = (self.squares - state.design.explained(&values)).max(0.0);
        let cells = (self.data.rows() * self.data.columns()) as f64;
        let density = |log: f64| match log.exp() {
            noise if noise < LEAST_NOISE => f64::NEG_INFINITY,
            noise => log - noise - 0.5 * (cells * log + misfit / noise),
        };
        state.noise = slice_step(state.noise.ln(), 1.0, density, rng).exp();
        let shape = SPREAD_PRIOR.0 + values.len() as f64 / 2.0;
        state.spread = (SPREAD_PRIOR.1 + dot(&values, &values) / 2.0) / random::gamma(shape, rng);
        if self.concentration.is_none() {
            let rate = 1.0 + self.novelty.iter().sum::<f64>();
            state.concentration = random::gamma(1.0 + state.design.len() as f64, rng) / rate;
        }
    }
}

impl Chain for Features<'_> {
    type State = State;

    fn cost(&self) -> f64 {
        (self.data.rows() as f64 + 20.0) * (500.0 + 20.0 * self.data.columns() as f64)
    }

    fn sweep(&self, state: &mut State, path: &mut Path) -> Result<()> {
        if self.data.rows() > 0 {
            rows::scan(self, state, path)?;
            self.move_columns(state, 4, path)?;
        }
        self.update_hyperparameters(state, &mut path.rng);
        Ok(())
    }
}

impl Model for Features<'_> {
    fn start(&self, path: &mut Path) -> Result<State> {
        start::start(self, path)
    }

    fn trapped(&self) -> f64 {
        20.0
    }

    fn load(&self, Stored { labels, numbers }: Stored) -> Result<State> {
        let rows = self.data.rows().max(1);
        require!(numbers.len() == 4 && labels.len() % rows == 0, "a stored state has a wrong size");
        let mut design = Design::new(self.data.columns());
        for column in labels.chunks(rows) {
            design.push(column.iter().map(|&has| has > 0).collect(), self.data);
        }
        Ok(State { design, concentration: numbers[1], noise: numbers[2], spread: numbers[3] })
    }

    fn store(&self, state: State) -> Stored {
        let numbers = vec![self.fit(&state), state.concentration, state.noise, state.spread];
        Stored {
            labels: state.design.columns.into_iter().flatten().map(u32::from).collect(),
            numbers,
        }
    }

    fn read(&self, state: &State, query: Query, path: &mut Path, out: &mut [f64]) -> Result<()> {
        readings::read(self, state, query, path, out)
    }
}
