//! The hierarchical Bernoulli model: a group's rate is Beta(κμ, κ(1 − μ)), with logit μ = xᵀβ.
//!
//! A node is one value of the hyperparameters: ln κ, and then β.

use rand::{Rng, SeedableRng};

use crate::Result;
use crate::engine::{Engine, Path, Purpose, Stream};
use crate::error::require;
use crate::numerics::dirichlet::{self, RUN, Run};
use crate::numerics::lanes::Key;
use crate::numerics::special::{ln_gamma, ln_rising};
use crate::numerics::{polya, random, vector};
use crate::population::Table;

/// The beta-binomial likelihood, with equal factors gathered.
///
/// A group has one factor for its successes, one for its failures and one for its trials. Each
/// row starts with a positive count and the number of groups that have it.
pub struct Likelihood<'a> {
    /// The rest of a row is x for successes, and −x for failures.
    outcomes: Table<'a>,
    trials: Table<'a>,
}

/// Rough nanoseconds for one factor.
const FACTOR_COST: f64 = 70.0;
const ROWS_BETWEEN_CHECKS: usize = 1 << 14;

impl<'a> Likelihood<'a> {
    pub fn new(outcomes: Table<'a>, trials: Table<'a>) -> Result<Self> {
        require!(outcomes.columns() > 2 && trials.columns() == 2, "the factors are misshapen");
        Ok(Self { outcomes, trials })
    }

    /// Fills a row of `out` for each node: the log likelihood and, if there is room for them, its
    /// gradient in β and the negative of its Hessian.
    pub fn fill(&self, engine: &mut Engine, nodes: Table, out: (&mut [f64], usize)) -> Result<()> {
        let terms = self.outcomes.columns() - 2;
        require!(nodes.columns() == 1 + terms, "a node must have {} numbers", 1 + terms);
        require!([1, 1 + terms + terms * terms].contains(&out.1), "the output is misshapen");
        let cost = FACTOR_COST * (self.outcomes.rows() + self.trials.rows()) as f64;
        let constant = self.constant();
        engine.fill(Purpose::Jump, cost, out, |path, row| {
            row.fill(0.0);
            row[0] = constant;
            self.add(nodes.row(path.slot), row, path)
        })
    }

    fn constant(&self) -> f64 {
        let total = |table: Table| {
            let rows = (0..table.rows()).map(|index| table.row(index));
            rows.map(|row| row[1] * ln_gamma(row[0])).sum::<f64>()
        };
        total(self.outcomes) - total(self.trials)
    }

    fn add(&self, node: &[f64], out: &mut [f64], path: &Path) -> Result<()> {
        /// The step of the differences. They only place the nodes, so they need not be exact.
        const STEP: f64 = 1e-3;
        let (concentration, coefficients) = (node[0].exp(), &node[1..]);
        let (mut total, slopes) = (0.0, &mut out[1..]);
        for index in 0..self.outcomes.rows() {
            if index % ROWS_BETWEEN_CHECKS == 0 {
                path.watch.check()?;
            }
            let row = self.outcomes.row(index);
            let (x, logit) = (&row[2..], inner(&row[2..], coefficients));
            let factor = |logit| row[1] * minus_ln_beta(shape(concentration, logit), row[0]);
            let middle = factor(logit);
            total += middle;
            if !slopes.is_empty() {
                let (below, above) = (factor(logit - STEP), factor(logit + STEP));
                let bend = (2.0 * middle - below - above) / (STEP * STEP);
                let (gradient, curvature) = slopes.split_at_mut(x.len());
                for (term, line) in curvature.chunks_mut(x.len()).enumerate() {
                    gradient[term] += x[term] * (above - below) / (2.0 * STEP);
                    line.iter_mut()
                        .zip(x)
                        .for_each(|(cell, other)| *cell += bend * x[term] * other);
                }
            }
        }
        for row in (0..self.trials.rows()).map(|index| self.trials.row(index)) {
            total -= row[1] * minus_ln_beta(concentration, row[0]);
        }
        out[0] += total;
        Ok(())
    }
}

fn inner(x: &[f64], coefficients: &[f64]) -> f64 {
    x.iter().zip(coefficients).map(|(a, b)| a * b).sum()
}

/// κμ, kept above zero.
fn shape(concentration: f64, logit: f64) -> f64 {
    (concentration / (1.0 + (-logit).exp())).max(1e-300)
}

/// Its rounding error follows the smaller argument alone.
fn minus_ln_beta(a: f64, b: f64) -> f64 {
    ln_rising(a.max(b), a.min(b)) - ln_gamma(a.min(b))
}

/// The posterior of some groups' rates: a mixture over weighted nodes.
pub struct Rates<'a> {
    nodes: Table<'a>,
    weights: &'a [f64],
    cumulative: Vec<f64>,
    concentrations: Vec<f64>,
    /// Each row has a group's successes, its failures and its x.
    groups: Table<'a>,
}

/// What to draw for each group.
#[derive(Clone, Copy)]
pub enum Future {
    Rate,
    /// The successes in this many more trials, drawn at once.
    Successes(u64),
    /// The same, one trial at a time.
    Walked(u64),
}

impl<'a> Rates<'a> {
    pub fn new(nodes: Table<'a>, weights: &'a [f64], groups: Table<'a>) -> Result<Self> {
        require!(
            nodes.rows() == weights.len() && groups.columns() == nodes.columns() + 1,
            "the nodes do not fit the groups"
        );
        require!(!weights.is_empty(), "there must be a node");
        let mut cumulative = weights.to_vec();
        vector::accumulate(&mut cumulative);
        let concentrations = (0..nodes.rows()).map(|node| nodes.row(node)[0].exp()).collect();
        Ok(Self { nodes, weights, cumulative, concentrations, groups })
    }

    fn node(&self, rng: &mut Stream) -> usize {
        let total = self.cumulative[self.cumulative.len() - 1];
        random::locate(&self.cumulative, random::uniform(rng) * total)
    }

    /// A group's balls for a success and for a failure.
    fn urn(&self, node: usize, group: usize) -> [f64; 2] {
        let row = self.groups.row(group);
        let odds = inner(&row[2..], &self.nodes.row(node)[1..]).clamp(-600.0, 600.0).exp();
        let failures = self.concentrations[node] / (1.0 + odds);
        [row[0] + (failures * odds).max(1e-300), row[1] + failures.max(1e-300)]
    }

    /// Fills `out` with each group's chance of a success next.
    pub fn means(&self, engine: &mut Engine, out: &mut [f64]) -> Result<()> {
        engine.fill(Purpose::Jump, 10.0 * self.weights.len() as f64, (out, 1), |path, mean| {
            let chance = |node: usize| {
                let [ones, zeros] = self.urn(node, path.slot);
                self.weights[node] * ones / (ones + zeros)
            };
            mean[0] = (0..self.weights.len()).map(chance).sum();
            Ok(())
        })
    }

    /// Fills each path's row with the index of its node, and then each group's `future`.
    ///
    /// Calls with one seed share their nodes. Given those, they are independent if their `salt`
    /// differs.
    pub fn draw(
        &self,
        engine: &mut Engine,
        future: Future,
        salt: u64,
        out: &mut [f64],
    ) -> Result<()> {
        let each = match future {
            Future::Rate => 20.0,
            Future::Successes(_) => 100.0,
            Future::Walked(steps) => 20.0 + 10.0 * steps as f64,
        };
        let groups = self.groups.rows();
        engine.fill(Purpose::Jump, each * groups as f64, (out, 1 + groups), |path, row| {
            let node = self.node(&mut path.rng);
            path.rng = Stream::seed_from_u64(path.rng.next_u64() ^ salt);
            row[0] = node as f64;
            if !matches!(future, Future::Walked(_)) {
                self.rates(node, &mut row[1..], path)?;
            }
            for (group, slot) in row[1..].iter_mut().enumerate() {
                *slot = match future {
                    Future::Rate => break,
                    Future::Successes(steps) => {
                        random::binomial(steps as f64, *slot, &mut path.rng)
                    }
                    Future::Walked(steps) => {
                        let wait = random::exponential(&mut path.rng);
                        polya::walk(self.urn(node, group), steps as f64, wait, path)?
                    }
                };
            }
            Ok(())
        })
    }

    fn rates(&self, node: usize, out: &mut [f64], path: &mut Path) -> Result<()> {
        let (key, mut urns, mut gammas) =
            (Key::new(&mut path.rng), [[0.0; 2]; RUN / 2], Run::default());
        for (run, rates) in out.chunks_mut(RUN / 2).enumerate() {
            path.watch.check()?;
            let urns = &mut urns[..rates.len()];
            (run * RUN / 2..).zip(&mut *urns).for_each(|(group, urn)| *urn = self.urn(node, group));
            let gammas = &mut gammas.0[..2 * rates.len()];
            dirichlet::shaped(&key, run as u32, urns.as_flattened(), gammas);
            for ((rate, &mut [ones, zeros]), [a, b]) in
                rates.iter_mut().zip(urns).zip(gammas.as_chunks().0)
            {
                // Two tiny shapes could both underflow.
                let tiny = ones.max(zeros) < 1.0;
                *rate = if tiny { random::beta(ones, zeros, &mut path.rng).0 } else { a / (a + b) };
            }
        }
        Ok(())
    }

    /// Fills each path's row with the outcomes of more trials, which the groups take in turns.
    pub fn simulate(&self, engine: &mut Engine, out: (&mut [i64], usize)) -> Result<()> {
        let groups = self.groups.rows();
        require!(groups > 0 && out.1.is_multiple_of(groups), "the output does not fit the groups");
        engine.fill(Purpose::Walk, (2 * out.1 + 20 * groups) as f64, out, |path, row| {
            let (node, mut rates) = (self.node(&mut path.rng), vec![0.0; groups]);
            self.rates(node, &mut rates, path)?;
            let mut rng = path.rng.clone();
            for round in row.chunks_mut(groups) {
                path.watch.check()?;
                for (outcome, &rate) in round.iter_mut().zip(&rates) {
                    *outcome = i64::from(random::uniform(&mut rng) < rate);
                }
            }
            Ok(())
        })
    }
}
