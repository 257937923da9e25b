//! Hoppe's urn, one ball at a time.

use super::few::Few;
use super::{Hoppe, Paint};
use crate::engine::{Engine, Path, Purpose, Rule, Sampler, Stream, walk};
use crate::numerics::{random, vector};
use crate::population::{Counts, Fresh, Population, Table};
use crate::{Error, Result};

/// Balls that a path lists before it folds them into counts, which bounds its memory.
const LISTED: usize = 1 << 20;

/// Colours are numbered: the known ones, and then the path's fresh ones as they appear.
pub struct Walk<'a> {
    urn: &'a Hoppe<'a>,
    steps: u64,
    supply: Table<'a>,
    per_path: usize,
    /// Running totals of the starting balls, unless each colour has one.
    start: Option<Vec<f64>>,
    listed: usize,
    few: Option<Few>,
}

pub struct State {
    /// The colours of the latest balls. Copying one at random reinforces in constant time.
    latest: Vec<u32>,
    /// The earlier balls of each colour, their running totals, and their number.
    folded: Vec<f64>,
    cumulative: Vec<f64>,
    folded_total: f64,
    colours: usize,
}

impl State {
    fn fold(&mut self) {
        self.folded.resize(self.colours, 0.0);
        self.folded_total += self.latest.len() as f64;
        self.latest.drain(..).for_each(|colour| self.folded[colour as usize] += 1.0);
    }
}

impl<'a> Walk<'a> {
    pub(super) fn new(urn: &'a Hoppe<'a>, steps: u64) -> Result<Self> {
        let (supply, per_path) = match urn.base.map(|base| base.paint) {
            None => (urn.colours, 0),
            Some(Paint::Supply { rows, per_path }) => (rows, per_path),
            Some(Paint::Cells(_)) => {
                return Err(Error::Invalid("a walk needs draws from the base".into()));
            }
        };
        let start = match urn.balls.atoms() {
            Counts::Ones(_) => None,
            Counts::Given(balls) => {
                let mut cumulative = balls.to_vec();
                vector::accumulate(&mut cumulative);
                Some(cumulative)
            }
        };
        let listed = LISTED.max(2 * (urn.colours.rows() + per_path));
        // Running totals count single balls exactly only while they are far below 2⁵³.
        let plain = urn.base.is_none() && urn.total() < 1e14;
        let few = Few::new(urn.balls.atoms().iter()).filter(|_| plain);
        Ok(Self { urn, steps, supply, per_path, start, listed, few })
    }

    fn row(&self, slot: usize, colour: usize) -> &'a [f64] {
        match colour.checked_sub(self.urn.colours.rows()) {
            None => self.urn.colours.row(colour),
            Some(fresh) => self.supply.row(slot * self.per_path + fresh),
        }
    }

    /// Fills `out` with each path's observations, row after row.
    pub fn simulate(&self, engine: &mut Engine, out: &mut [f64]) -> Result<()> {
        let columns = self.urn.colours.columns();
        engine.fill(
            Purpose::Walk,
            self.cost(),
            (out, self.steps as usize * columns),
            |path, rows| {
                let (slot, mut rows) = (path.slot, rows.iter_mut());
                let record = |colour: u32| {
                    self.row(slot, colour as usize)
                        .iter()
                        .zip(&mut rows)
                        .for_each(|(&value, slot)| *slot = value)
                };
                walk(self, path, self.steps, record).map(drop)
            },
        )
    }
}

impl Rule for Walk<'_> {
    type State = State;
    type Observation = u32;

    fn start(&self, _: usize) -> State {
        State {
            latest: Vec::with_capacity(self.listed.min(self.steps as usize)),
            folded: Vec::new(),
            cumulative: Vec::new(),
            folded_total: 0.0,
            colours: self.urn.colours.rows(),
        }
    }

    #[inline]
    fn draw(&self, state: &State, rng: &mut Stream) -> u32 {
        let latest = state.latest.len() as i64 as f64;
        let mut position = random::uniform(rng) * (latest + state.folded_total + self.urn.total());
        if position < latest {
            return state.latest[position as u32 as usize];
        }
        position -= latest;
        if position < state.folded_total {
            return random::locate(&state.cumulative, position) as u32;
        }
        position -= state.folded_total;
        let known = self.urn.colours.rows();
        let colour = if position >= self.urn.balls.total() && self.per_path > 0 {
            state.colours.min(known + self.per_path - 1)
        } else if let Some(cumulative) = &self.start {
            random::locate(cumulative, position)
        } else {
            (position as u32 as usize).min(known - 1)
        };
        colour as u32
    }

    #[inline]
    fn observe(&self, state: &mut State, colour: u32) {
        state.colours = state.colours.max(colour as usize + 1);
        state.latest.push(colour);
        if state.latest.len() == self.listed {
            state.fold();
            state.cumulative.clone_from(&state.folded);
            vector::accumulate(&mut state.cumulative);
        }
    }
}

impl<'a> Sampler for Walk<'a> {
    type Draw = Population<'a>;

    fn purpose(&self) -> Purpose {
        Purpose::Walk
    }

    fn cost(&self) -> f64 {
        50.0 + 8.0 * self.steps as f64
    }

    fn draw(&self, path: &mut Path) -> Result<Population<'a>> {
        let (mut values, mut weights, slot) = (Vec::new(), Vec::new(), path.slot);
        let mut keep = |(colour, balls): (usize, f64)| {
            if balls > 0.0 {
                values.extend(self.row(slot, colour).iter().copied());
                weights.push(balls);
            }
        };
        if let Some(few) = self.few {
            let gains = walk(&few, path, self.steps, drop)?.gains(few);
            gains.into_iter().enumerate().for_each(keep);
        } else {
            let mut state = walk(self, path, self.steps, drop)?;
            // A short walk must not pay for the colours that it never met.
            if (self.steps as usize) < state.colours {
                state.latest.iter().for_each(|&colour| keep((colour as usize, 1.0)));
            } else {
                state.fold();
                state.folded.into_iter().enumerate().for_each(keep);
            }
        }
        Ok(Fresh::atoms(values, weights).into())
    }
}
