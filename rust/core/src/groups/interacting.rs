//! Urns that draw in rounds, each reinforced by an amount that the others' draws decide.
//!
//! An urn's amount is independent of its own draw, so its shares are a martingale and the
//! sequences are partially conditionally identically distributed.

use crate::Result;
use crate::engine::{Engine, Path, Purpose, Stream, Watch};
use crate::error::require;
use crate::numerics::random;
use crate::population::Table;

#[derive(Clone, Copy)]
pub enum Reinforcement<'a> {
    /// The mean, over the other urns, of the amount for the colour that each drew.
    ByColour(&'a [f64]),
    /// Each urn's amount for each draw of the others, read as digits with the first urn highest.
    Listed(Table<'a>),
}

pub struct Urns<'a> {
    weights: Table<'a>,
    reinforcement: Reinforcement<'a>,
    /// The smallest and the largest amount.
    range: (f64, f64),
}

/// The limit takes literal rounds until each urn outweighs this many of the largest amount...
const SETTLED: usize = 256;
/// ...but no more than this many.
const MOST_ROUNDS: usize = 1 << 14;

/// The urns along one path.
struct State {
    weights: Vec<f64>,
    totals: Vec<f64>,
    drawn: Vec<usize>,
    amounts: Vec<f64>,
}

impl<'a> Urns<'a> {
    /// `weights` has a row for each urn and a column for each colour.
    pub fn new(weights: Table<'a>, reinforcement: Reinforcement<'a>) -> Result<Self> {
        let (urns, colours) = (weights.rows(), weights.columns());
        let (fits, amounts): (_, Vec<f64>) = match reinforcement {
            Reinforcement::ByColour(amounts) => (amounts.len() == colours, amounts.to_vec()),
            Reinforcement::Listed(table) => (
                table.rows() == urns
                    && table.columns() as f64 == (colours as f64).powi(urns as i32 - 1),
                (0..table.rows()).flat_map(|urn| table.row(urn)).copied().collect(),
            ),
        };
        require!(
            urns > 0 && fits,
            "the reinforcement does not fit {urns} urns of {colours} colours"
        );
        let range = amounts.iter().fold((f64::MAX, 0.0_f64), |(a, b), &x| (a.min(x), b.max(x)));
        require!(range.0 > 0.0, "every amount must be positive");
        require!(
            urns > 1 || range.0 == range.1,
            "a reinforcement that depends on the other urns needs two or more groups"
        );
        Ok(Self { weights, reinforcement, range })
    }

    fn start(&self) -> State {
        let rows = || (0..self.weights.rows()).map(|urn| self.weights.row(urn));
        State {
            weights: rows().flatten().copied().collect(),
            totals: rows().map(|row| row.iter().sum()).collect(),
            drawn: vec![0; self.weights.rows()],
            amounts: vec![self.range.0; self.weights.rows()],
        }
    }

    fn draw(&self, state: &mut State, rng: &mut Stream) {
        let urns = state.weights.chunks(self.weights.columns()).zip(&state.totals);
        for (drawn, (weights, total)) in state.drawn.iter_mut().zip(urns) {
            let (position, mut below) = (random::uniform(rng) * total, 0.0);
            *drawn = 0;
            for weight in &weights[..weights.len() - 1] {
                below += weight;
                *drawn += usize::from(below <= position);
            }
        }
    }

    fn reinforce(&self, state: &mut State) {
        let (drawn, colours) = (&state.drawn, self.weights.columns());
        match self.reinforcement {
            _ if self.range.0 == self.range.1 => {}
            Reinforcement::ByColour(amounts) => {
                // Sums from both ends, since taking a large amount off the total loses small ones.
                let (mut before, mut after) = (0.0, 0.0);
                for (amount, &colour) in state.amounts.iter_mut().zip(drawn) {
                    *amount = before;
                    before += amounts[colour];
                }
                for (amount, &colour) in state.amounts.iter_mut().zip(drawn).rev() {
                    *amount = (*amount + after) / (drawn.len() - 1) as f64;
                    after += amounts[colour];
                }
            }
            Reinforcement::Listed(table) => {
                for (urn, amount) in state.amounts.iter_mut().enumerate() {
                    let others = drawn[..urn].iter().chain(&drawn[urn + 1..]);
                    *amount = table.row(urn)[others.fold(0, |index, one| index * colours + one)];
                }
            }
        }
        for (urn, (&colour, amount)) in drawn.iter().zip(&state.amounts).enumerate() {
            state.weights[urn * colours + colour] += amount;
            state.totals[urn] += amount;
        }
    }

    /// The weights after these `rounds`, which lie end to end, and their log probability.
    pub fn learn(&self, rounds: &[u32], watch: &Watch) -> Result<(Vec<f64>, f64)> {
        let (mut state, mut log_evidence) = (self.start(), 0.0);
        let colours = self.weights.columns();
        for (index, round) in rounds.chunks_exact(self.weights.rows()).enumerate() {
            watch.check()?;
            for (urn, &colour) in round.iter().enumerate() {
                state.drawn[urn] = colour as usize;
                let weight = state.weights[urn * colours..][..colours][colour as usize];
                require!(
                    weight > 0.0,
                    "the group at position {urn} drew a colour of weight 0 in round {index}; give \
                     that colour a positive weight"
                );
                log_evidence += (weight / state.totals[urn]).ln();
            }
            self.reinforce(&mut state);
        }
        Ok((state.weights, log_evidence))
    }

    fn round(&self, state: &mut State, path: &mut Path) -> Result<()> {
        self.draw(state, &mut path.rng);
        self.reinforce(state);
        path.watch.check()
    }

    fn cost(&self, rounds: usize) -> f64 {
        rounds as f64 * (self.weights.rows() * (8 + self.weights.columns())) as f64
    }

    /// Fills `out` with the colours of each path's `rounds`.
    pub fn simulate(&self, engine: &mut Engine, rounds: usize, out: &mut [f64]) -> Result<()> {
        let urns = self.weights.rows();
        engine.fill(Purpose::Walk, self.cost(rounds), (out, rounds * urns), |path, row| {
            let mut state = self.start();
            for round in row.chunks_mut(urns) {
                self.round(&mut state, path)?;
                round.iter_mut().zip(&state.drawn).for_each(|(slot, &one)| *slot = one as f64);
            }
            Ok(())
        })
    }

    /// Fills `out` with how often each urn draws each colour in `rounds`. With one amount for all,
    /// that is Dirichlet-multinomial, and is drawn at once unless `literal`.
    pub fn tallies(
        &self,
        engine: &mut Engine,
        rounds: usize,
        literal: bool,
        out: &mut [f64],
    ) -> Result<()> {
        let (colours, jump) = (self.weights.columns(), !literal && self.range.0 == self.range.1);
        let cost = self.cost(if jump { 50 } else { rounds });
        engine.fill(Purpose::Walk, cost, (out, self.weights.rows() * colours), |path, row| {
            if jump {
                self.limit(path, row)?;
                let fall = |shares| random::multinomial(rounds as f64, shares, &mut path.rng);
                row.chunks_mut(colours).for_each(fall);
                return Ok(());
            }
            let mut state = self.start();
            row.fill(0.0);
            for _ in 0..rounds {
                self.round(&mut state, path)?;
                row.chunks_mut(colours).zip(&state.drawn).for_each(|(urn, &one)| urn[one] += 1.0);
            }
            Ok(())
        })
    }

    /// Fills `out` with the shares that each urn settles on.
    pub fn limits(&self, engine: &mut Engine, out: &mut [f64]) -> Result<()> {
        let cost = self.cost(if self.range.0 == self.range.1 { 50 } else { 4 * SETTLED });
        let width = self.weights.rows() * self.weights.columns();
        engine.fill(Purpose::Walk, cost, (out, width), |path, row| self.limit(path, row))
    }

    /// After the literal rounds, an urn goes on as Pólya's with the amount E W² / E W, which has
    /// the variance that is still to come. With one amount for all, that is exact.
    fn limit(&self, path: &mut Path, out: &mut [f64]) -> Result<()> {
        let mut state = self.start();
        let mut moments = vec![(0.0, 0.0); self.weights.rows()];
        let heavy = SETTLED as f64 * self.range.1;
        for round in 0..MOST_ROUNDS {
            let settled = round >= SETTLED && state.totals.iter().all(|&total| total >= heavy);
            if settled || self.range.0 == self.range.1 {
                break;
            }
            self.round(&mut state, path)?;
            for ((sum, squares), amount) in moments.iter_mut().zip(&state.amounts) {
                (*sum, *squares) = (*sum + amount, *squares + amount * amount);
            }
        }
        out.copy_from_slice(&state.weights);
        for (shares, (sum, squares)) in out.chunks_mut(self.weights.columns()).zip(moments) {
            let amount = if sum > 0.0 { squares / sum } else { self.range.0 };
            shares.iter_mut().for_each(|weight| *weight /= amount);
            random::dirichlet(shares, &mut path.rng);
        }
        Ok(())
    }
}
