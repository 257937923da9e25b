//! Urns on finitely many colours, where a draw adds any measure: measure-valued Pólya sequences.

use crate::Result;
use crate::engine::{Engine, Path, Purpose, Rule, Sampler, Stream, walk};
use crate::error::require;
use crate::numerics::{random, vector};
use crate::population::{Fresh, Population, Table};

#[derive(Clone, Copy)]
pub enum Reinforcement<'a> {
    /// Drawing colour i adds row i.
    Matrix(Table<'a>),
    /// A draw adds a given amount to its own colour. Each path has a row for each of its `steps`,
    /// with one amount for all colours or one for each.
    Amounts { rows: Table<'a>, steps: usize },
}

/// What is still to come from weights w: the limit is proportional to Σⱼ Gⱼ·`destinies`ⱼ, with
/// independent Gⱼ ~ Gamma(w·`shapes`ⱼ).
///
/// In continuous time the urn is a branching process, and these match the mean and covariance of
/// its martingales' limits. So no variance is lost, however few steps come first.
#[derive(Clone, Copy)]
pub struct Remainder<'a> {
    pub shapes: Table<'a>,
    pub destinies: Table<'a>,
}

pub struct Reinforced<'a> {
    weights: &'a [f64],
    reinforcement: Reinforcement<'a>,
}

pub struct State {
    weights: Vec<f64>,
    total: f64,
    /// The next row of the amounts.
    row: usize,
}

impl<'a> Reinforced<'a> {
    pub fn new(weights: &'a [f64], reinforcement: Reinforcement<'a>) -> Result<Self> {
        let colours = weights.len();
        let fits = match reinforcement {
            Reinforcement::Matrix(matrix) => {
                (matrix.rows(), matrix.columns()) == (colours, colours)
            }
            Reinforcement::Amounts { rows, .. } => [1, colours].contains(&rows.columns()),
        };
        require!(fits, "the reinforcement does not fit {colours} colours");
        require!(weights.iter().all(|weight| *weight >= 0.0), "the weights must not be negative");
        require!(weights.iter().any(|weight| *weight > 0.0), "the urn is empty");
        Ok(Self { weights, reinforcement })
    }

    /// The weights after seeing `colours`, and the log probability of seeing them.
    pub fn learn(&self, colours: impl Iterator<Item = usize>) -> Result<(Vec<f64>, f64)> {
        let (mut state, mut log_evidence) = (self.start(0), 0.0);
        for (position, colour) in colours.enumerate() {
            let weight = state.weights.get(colour).copied().unwrap_or(0.0);
            require!(
                weight > 0.0,
                "the colour at position {position} cannot be drawn, since the urn holds none of it \
                 by then; give it a positive weight"
            );
            log_evidence += (weight / state.total).ln();
            self.observe(&mut state, colour);
        }
        Ok((state.weights, log_evidence))
    }

    fn cost(&self, steps: u64) -> f64 {
        100.0 + steps as f64 * (6.0 + self.weights.len() as f64)
    }

    /// Fills `out` with the colours that each path draws.
    pub fn simulate(&self, engine: &mut Engine, steps: u64, out: &mut [f64]) -> Result<()> {
        engine.record(self, self.cost(steps), (out, steps as usize), |colour| colour as f64)
    }

    /// The population of the next `steps` draws or, given a `remainder`, the limit beyond them.
    /// Row i of `colours` describes colour i.
    pub fn futures(
        &'a self,
        colours: Table<'a>,
        steps: u64,
        remainder: Option<Remainder<'a>>,
    ) -> impl Sampler<Draw = Population<'a>> {
        Futures { urn: self, colours, steps, remainder }
    }
}

impl Rule for Reinforced<'_> {
    type State = State;
    type Observation = usize;

    fn start(&self, slot: usize) -> State {
        let row = match self.reinforcement {
            Reinforcement::Matrix(_) => 0,
            Reinforcement::Amounts { steps, .. } => slot * steps,
        };
        State { weights: self.weights.to_vec(), total: self.weights.iter().sum(), row }
    }

    #[inline]
    fn draw(&self, state: &State, rng: &mut Stream) -> usize {
        let position = random::uniform(rng) * state.total;
        let (mut colour, mut cumulative) = (0, 0.0);
        for weight in &state.weights[..state.weights.len() - 1] {
            cumulative += weight;
            colour += usize::from(cumulative <= position);
        }
        colour
    }

    #[inline]
    fn observe(&self, state: &mut State, colour: usize) {
        match self.reinforcement {
            Reinforcement::Matrix(matrix) => {
                state
                    .weights
                    .iter_mut()
                    .zip(matrix.row(colour))
                    .for_each(|(weight, added)| *weight += added);
            }
            Reinforcement::Amounts { rows, .. } => {
                state.weights[colour] += rows.row(state.row)[colour.min(rows.columns() - 1)];
                state.row += 1;
            }
        }
        state.total = state.weights.iter().sum();
    }
}

impl Remainder<'_> {
    fn limit(&self, weights: &[f64], rng: &mut Stream) -> Vec<f64> {
        let shapes = (0..self.shapes.rows()).map(|row| vector::dot(self.shapes.row(row), weights));
        let logs: Vec<_> = shapes.map(|shape| random::log_gamma(shape, rng)).collect();
        let largest = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let mut limit = vec![0.0; weights.len()];
        for (row, log) in logs.iter().enumerate() {
            let gamma = (log - largest).exp();
            limit
                .iter_mut()
                .zip(self.destinies.row(row))
                .for_each(|(weight, share)| *weight += gamma * share);
        }
        limit
    }
}

struct Futures<'a> {
    urn: &'a Reinforced<'a>,
    colours: Table<'a>,
    steps: u64,
    remainder: Option<Remainder<'a>>,
}

impl<'a> Sampler for Futures<'a> {
    type Draw = Population<'a>;

    fn purpose(&self) -> Purpose {
        Purpose::Walk
    }

    fn cost(&self) -> f64 {
        let sources = self.remainder.map_or(0, |remainder| remainder.shapes.rows());
        self.urn.cost(self.steps) + (sources * (40 + self.colours.rows())) as f64
    }

    fn draw(&self, path: &mut Path) -> Result<Population<'a>> {
        let mut drawn = vec![0.0; self.colours.rows()];
        let state = walk(self.urn, path, self.steps, |colour| drawn[colour] += 1.0)?;
        let weights = self
            .remainder
            .map_or(drawn, |remainder| remainder.limit(&state.weights, &mut path.rng));
        Ok(Fresh::atoms(self.colours.slice(0, self.colours.rows()), weights).into())
    }
}
