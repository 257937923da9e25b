//! A first state: too many states, which settle and are then merged while that costs little.
//!
//! Two copies of one state fit as well as one, so the sampler's own merges would take long.

use rand::RngExt;

use super::filter::{Filter, Sequences};
use super::{Hmm, State, Urns};
use crate::Result;
use crate::engine::{Chain, Path};
use crate::latent::partition::scattered;

const MOST_SEEDS: usize = 20;
const STRETCH: usize = 16;
const MOST_REFUSALS: usize = 4;

/// The better of two attempts: one groups like values, and the other stretches of time.
pub fn start(hmm: &Hmm, path: &mut Path) -> Result<State> {
    let seeds = MOST_SEEDS.min(1 + hmm.data.rows() / 20);
    let by_value = settled(hmm, scattered(hmm.data, seeds, path)?, path)?;
    let mut labels = vec![0; hmm.data.rows()];
    for stretch in labels.chunks_mut(STRETCH) {
        stretch.fill(path.rng.random_range(0..seeds as u32));
    }
    let by_time = settled(hmm, labels, path)?;
    Ok(if by_time.1 > by_value.1 { by_time.0 } else { by_value.0 })
}

/// A state reached from `labels`, and its [`merit`].
fn settled(hmm: &Hmm, labels: Vec<u32>, path: &mut Path) -> Result<(State, f64)> {
    let [concentration, stickiness, oracle_concentration] = hmm.given.map(|x| x.unwrap_or(1.0));
    let urns = Urns { concentration, stickiness, oracle_concentration, weights: vec![], rest: 1.0 };
    let mut state = hmm.state(labels, hmm.base.clone(), urns)?;
    let states = state.partition.clusters();
    if states == 0 {
        return Ok((state, 0.0));
    }
    state.urns.weights = vec![1.0 / states as f64; states];
    (0..10).try_for_each(|_| hmm.resample(&mut state, path))?;
    (0..10).try_for_each(|_| hmm.sweep(&mut state, path))?;
    prune(hmm, &mut state, path)?;
    (0..10).try_for_each(|_| hmm.sweep(&mut state, path))?;
    let merit = prune(hmm, &mut state, path)?;
    Ok((State { filter: Filter::default(), ..state }, merit))
}

/// Merges the states whose emissions are most alike, as long as the [`merit`] rises.
fn prune(hmm: &Hmm, state: &mut State, path: &mut Path) -> Result<f64> {
    let mut filter = std::mem::take(&mut state.filter);
    let (mut best, mut refusals) = (merit(hmm, state, &mut filter, path)?, 0);
    while refusals < MOST_REFUSALS {
        let tallies = &state.partition.tallies;
        let distance = |a: usize, b: usize| {
            let gain = state.base.log_gain(&tallies[a], &tallies[b]);
            (gain * (tallies[a].count().recip() + tallies[b].count().recip()), a, b)
        };
        let mut pairs: Vec<_> =
            (0..tallies.len()).flat_map(|b| (0..b).map(move |a| distance(a, b))).collect();
        pairs.sort_by(|x, y| x.0.total_cmp(&y.0));
        let Some(&(_, kept, other)) = pairs.get(refusals) else { break };
        let renamed = |&label: &u32| if label == other as u32 { kept as u32 } else { label };
        let mut merged = State {
            partition: state.partition.clone(),
            base: state.base.clone(),
            urns: state.urns.clone().merged(kept, other),
            counts: state.counts.clone(),
            fit: state.fit,
            filter: Filter::default(),
        };
        merged.partition.labels.iter_mut().for_each(|label| *label = renamed(label));
        hmm.recount(&mut merged);
        match merit(hmm, &merged, &mut filter, path)? {
            merit if merit > best => (*state, best) = (merged, merit),
            _ => refusals += 1,
        }
    }
    state.filter = filter;
    Ok(best)
}

/// The log likelihood at typical parameters, less about half of Schwarz's penalty.
fn merit(hmm: &Hmm, state: &State, filter: &mut Filter, path: &Path) -> Result<f64> {
    let State { partition, base, urns, counts, .. } = state;
    let laws: Vec<_> = partition.tallies.iter().map(|tally| base.typical(tally)).collect();
    let handicaps: Vec<_> = laws.iter().map(|law| base.handicap(law)).collect();
    let mut rows: Vec<_> = (0..laws.len()).map(|from| urns.mean_row(from, counts)).collect();
    rows.push(urns.weights.clone());
    let sequences = Sequences { data: hmm.data, begins: &hmm.begins };
    let parameters = laws.len() * (laws.len() / 2 + base.empty().size());
    let penalty = 0.25 * parameters as f64 * (hmm.data.rows() as f64).ln();
    Ok(filter.forward(sequences, (&laws, &handicaps), &rows, path.watch)? - penalty)
}
