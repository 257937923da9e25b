//! The edge-reinforced random walk of Diaconis and Rolles, and exact draws of its limit.
//!
//! The walk is a vertex-reinforced jump process with independent gamma conductances (Sabot and
//! Tarrès), and that process's field comes from Gaussian elimination with inverse Gaussian pivots
//! (Sabot, Tarrès and Zeng). Loops are urns of their own, independent of the rest.

use rustc_hash::FxHashMap;

use super::matrix::{Balls, normalise};
use super::{Band, Matrix, Sparse, dirichlet_rows, gammas};
use crate::Result;
use crate::engine::{Path, Rule, Stream};
use crate::error::require;
use crate::numerics::random;

const MOST_BAND_NUMBERS: f64 = (1 << 27) as f64;

/// An edge between two different states.
#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub ends: [usize; 2],
    /// Its two entries in the rows of weights.
    entries: [usize; 2],
    pub weight: f64,
}

pub struct Edges {
    /// The weights now: the starting ones, plus one for each crossing and two for each loop.
    weights: Balls,
    counts: Sparse,
    pub(super) edges: Vec<Edge>,
    /// For each state in turn, the Beta shapes of staying and of leaving.
    pub(super) holds: Vec<f64>,
    /// A state in each component of the graph.
    pub(super) roots: Vec<usize>,
    /// Whether one walk in each component could have made the counts, ending at its root.
    pub(super) walked: bool,
    pub(super) places: Vec<usize>,
    pub(super) reach: usize,
}

impl Edges {
    /// `weights` are a graph's symmetric starting weights. Each of its components has a walk, with
    /// one of the `starts` and, if the counts could be that walk's, one of the `ends`. `places`
    /// orders the states so that neighbours are close.
    pub fn new(
        mut weights: Sparse,
        counts: Sparse,
        (starts, ends): (Vec<usize>, Option<Vec<usize>>),
        places: Option<Vec<usize>>,
    ) -> Result<Self> {
        let states = weights.rows();
        weights.check(states)?;
        counts.check(states)?;
        require!(
            counts.rows() == states
                && starts.iter().chain(ends.iter().flatten()).all(|&state| state < states),
            "the counts do not fit the graph"
        );
        let entry = |weights: &Sparse, from: usize, to: usize| {
            let found = weights.row(from).0.binary_search(&(to as u32)).ok();
            require!(found.is_some(), "the graph has no edge from {from} to {to}");
            Ok(weights.starts[from] + found.unwrap_or_default())
        };
        let mut holds = [0.0, 0.5].repeat(states);
        starts.iter().for_each(|&start| holds[2 * start + 1] = 0.0);
        for from in 0..states {
            for (to, weight) in weights.entries(from) {
                holds[2 * from + usize::from(to != from)] += weight / 2.0;
            }
        }
        for from in 0..states {
            for (to, count) in counts.entries(from) {
                for at in [entry(&weights, from, to)?, entry(&weights, to, from)?] {
                    weights.values[at] += count;
                }
                holds[2 * from + usize::from(to != from)] += count;
            }
        }
        let mut edges = Vec::new();
        for from in 0..states {
            for (to, weight) in weights.entries(from).filter(|&(to, _)| to > from) {
                let entries = [entry(&weights, from, to)?, entry(&weights, to, from)?];
                edges.push(Edge { ends: [from, to], entries, weight });
            }
        }
        let (walked, roots) = (ends.is_some(), ends.unwrap_or(starts));
        let places = places.unwrap_or_else(|| (0..states).collect());
        let spans = edges.iter().map(|edge| places[edge.ends[0]].abs_diff(places[edge.ends[1]]));
        let reach = spans.max().unwrap_or(0);
        Ok(Self {
            weights: Balls::new(weights),
            counts,
            edges,
            holds,
            roots,
            walked,
            places,
            reach,
        })
    }

    pub(super) fn states(&self) -> usize {
        self.places.len()
    }

    pub(super) fn entries(&self) -> f64 {
        self.weights.rows.values.len() as f64
    }

    /// Rough nanoseconds for one draw of the limit.
    pub(super) fn cost(&self) -> f64 {
        let (elimination, numbers) = Band::demands(self.states(), self.reach);
        elimination + 3.0 * numbers + 15.0 * self.entries()
    }

    pub(super) fn seen(&self) -> impl Iterator<Item = (u64, usize, f64)> {
        (0..self.states()).flat_map(|from| {
            self.counts.entries(from).map(move |(to, count)| (from as u64, to, count))
        })
    }

    /// The chain with these `rates` along and against each edge, which ends at the roots.
    pub(super) fn band(&self, rates: impl Iterator<Item = [f64; 2]>) -> Result<Band> {
        require!(
            Band::demands(self.states(), self.reach).1 <= MOST_BAND_NUMBERS,
            "this graph of {} states is too tangled to draw reversible matrices on; merge some \
             states, or use HoppeChain",
            self.states()
        );
        let mut band = Band::new(self.states(), self.reach);
        for (edge, [along, against]) in self.edges.iter().zip(rates) {
            let [from, to] = edge.ends.map(|state| self.places[state]);
            band.row(from)[to] = along;
            band.row(to)[from] = against;
        }
        self.roots.iter().for_each(|&root| band.stop_at(self.places[root]));
        Ok(band)
    }

    /// An exact draw of the limit of the walks that stand at the roots.
    pub(super) fn limit(&self, path: &mut Path) -> Result<Matrix> {
        let rng = &mut path.rng;
        let mut conductances: Vec<_> = self.edges.iter().map(|edge| edge.weight).collect();
        gammas(&mut conductances, rng);
        let mut band = self.band(conductances.iter().map(|&each| [each; 2]))?;
        let mut rooted = vec![false; self.states()];
        self.roots.iter().for_each(|&root| rooted[self.places[root]] = true);
        band.eliminate_with(path.watch, &mut |place, outflow| {
            if rooted[place] { outflow } else { reciprocal_wald(outflow, rng) }
        })?;
        let field = band.log_exit_weights();
        let field: Vec<_> = self.places.iter().map(|&place| field[place]).collect();
        Ok(self.matrix(&conductances, |edge| field[edge.ends[0]] + field[edge.ends[1]], rng))
    }

    /// The matrix whose edges carry `sizes` times exp(`log_factor`), with loops drawn afresh.
    pub(super) fn matrix(
        &self,
        sizes: &[f64],
        log_factor: impl Fn(&Edge) -> f64,
        rng: &mut Stream,
    ) -> Matrix {
        let mut rows = self.weights.rows.clone();
        rows.values.fill(0.0);
        let logs: Vec<_> = self.edges.iter().map(log_factor).collect();
        let mut tops = vec![f64::NEG_INFINITY; self.states()];
        for (edge, &log) in self.edges.iter().zip(&logs) {
            edge.ends.iter().for_each(|&state| tops[state] = tops[state].max(log));
        }
        for ((edge, log), size) in self.edges.iter().zip(&logs).zip(sizes) {
            for (&at, state) in edge.entries.iter().zip(edge.ends) {
                rows.values[at] = (size * (log - tops[state]).exp()).max(1e-300);
            }
        }
        let mut holds = self.holds.clone();
        let pairs: Vec<_> = (0..=self.states()).map(|state| 2 * state).collect();
        dirichlet_rows(&mut holds, &pairs, rng);
        for (state, hold) in holds.chunks(2).enumerate() {
            let own = rows.row(state).0.binary_search(&(state as u32));
            let range = rows.range(state);
            let chances = &mut rows.values[range];
            normalise(chances);
            if let Ok(own) = own {
                chances.iter_mut().for_each(|chance| *chance *= hold[1]);
                chances[own] = hold[0];
            }
        }
        Matrix { reversible: true, ..Matrix::new(self.states(), rows) }
    }

    /// The walk from `start`, taken step by step.
    pub fn literal(&self, start: usize) -> Reinforced<'_> {
        Reinforced { weights: &self.weights, start: start as u32 }
    }
}

/// One over an inverse Gaussian variate of mean 1/`rate` and shape 1, after Michael, Schucany and
/// Haas. The two roots multiply to `rate`², which gives the smaller without cancellation.
fn reciprocal_wald(rate: f64, rng: &mut Stream) -> f64 {
    let half = random::normal(rng).powi(2) / 2.0;
    let larger = rate + half + (half * (2.0 * rate + half)).sqrt();
    if random::uniform(rng) * (larger + rate) <= larger { larger } else { rate * (rate / larger) }
}

pub struct Reinforced<'a> {
    weights: &'a Balls,
    start: u32,
}

impl Rule for Reinforced<'_> {
    /// Where the walk stands, and for each state the far end of every crossing at it.
    type State = (u32, FxHashMap<u32, Vec<u32>>);
    type Observation = u32;

    fn start(&self, _: usize) -> Self::State {
        (self.start, FxHashMap::default())
    }

    fn draw(&self, (here, crossed): &Self::State, rng: &mut Stream) -> u32 {
        self.weights.draw_with(*here as usize, crossed.get(here).map_or(&[], Vec::as_slice), rng)
    }

    fn observe(&self, (here, crossed): &mut Self::State, next: u32) {
        crossed.entry(*here).or_default().push(next);
        crossed.entry(next).or_default().push(*here);
        *here = next;
    }
}
