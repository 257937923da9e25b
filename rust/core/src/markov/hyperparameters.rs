//! The posterior of a concentration that all urns share, and perhaps of their base.
//!
//! The concentration has an exponential prior whose mean is the number of states. A heavier tail
//! would let the few rows of a small chain shrink to one another, and its intervals run short. It
//! is integrated by the trapezoid rule in its logarithm. A learned base has a Dirichlet prior of
//! one ball in all, and is integrated by Laplace's method with gamma factors, which is exact where
//! its posterior is Dirichlet.

use rustc_hash::FxHashMap;

use super::Sparse;
use super::matrix::normalise;
use crate::Result;
use crate::engine::Watch;
use crate::error::require;
use crate::numerics::special::{ln_gamma, ln_rising};
use crate::numerics::vector::sum;

const LARGEST_LOG: f64 = 60.0;

/// A discrete posterior: each node has a concentration and a weight.
#[derive(Clone, Debug, Default)]
pub struct Hyperparameters {
    pub concentrations: Vec<f64>,
    pub weights: Vec<f64>,
    /// For each node in turn, the Dirichlet shapes of a learned base.
    pub shapes: Vec<f64>,
    pub log_evidence: f64,
}

/// Learns what is not given from `counts`. `chances` has the base's chance of each of its entries.
/// Given `concentrations`, one for each row, are factors of a single node whose own is one.
pub fn learn(
    counts: &Sparse,
    states: usize,
    chances: Option<&[f64]>,
    concentrations: Option<&[f64]>,
    watch: &Watch,
) -> Result<Hyperparameters> {
    counts.check(states)?;
    require!(
        chances.is_none_or(|chances| chances.len() == counts.values.len())
            && concentrations.is_none_or(|given| given.len() == counts.rows()),
        "the hyperparameters do not fit the counts"
    );
    let mut evidence = Evidence::new(counts, states, chances, concentrations, watch)?;
    let given = concentrations.is_some();
    let (nodes, step) =
        if given { (vec![evidence.node(1.0)?], 1.0) } else { evidence.explore()? };
    let top = nodes.iter().map(|node| node.log_weight).fold(f64::NEG_INFINITY, f64::max);
    let mut weights: Vec<_> = nodes.iter().map(|node| (node.log_weight - top).exp()).collect();
    let log_evidence = top + (step * sum(&weights)).ln();
    normalise(&mut weights);
    let concentrations = nodes.iter().map(|node| node.concentration).collect();
    let shapes = nodes.into_iter().flat_map(|node| node.shapes).collect();
    Ok(Hyperparameters { concentrations, weights, shapes, log_evidence })
}

struct Node {
    concentration: f64,
    log_weight: f64,
    shapes: Vec<f64>,
}

/// Draws from urns, as distinct pairs of the urn's factor and a count, each with how many times it
/// occurs.
type Tally = Vec<([f64; 2], f64)>;

struct Evidence<'a> {
    /// The transitions that share a chance in the base, and those chances.
    groups: Vec<Tally>,
    chances: Vec<f64>,
    learned: bool,
    visits: Tally,
    centre: f64,
    watch: &'a Watch,
}

fn tally(mut draws: Vec<[f64; 2]>) -> Tally {
    draws.sort_unstable_by_key(|pair| pair.map(f64::to_bits));
    draws.chunk_by(|a, b| a == b).map(|run| (run[0], run.len() as f64)).collect()
}

fn log_rising(tally: &Tally, black: f64) -> f64 {
    let term = |factor: f64, count| ln_rising((black * factor).max(1e-300), count);
    tally.iter().map(|&([factor, count], times)| times * term(factor, count)).sum()
}

impl<'a> Evidence<'a> {
    fn new(
        counts: &Sparse,
        states: usize,
        given: Option<&[f64]>,
        factors: Option<&[f64]>,
        watch: &'a Watch,
    ) -> Result<Self> {
        let mut groups = vec![Vec::new(); if given.is_none() { states } else { 0 }];
        let (mut chances, mut visits, mut known) = (Vec::new(), Vec::new(), FxHashMap::default());
        for row in 0..counts.rows() {
            watch.check()?;
            let factor = factors.map_or(1.0, |factors| factors[row]);
            visits.push([factor, sum(counts.row(row).1)]);
            for entry in counts.range(row) {
                let group = given.map_or(counts.columns[entry] as usize, |given| {
                    *known.entry(given[entry].to_bits()).or_insert_with(|| {
                        chances.push(given[entry]);
                        groups.push(Vec::new());
                        groups.len() - 1
                    })
                });
                groups[group].push([factor, counts.values[entry]]);
            }
        }
        if given.is_none() {
            chances.extend(groups.iter().map(|group| group.len() as f64 + 1.0 / states as f64));
            normalise(&mut chances);
        }
        Ok(Self {
            groups: groups.into_iter().map(tally).collect(),
            chances,
            learned: given.is_none(),
            visits: tally(visits),
            centre: (states as f64).ln(),
            watch,
        })
    }

    /// Climbs to the mode of the log concentration, then lays even nodes on both sides of it.
    fn explore(&mut self) -> Result<(Vec<Node>, f64)> {
        // A learned base is approximate, and costs memory at each node.
        let (widest, per_sd, depth) = if self.learned { (1.0, 1.2, 7.0) } else { (0.4, 0.5, 26.0) };
        let (mut mode, mut step) = (self.centre, 2.0);
        for _ in 0..100 {
            let mut heights = [0.0; 3];
            for (height, side) in heights.iter_mut().zip([-1.0, 0.0, 1.0]) {
                *height = self.with_prior(mode + side * step)?.log_weight;
            }
            let [left, middle, right] = heights;
            if left.max(right) > middle && mode.abs() < LARGEST_LOG {
                mode += step * (right - left).signum();
                continue;
            }
            let bend = (2.0 * middle - left - right).max(1e-9);
            mode += (step * (right - left) / (2.0 * bend)).clamp(-step, step);
            let wanted = (per_sd * step / bend.sqrt()).clamp(1e-5, widest);
            let settled = wanted >= step / 2.0;
            step = wanted.max(step / 8.0);
            if settled {
                break;
            }
        }
        let mut nodes = vec![self.with_prior(mode)?];
        let (mut top, at_mode) = (nodes[0].log_weight, self.chances.clone());
        for side in [-step, step] {
            self.chances.clone_from(&at_mode);
            for index in 1..300 {
                let node = self.with_prior(mode + side * f64::from(index))?;
                top = top.max(node.log_weight);
                if node.log_weight < top - depth {
                    break;
                }
                nodes.push(node);
            }
        }
        Ok((nodes, step))
    }

    fn with_prior(&mut self, log: f64) -> Result<Node> {
        let (node, offset) = (self.node(log.exp())?, log - self.centre);
        let prior = offset - offset.exp();
        Ok(Node { log_weight: node.log_weight + prior, ..node })
    }

    fn node(&mut self, concentration: f64) -> Result<Node> {
        self.watch.check()?;
        let (volume, shapes) =
            if self.learned { self.fit_base(concentration)? } else { (0.0, vec![]) };
        let groups = self.groups.iter().zip(&self.chances);
        let balls: f64 =
            groups.map(|(tally, chance)| log_rising(tally, concentration * chance)).sum();
        let log_weight = volume + balls - log_rising(&self.visits, concentration);
        Ok(Node { concentration, log_weight, shapes })
    }

    /// Moves the base to its mode by Newton's method. Returns the log of the prior mass around it,
    /// and Dirichlet shapes for its posterior.
    fn fit_base(&mut self, concentration: f64) -> Result<(f64, Vec<f64>)> {
        let states = self.chances.len() as f64;
        let prior = states.recip();
        // The slope and curvature in each log chance; the prior adds its shape to both.
        let (mut slopes, mut bends) = (self.chances.clone(), self.chances.clone());
        let mut moves = self.chances.clone();
        for _ in 0..50 {
            self.watch.check()?;
            let (mut level, mut weight) = (0.0, 0.0);
            for (state, (tally, &chance)) in self.groups.iter().zip(&self.chances).enumerate() {
                let (slope, bend) = black_draws(tally, concentration * chance);
                (slopes[state], bends[state]) = (slope + prior, bend + prior);
                moves[state] = (slopes[state] / chance).ln();
                level += chance * slopes[state] / bends[state] * moves[state];
                weight += chance * slopes[state] / bends[state];
            }
            let mut gain = 0.0;
            for (state, chance) in self.chances.iter_mut().enumerate() {
                let change = slopes[state] / bends[state] * (moves[state] - level / weight);
                gain += bends[state] * change * change;
                *chance *= change.clamp(-2.0, 2.0).exp();
            }
            normalise(&mut self.chances);
            if gain < 1e-3 {
                break;
            }
        }
        let width = |shape: f64| ln_gamma(shape) + shape * (1.0 - shape.ln());
        let each = || self.chances.iter().zip(&bends);
        let variance: f64 = each().map(|(chance, bend)| chance * chance / bend).sum();
        let volume: f64 = each().map(|(chance, &bend)| prior * chance.ln() + width(bend)).sum();
        let scale = sum(&bends) / sum(&slopes);
        let shapes = slopes.iter().map(|slope| slope * scale).collect();
        Ok((volume - width(variance.recip()) - states * ln_gamma(prior), shapes))
    }
}

/// The sums of p and p² over all the tallied draws, where p = black / (black + earlier draws of
/// that transition) is the chance that a black ball made it.
fn black_draws(tally: &Tally, weight: f64) -> (f64, f64) {
    /// Past this many terms, the midpoint rule with one correction is good to 10⁻⁶.
    const DIRECT: f64 = 8.0;
    let (mut black, mut taken, mut head, mut totals) = (0.0, 0.0, (0.0, 0.0), (0.0, 0.0));
    for &([factor, count], times) in tally {
        if black != weight * factor {
            (black, taken, head) = (weight * factor, 0.0, (0.0, 0.0));
        }
        while taken < count.min(DIRECT) {
            let chance = black / (black + taken);
            (taken, head) = (taken + 1.0, (head.0 + chance, head.1 + chance * chance));
        }
        let (mut first, mut second) = head;
        if count > DIRECT {
            let (near, far) = ((black + DIRECT - 0.5).recip(), (black + count - 0.5).recip());
            let span = count - DIRECT;
            first += black * ((span * near).ln_1p() - (near * near - far * far) / 24.0);
            second += black * black * (span * near * far - (near.powi(3) - far.powi(3)) / 12.0);
        }
        totals = (totals.0 + times * first, totals.1 + times * second);
    }
    totals
}
