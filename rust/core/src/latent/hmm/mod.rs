//! The infinite hidden Markov model: an urn for each state, and an oracle urn that they share.
//!
//! A sweep draws the whole path by forward filtering and backward sampling. One slice variable
//! below the smallest oracle weight in use leaves finitely many states to consider, and a
//! Metropolis step accounts for it, so the law is exact.

mod filter;
mod futures;
mod start;
mod urns;

use self::filter::{Filter, Sequences};
#[cfg(test)]
pub(super) use self::urns::ORACLE_RATE;
pub(super) use self::urns::Urns;
use self::urns::{Counts, Dealer};
use super::components::{Base, Blend};
use super::partition::Partition;
use super::split::{Move, attempts};
use super::{Model, Query, Stored};
use crate::Result;
use crate::engine::{Chain, Path, Stream};
use crate::error::require;
use crate::numerics::random;
use crate::population::Table;

/// The slice is uniform in its square root, up to the smallest weight in use or this if less.
const HIGHEST_SLICE: f64 = 0.02;

pub struct Hmm<'a> {
    data: Table<'a>,
    /// Whether a sequence begins at each row.
    begins: Vec<bool>,
    base: &'a Base,
    given: [Option<f64>; 3],
}

pub struct State {
    pub(super) partition: Partition,
    pub(super) base: Base,
    pub(super) urns: Urns,
    counts: Counts,
    /// The log likelihood that the last filter met.
    fit: f64,
    filter: Filter,
}

impl<'a> Hmm<'a> {
    /// `starts` lists the rows after the first at which a sequence begins. The concentration, the
    /// stickiness and the oracle's concentration are learned if they are not `given`.
    pub fn new(
        data: Table<'a>,
        starts: &[usize],
        base: &'a Base,
        given: [Option<f64>; 3],
    ) -> Result<Self> {
        base.check(data)?;
        require!(starts.iter().all(|&row| row < data.rows()), "a sequence starts past the data");
        let mut begins: Vec<_> = (0..data.rows()).map(|row| row == 0).collect();
        starts.iter().for_each(|&row| begins[row] = true);
        Ok(Self { data, begins, base, given })
    }

    pub(super) fn state(&self, labels: Vec<u32>, base: Base, urns: Urns) -> Result<State> {
        let partition = Partition::new(labels, &base, self.data)?;
        let counts = Counts::new(&partition, &self.begins);
        Ok(State { partition, base, urns, counts, fit: 0.0, filter: Filter::default() })
    }

    /// Follows a change of labels. The weight of a state that fell out of use joins the rest.
    fn recount(&self, state: &mut State) {
        state.urns.keep(&state.partition.recount(&state.base, self.data));
        state.counts = Counts::new(&state.partition, &self.begins);
    }

    fn split_or_merge(&self, state: &mut State, path: &mut Path) -> Result<()> {
        let Some(step) = Move::draw(&state.partition, &mut path.rng) else { return Ok(()) };
        let ([a, b], mut urns) = (step.sides, state.urns.clone());
        if step.splits {
            let (share, left) = random::beta(1.0, 1.0, &mut path.rng);
            urns.weights.push(urns.weights[a] * share);
            urns.weights[a] *= left;
        }
        let mut dealer = Dealer::new(&urns, &state.counts, &self.begins, step.sides);
        if step.settle(&mut state.partition, (&state.base, self.data), &mut dealer, path)? {
            state.urns = if step.splits { urns } else { urns.merged(a, b) };
            self.recount(state);
        }
        Ok(())
    }

    /// Draws the hyperparameters, the parameters and then the path.
    fn resample(&self, state: &mut State, path: &mut Path) -> Result<()> {
        let State { partition, base, urns, counts, filter, fit } = state;
        urns.update(counts, self.given.map(|given| given.is_none()), &mut path.rng);
        let mut laws = base.refresh(&partition.tallies, &mut path.rng);
        if partition.labels.is_empty() {
            return Ok(());
        }
        let ceiling = |weights: &[f64], used: &[u32]| {
            let mut seen = vec![false; weights.len()];
            used.iter().for_each(|&label| seen[label as usize] = true);
            let used = weights.iter().zip(seen).filter(|(_, seen)| *seen);
            used.fold(HIGHEST_SLICE, |least, (&weight, _)| least.min(weight))
        };
        let before = urns.weights.iter().copied().fold(HIGHEST_SLICE, f64::min);
        let slice = before * (-2.0 * random::exponential(&mut path.rng)).exp();
        let wider = urns.down_to(slice, &mut path.rng);
        let empty = base.empty();
        laws.resize_with(wider.weights.len(), || base.draw(&empty, &mut path.rng));
        let handicaps: Vec<_> = laws.iter().map(|law| base.handicap(law)).collect();
        let mut rows = wider.rows(counts, &mut path.rng);
        rows.push(wider.weights.clone());
        let sequences = Sequences { data: self.data, begins: &self.begins };
        *fit = filter.forward(sequences, (&laws, &handicaps), &rows, path.watch)?;
        let labels = filter.backward(&self.begins, &rows, path)?;
        if random::uniform(&mut path.rng).powi(2) * ceiling(&wider.weights, &labels) <= before {
            (partition.labels, *urns) = (labels, wider);
            self.recount(state);
        }
        Ok(())
    }
}

impl Chain for Hmm<'_> {
    type State = State;

    fn cost(&self) -> f64 {
        (self.data.rows() as f64 + 200.0) * (40.0 + 15.0 * self.base.cost())
    }

    fn sweep(&self, state: &mut State, path: &mut Path) -> Result<()> {
        (0..attempts(self.data.rows())).try_for_each(|_| self.split_or_merge(state, path))?;
        self.resample(state, path)
    }
}

impl Model for Hmm<'_> {
    fn start(&self, path: &mut Path) -> Result<State> {
        start::start(self, path)
    }

    fn load(&self, Stored { labels, numbers }: Stored) -> Result<State> {
        let [fit, concentration, stickiness, oracle_concentration, rest, ref more @ ..] =
            numbers[..]
        else {
            return Err(crate::Error::Invalid("a stored state lacks hyperparameters".into()));
        };
        let (base, weights) = self.base.with_learned(more)?;
        let weights = weights.to_vec();
        let urns = Urns { concentration, stickiness, oracle_concentration, weights, rest };
        let state = self.state(labels, base, urns)?;
        require!(
            state.urns.weights.len() == state.partition.clusters(),
            "a state lacks its weight"
        );
        Ok(State { fit, ..state })
    }

    fn store(&self, State { partition, base, urns, fit, .. }: State) -> Stored {
        let numbers = [&[fit][..], &urns.settings(), &[urns.rest], base.learned(), &urns.weights];
        Stored { labels: partition.labels, numbers: numbers.concat() }
    }

    fn read(&self, state: &State, query: Query, path: &mut Path, out: &mut [f64]) -> Result<()> {
        futures::read(self, state, query, path, out)
    }

    fn next(&self, State { partition, base, urns, counts, .. }: &State, rng: &mut Stream) -> Blend {
        let mut laws = base.draw_each(&partition.tallies, rng);
        laws.push(base.fresh());
        let Some(&last) = partition.labels.last() else {
            return Blend { weights: vec![1.0], laws };
        };
        Blend { weights: urns.mean_row(last as usize, counts), laws }
    }
}
