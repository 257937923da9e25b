//! The numbers that are read from a labelling.
//!
//! A chain's topics have no fixed numbers. Each counts toward the named topic that fits it best.

use super::{Labelling, Topics};
use crate::Result;
use crate::engine::{Engine, Pace, Purpose};
use crate::error::require;
use crate::numerics::{random, vector};
use crate::population::Table;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    /// The concentrations of a document, of the oracle and of each word.
    Parameters,
    /// The tables of all documents together.
    Tables,
    /// The log probability of the words given the labels.
    Fit,
    /// How many topics have at least this many tokens.
    Clusters(u32),
    /// Each named topic's share of the oracle's weight.
    Weights,
    /// Each named topic's probabilities of the words: a draw, or their mean.
    Words,
    MeanWords,
}

impl Labelling {
    /// Those of a document, of the oracle and of each word.
    pub fn concentrations(&self) -> [f64; 3] {
        [self.hierarchy.concentration, self.hierarchy.oracle_concentration, self.word_concentration]
    }

    /// For each topic, the named one whose row of `logs` gives its tokens the highest probability.
    fn matches(&self, logs: &[f64], named: usize) -> Vec<usize> {
        let mut scores = vec![vec![0.0; named]; self.sizes.len()];
        for cell in self.cells() {
            let logs = &logs[cell.word as usize * named..];
            let pairs = scores[usize::from(cell.topic)].iter_mut().zip(logs);
            pairs.for_each(|(score, log)| *score += f64::from(cell.count) * log);
        }
        let best = |scores: &Vec<f64>| (0..named).max_by(|&a, &b| scores[a].total_cmp(&scores[b]));
        scores.iter().filter_map(best).collect()
    }

    /// Fills `out` with the Dirichlet shapes of each named topic's words.
    fn shapes(&self, matches: &[usize], vocabulary: usize, out: &mut [f64]) {
        out.fill(self.word_concentration);
        for cell in self.cells() {
            out[matches[usize::from(cell.topic)] * vocabulary + cell.word as usize] +=
                f64::from(cell.count);
        }
    }
}

impl Topics<'_> {
    /// Advances the chains, and fills each row of `out` with the `readings` side by side.
    ///
    /// Each row of `named` has a named topic's probabilities of the words.
    pub fn run(
        &self,
        engine: &mut Engine,
        states: &mut [Labelling],
        pace: Pace,
        (readings, named): (&[Reading], Table),
        out: &mut [f64],
    ) -> Result<()> {
        let (count, vocabulary) = (named.rows(), self.corpus.vocabulary);
        let width = |reading: &Reading| match reading {
            Reading::Parameters => 3,
            Reading::Tables | Reading::Fit | Reading::Clusters(_) => 1,
            Reading::Weights => count,
            Reading::Words | Reading::MeanWords => count * vocabulary,
        };
        let matched = [Reading::Weights, Reading::Words, Reading::MeanWords];
        let matched = readings.iter().any(|reading| matched.contains(reading));
        require!(!matched || (count > 0 && named.columns() == vocabulary), "no topic is named");
        let cells = 0..if matched { count * vocabulary } else { 0 };
        let logs: Vec<_> =
            cells.map(|cell| named.row(cell % count)[cell / count].max(1e-300).ln()).collect();
        let widths = readings.iter().map(width).sum();
        engine.sweep(self, states, pace, (out, widths), |state, path, mut row| {
            let matches = if matched { state.matches(&logs, count) } else { Vec::new() };
            for reading in readings {
                let out;
                (out, row) = row.split_at_mut(width(reading));
                match *reading {
                    Reading::Parameters => out.copy_from_slice(&state.concentrations()),
                    Reading::Tables => out[0] = state.tables,
                    Reading::Fit => out[0] = self.log_fit(state)(state.word_concentration),
                    Reading::Clusters(fewest) => {
                        out[0] = state.sizes.iter().filter(|&&size| size >= fewest).count() as f64;
                    }
                    Reading::Weights => {
                        let total: f64 = state.weights[..matches.len()].iter().sum();
                        out.fill(0.0);
                        matches
                            .iter()
                            .zip(&state.weights)
                            .for_each(|(&topic, weight)| out[topic] += weight / total);
                    }
                    Reading::Words | Reading::MeanWords => {
                        state.shapes(&matches, vocabulary, out);
                        for topic in out.chunks_mut(vocabulary) {
                            path.watch.check()?;
                            if *reading == Reading::Words {
                                random::dirichlet(topic, &mut path.rng);
                            } else {
                                let total = vector::sum(topic);
                                topic.iter_mut().for_each(|shape| *shape /= total);
                            }
                        }
                    }
                }
            }
            Ok(())
        })
    }
}

/// Fills each path's row of `out` with the words of a new document about known `topics`.
pub fn simulate(
    engine: &mut Engine,
    topics: Table,
    prior: &[f64],
    out: (&mut [f64], usize),
) -> Result<()> {
    require!(topics.rows() == prior.len() && !prior.is_empty(), "each topic needs a weight");
    let mut rows: Vec<_> = (0..topics.rows()).map(|topic| topics.row(topic).to_vec()).collect();
    rows.iter_mut().for_each(|row| vector::accumulate(row));
    engine.fill(Purpose::Walk, 50.0 * (out.1 + prior.len()) as f64, out, |path, words| {
        let mut mix = prior.to_vec();
        random::dirichlet(&mut mix, &mut path.rng);
        vector::accumulate(&mut mix);
        for word in words {
            path.watch.check()?;
            let topic = random::locate(&mix, random::uniform(&mut path.rng));
            *word = random::locate(&rows[topic], random::uniform(&mut path.rng)) as f64;
        }
        Ok(())
    })
}
