//! The hierarchical Bernoulli model: a group's rate is Beta(κμ, κ(1 − μ)), with logit μ = xᵀβ.
//!
//! A node is one value of the hyperparameters: ln κ, and then β.

use rand::{Rng, SeedableRng};

use crate::Result;
use crate::engine::{Engine, Path, Purpose, Stream};
use crate::error::require;
use crate::numerics::special::{ln_gamma, ln_rising};
use crate::numerics::{random, vector};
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
    /// The outcomes of this many more trials, with the groups taking turns.
    Outcomes(usize),
}

impl<'a> Rates<'a> {
    pub fn new(nodes: Table<'a>, weights: &'a [f64], groups: Table<'a>) -> Result<Self> {
        require!(
            nodes.rows() == weights.len() && groups.columns() == nodes.columns() + 1,
            "the nodes do not fit the groups"
        );
        require!(!weights.is_empty(), "there must be a node");
        Ok(Self { nodes, weights, groups })
    }

    fn shapes(&self, node: usize, concentration: f64, group: usize) -> (f64, f64) {
        let row = self.groups.row(group);
        let logit = inner(&row[2..], &self.nodes.row(node)[1..]);
        (row[0] + shape(concentration, logit), row[1] + shape(concentration, -logit))
    }

    /// Fills `out` with each group's chance of a success next.
    pub fn means(&self, engine: &mut Engine, out: &mut [f64]) -> Result<()> {
        let concentrations: Vec<_> =
            (0..self.nodes.rows()).map(|node| self.nodes.row(node)[0].exp()).collect();
        engine.fill(Purpose::Jump, 15.0 * self.weights.len() as f64, (out, 1), |path, mean| {
            let chance = |node: usize| {
                let (ones, zeros) = self.shapes(node, concentrations[node], path.slot);
                self.weights[node] * ones / (ones + zeros)
            };
            mean[0] = (0..self.weights.len()).map(chance).sum();
            Ok(())
        })
    }

    /// Fills each path's row with the index of its node, and then its `future`.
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
        let groups = self.groups.rows();
        let (each, steps) = match future {
            Future::Rate | Future::Successes(_) => (1, 0.0),
            Future::Walked(steps) => (1, steps as f64),
            Future::Outcomes(steps) => (steps, steps as f64),
        };
        let mut cumulative = self.weights.to_vec();
        vector::accumulate(&mut cumulative);
        let cost = groups as f64 * (70.0 + 3.0 * steps);
        engine.fill(Purpose::Jump, cost, (out, 1 + each * groups), |path, row| {
            let position = random::uniform(&mut path.rng) * cumulative[cumulative.len() - 1];
            let node = random::locate(&cumulative, position);
            let concentration = self.nodes.row(node)[0].exp();
            path.rng = Stream::seed_from_u64(path.rng.next_u64() ^ salt);
            row[0] = node as f64;
            for group in 0..groups {
                let (ones, zeros) = self.shapes(node, concentration, group);
                let rng = &mut path.rng;
                match future {
                    Future::Rate => row[1 + group] = random::beta(ones, zeros, rng).0,
                    Future::Successes(steps) => {
                        let rate = random::beta(ones, zeros, rng).0;
                        row[1 + group] = random::binomial(steps as f64, rate, rng);
                    }
                    Future::Walked(steps) => {
                        row[1 + group] = walk((ones, zeros), steps, path, |_, _| ())?;
                    }
                    Future::Outcomes(steps) => {
                        let store = |step, outcome| row[1 + step * groups + group] = outcome;
                        walk((ones, zeros), steps as u64, path, store)?;
                    }
                }
            }
            Ok(())
        })
    }
}

/// Steps Pólya's urn of two colours, and returns the number of successes.
fn walk(
    (ones, zeros): (f64, f64),
    steps: u64,
    path: &mut Path,
    mut visit: impl FnMut(usize, f64),
) -> Result<f64> {
    let mut successes = 0.0;
    for step in 0..steps as usize {
        if step % ROWS_BETWEEN_CHECKS == 0 {
            path.watch.check()?;
        }
        let position = random::uniform(&mut path.rng) * (ones + zeros + step as f64);
        let outcome = f64::from(position < ones + successes);
        visit(step, outcome);
        successes += outcome;
    }
    Ok(successes)
}
