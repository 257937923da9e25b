//! Finds where the chains should start.
//!
//! Gibbs sweeps take thousands of steps to grow a missing topic or to join two copies of one. So
//! the search splits every topic, lets the halves drift apart, and merges those that did not, until
//! the number stops growing. None of this is part of the chains, whose law stays exact.

use super::{Labelling, Topics};
use crate::Result;
use crate::engine::{Chain, Engine, Path};
use crate::numerics::random;
use crate::numerics::special::ln_rising;

const FIRST_TOPICS: usize = 16;
const MOST_SPLITS: usize = 7;
const SWEEPS_AFTER_SPLIT: usize = 30;
const SWEEPS_AFTER_MERGE: usize = 4;
const MOST_MERGES: usize = 6;
/// Each topic is tried with this many of those most like it.
const PARTNERS: usize = 2;

/// The whole search, as one sweep of a chain.
struct Search<'a>(&'a Topics<'a>, u32);

impl Chain for Search<'_> {
    type State = Labelling;

    fn cost(&self) -> f64 {
        (MOST_SPLITS * SWEEPS_AFTER_SPLIT) as f64 * self.0.cost()
    }

    fn parts(&self) -> usize {
        self.0.parts()
    }

    fn sweep(&self, state: &mut Labelling, path: &mut Path) -> Result<()> {
        let Self(model, fewest) = *self;
        let tokens = state.labels.len();
        let first = FIRST_TOPICS.min(1 + tokens.isqrt() / 8);
        state.labels.fill_with(|| (random::uniform(&mut path.rng) * first as f64) as u16);
        state.weights = vec![1.0 / (first + 1) as f64; first + 1];
        model.tidy(state, path)?;
        // Random labels would teach that topics are alike and documents too, and then stay random.
        let settings = model.concentrations().map(Some);
        Topics { settings, ..model.clone() }.sweeps(state, SWEEPS_AFTER_SPLIT, path)?;
        let mut found = 0;
        for splits in 0..=MOST_SPLITS {
            model.sweeps(state, SWEEPS_AFTER_SPLIT, path)?;
            for _ in 0..MOST_MERGES {
                if !model.merge(state, fewest, path)? {
                    break;
                }
                model.sweeps(state, SWEEPS_AFTER_MERGE, path)?;
            }
            let now = state.sizes.iter().filter(|&&size| size >= fewest).count();
            if now <= found || splits == MOST_SPLITS || !model.has_room(3 * state.sizes.len()) {
                break;
            }
            found = now;
            model.split(state, path)?;
        }
        Ok(())
    }
}

impl Topics<'_> {
    /// A state for each chain, from a search of its own, so that chains which agree have found the
    /// same topics independently. Those of `fewest` tokens or more count.
    pub fn search(
        &self,
        engine: &mut Engine,
        chains: usize,
        fewest: u32,
    ) -> Result<Vec<Labelling>> {
        let labels = vec![0; self.corpus.words.len()];
        let mut states = vec![self.labelling(labels, vec![0.5; 2], self.concentrations())?; chains];
        let unread = (&mut vec![0.0; chains][..], 1);
        engine.sweep(&Search(self, fewest), &mut states, (1, 1), unread, |_, _, _| Ok(()))?;
        Ok(states)
    }

    fn concentrations(&self) -> [f64; 3] {
        let usual = [2.0, 2.0, 0.05];
        std::array::from_fn(|index| self.settings[index].unwrap_or(usual[index]))
    }

    fn sweeps(&self, state: &mut Labelling, count: usize, path: &mut Path) -> Result<()> {
        (0..count).try_for_each(|_| self.sweep(state, path))
    }

    /// Gives each topic a twin, which takes its tokens in half of the documents.
    fn split(&self, state: &mut Labelling, path: &mut Path) -> Result<()> {
        let topics = state.sizes.len();
        let mut moves = vec![false; topics];
        for document in self.corpus.documents() {
            path.watch.check()?;
            moves.fill_with(|| random::uniform(&mut path.rng) < 0.5);
            for label in &mut state.labels[document] {
                *label += if moves[usize::from(*label)] { topics as u16 } else { 0 };
            }
        }
        let halves: Vec<_> = state.weights[..topics].iter().map(|weight| weight / 2.0).collect();
        state.weights = [&halves, &halves, &state.weights[topics..]].concat();
        self.tidy(state, path)
    }

    /// Merges disjoint pairs of topics that are likelier as one. Returns whether any was large.
    fn merge(&self, state: &mut Labelling, fewest: u32, path: &mut Path) -> Result<bool> {
        let pairs = self.similar_pairs(state, path)?;
        let mut tokens = vec![Vec::new(); state.sizes.len()];
        for (document, range) in self.corpus.documents().enumerate() {
            path.watch.check()?;
            for token in range {
                tokens[usize::from(state.labels[token])]
                    .push((document as u32, self.corpus.words[token]));
            }
        }
        let mut gains = path.split(pairs, |pair, _| Ok((self.gain(state, pair, &tokens), pair)))?;
        gains.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut heirs: Vec<_> = (0..state.sizes.len() as u16).collect();
        let (mut taken, mut large) = (vec![false; heirs.len()], false);
        for (gain, [a, b]) in gains {
            if gain > 0.0 && !taken[a] && !taken[b] {
                (taken[a], taken[b], heirs[b]) = (true, true, a as u16);
                state.weights[a] += std::mem::take(&mut state.weights[b]);
                large |= state.sizes[a].min(state.sizes[b]) >= fewest;
            }
        }
        state.labels.iter_mut().for_each(|label| *label = heirs[usize::from(*label)]);
        self.tidy(state, path)?;
        Ok(large)
    }

    /// By Bhattacharyya's overlap of their words.
    fn similar_pairs(&self, state: &Labelling, path: &Path) -> Result<Vec<[usize; 2]>> {
        let topics = state.sizes.len();
        let (mut overlaps, mut roots) = (vec![0.0_f32; topics * topics], Vec::new());
        for word in state.cells.iter().flat_map(|run| run.chunk_by(|a, b| a.word == b.word)) {
            path.watch.check()?;
            roots.clear();
            for (topic, count) in word.iter().map(|cell| (usize::from(cell.topic), cell.count)) {
                roots.push((topic, (count as f32 / state.sizes[topic] as f32).sqrt()));
            }
            for &(a, first) in &roots {
                roots.iter().for_each(|&(b, second)| overlaps[a * topics + b] += first * second);
            }
        }
        let mut pairs = Vec::new();
        for (a, row) in overlaps.chunks(topics).enumerate() {
            let mut others: Vec<_> = (0..topics).filter(|&b| b != a).collect();
            others.sort_by(|&b, &c| row[c].total_cmp(&row[b]));
            pairs.extend(others.into_iter().take(PARTNERS).map(|b| [a.min(b), a.max(b)]));
        }
        pairs.sort_unstable();
        pairs.dedup();
        Ok(pairs)
    }

    /// The log of how much likelier two topics are as one.
    ///
    /// Apart, they stand for all the ways to share their tokens. The log of that number is
    /// estimated by how surprising each token's label is, given all the others.
    fn gain(&self, state: &Labelling, pair: [usize; 2], tokens: &[Vec<(u32, u32)>]) -> f64 {
        let joined = |[a, b]: [f64; 2], both: f64, [m, n]: [f64; 2]| {
            ln_rising(both, m + n) - ln_rising(a, m) - ln_rising(b, n)
        };
        let (each, vocabulary) = (state.word_concentration, self.corpus.vocabulary);
        let rows = pair.map(|topic| {
            let mut counts = vec![0_u32; vocabulary];
            tokens[topic].iter().for_each(|&(_, word)| counts[word as usize] += 1);
            counts
        });
        let (all, sizes) =
            (each * vocabulary as f64, pair.map(|topic| f64::from(state.sizes[topic])));
        let shared = rows[0].iter().zip(&rows[1]).filter(|(m, n)| **m > 0 && **n > 0);
        let words = shared.map(|(&m, &n)| joined([each; 2], each, [m, n].map(f64::from)));
        let mut gain = words.sum::<f64>() - joined([all; 2], all, sizes);
        let prior = pair.map(|topic| state.hierarchy.concentration * state.weights[topic]);
        let mut left = pair.map(|topic| &tokens[topic][..]);
        while let Some(document) =
            left.iter().filter_map(|list| list.first()).map(|token| token.0).min()
        {
            let here = left
                .map(|list| &list[..list.iter().take_while(|token| token.0 == document).count()]);
            let counts = here.map(|list| list.len() as f64);
            gain += joined(prior, prior[0] + prior[1], counts);
            for (own, other) in [(0, 1), (1, 0)] {
                let weight = |side: usize, word: u32, less: f64| {
                    (counts[side] - less + prior[side])
                        * (f64::from(rows[side][word as usize]) - less + each)
                        / (sizes[side] - less + all)
                };
                let surprise = |&(_, word): &(u32, u32)| {
                    (weight(other, word, 0.0) / weight(own, word, 1.0)).ln_1p()
                };
                gain -= here[own].iter().map(surprise).sum::<f64>();
                left[own] = &left[own][here[own].len()..];
            }
        }
        gain
    }
}
