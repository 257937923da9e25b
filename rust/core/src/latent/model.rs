//! What the three models share: states as plain numbers, and the questions put to a chain.

use std::sync::Mutex;

use rand::{Rng, SeedableRng};

use super::components::Blend;
use crate::engine::{Chain, Engine, Pace, Path, Purpose, Stream};
use crate::error::require;
use crate::{Error, Result};

/// One chain's state. Its first number is the fit that [`Ask::Fit`] reads.
#[derive(Clone, Debug)]
pub struct Stored {
    pub labels: Vec<u32>,
    pub numbers: Vec<f64>,
}

/// What a [`Query`] reads. "Matched" readings take reference labels, and are numbered like them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ask {
    /// A log likelihood, by which to judge whether chains agree.
    Fit,
    Hyperparameters,
    /// The number of clusters that hold at least so many observations.
    Clusters,
    /// Each observation's cluster, or its matched features.
    Labels,
    /// Whether each two of the given observations share a cluster.
    Pairs,
    /// The matched clusters' parameters.
    Parameters,
    /// The matched transition matrix.
    Transitions,
    /// Each observation's matched state.
    Path,
    /// Whether the state differs from the one before.
    Changes,
    /// Each observation's mean, given its latent variables.
    Signal,
    /// At each of the given rows, or of them as a new sequence.
    LogDensity,
    /// Of the given rows, as the continuation of the last sequence.
    LogDensityOnward,
    Cdf,
    Quantile,
    /// Each column's mean, and then each column's variance.
    Moments,
    /// As many paths of the given number of steps as fit.
    Future,
    /// The hidden states behind the same paths.
    FutureStates,
    /// The chance of each matched cluster or feature, for the rows that follow the reference.
    Transform,
}

impl Ask {
    pub(super) fn refuse(self) -> Result<()> {
        Err(Error::Invalid(format!("this model has no reading {self:?}")))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Query<'a> {
    pub ask: Ask,
    /// How many numbers it reads.
    pub width: usize,
    pub values: &'a [f64],
}

/// A sampler that holds its data. With no data it samples the prior.
pub trait Model: Chain {
    /// A state near the posterior, found by any means.
    fn start(&self, path: &mut Path) -> Result<Self::State>;

    /// A start whose fit is this far below the best one's is trapped, and is replaced by it.
    fn trapped(&self) -> f64 {
        f64::INFINITY
    }

    fn load(&self, stored: Stored) -> Result<Self::State>;

    fn store(&self, state: Self::State) -> Stored;

    /// Overwrites `out`. The queries of one reading each begin with the same stream, and so see
    /// one draw of the parameters whatever else is asked.
    fn read(
        &self,
        state: &Self::State,
        query: Query,
        path: &mut Path,
        out: &mut [f64],
    ) -> Result<()>;

    /// A draw whose mean is the law of the next observation.
    fn next(&self, _state: &Self::State, _rng: &mut Stream) -> Blend {
        Blend::default()
    }
}

/// Roughly how many sweeps' time a start takes.
const START_SWEEPS: f64 = 100.0;

pub fn start<M: Model>(model: &M, engine: &mut Engine, count: usize) -> Result<Vec<Stored>> {
    let cost = START_SWEEPS * model.cost();
    let mut states =
        engine.map(Purpose::Sweep, cost, count, |path| Ok(model.store(model.start(path)?)))?;
    if let Some(best) = states.iter().max_by(|a, b| a.numbers[0].total_cmp(&b.numbers[0])).cloned()
    {
        let trapped = |state: &&mut Stored| best.numbers[0] - state.numbers[0] > model.trapped();
        states.iter_mut().filter(trapped).for_each(|state| *state = best.clone());
    }
    Ok(states)
}

/// Fills `out` with the readings of the `queries`, side by side, and returns the last states.
pub fn advance<M: Model>(
    model: &M,
    engine: &mut Engine,
    states: Vec<Stored>,
    pace: Pace,
    (out, queries): (&mut [f64], &[Query]),
) -> Result<Vec<Stored>> {
    let width = queries.iter().map(|query| query.width).sum();
    let mut states = loaded(model, engine, states)?;
    engine.sweep(model, &mut states, pace, (out, width), |state, path, mut row| {
        let seed = path.rng.next_u64();
        queries.iter().try_for_each(|&query| {
            let own = row.split_off_mut(..query.width).expect("the widths add up");
            let rng = Stream::seed_from_u64(seed);
            model.read(state, query, &mut Path { slot: path.slot, rng, watch: path.watch }, own)
        })
    })?;
    Ok(states.into_iter().map(|state| model.store(state)).collect())
}

/// The law of the next observation, as the mean of `draws` readings.
pub fn predict<M: Model>(
    model: &M,
    engine: &mut Engine,
    states: Vec<Stored>,
    (thin, draws): (usize, usize),
) -> Result<Blend> {
    require!(draws > 0, "a prediction needs at least one draw");
    let mut states = loaded(model, engine, states)?;
    let blends: Vec<Mutex<Blend>> = states.iter().map(|_| Mutex::default()).collect();
    engine.sweep(model, &mut states, (thin, 1), (&mut vec![0.0; draws], 1), |state, path, _| {
        let next = model.next(state, &mut path.rng);
        blends[path.slot].lock().expect("a chain has its own lock").absorb(next, 1.0);
        Ok(())
    })?;
    let mut mean = Blend::default();
    for blend in blends {
        mean.absorb(blend.into_inner().expect("no chain panicked"), 1.0 / draws as f64);
    }
    Ok(mean)
}

fn loaded<M: Model>(model: &M, engine: &mut Engine, states: Vec<Stored>) -> Result<Vec<M::State>> {
    let cost = model.cost() / 10.0;
    engine.map(Purpose::Jump, cost, states.len(), |path| model.load(states[path.slot].clone()))
}
