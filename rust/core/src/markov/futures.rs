//! The futures of a chain: their limits, their paths, and the finite populations that those make.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::alias::Alias;
use super::matrix::normalise;
use super::tilted::Tilted;
use super::{Edges, Extent, Matrix, Reader, Sparse, Urns};
use crate::Result;
use crate::engine::{Chain, Engine, Path, Purpose, Rule, Stream, walk};

/// Nanoseconds for a literal step, and for an entry of a drawn matrix with its alias table.
const STEP_COST: f64 = 20.0;
const ENTRY_COST: f64 = 20.0;
const MOST_TABLED: f64 = (1 << 24) as f64;

pub enum Process {
    Urns(Urns),
    /// Unless one walk could have made the counts, this many Markov chains take turns at the draws.
    Edges(Edges, usize),
}

/// A finite population: the next `steps` transitions from the context `start`.
#[derive(Clone, Copy, Debug)]
pub struct Horizon {
    pub start: u64,
    pub steps: u64,
    pub with_data: bool,
    /// Whether to reinforce at every step, where drawing the limit first would be quicker.
    pub literal: bool,
}

/// Where one path's future comes from.
enum Source<'a> {
    Urns(&'a Urns),
    Edges(&'a Edges),
    Drawn(&'a Matrix),
}

type Task<'a, T> = dyn Fn(&Source, &mut Path, &mut [T]) -> Result<()> + Sync + 'a;

impl Process {
    pub fn states(&self) -> usize {
        match self {
            Self::Urns(urns) => urns.states,
            Self::Edges(edges, _) => edges.states(),
        }
    }

    fn rows(&self) -> u64 {
        match self {
            Self::Urns(urns) => urns.drawn_rows(),
            Self::Edges(edges, _) => edges.states() as u64,
        }
    }

    fn entries(&self) -> f64 {
        match self {
            Self::Urns(urns) => urns.entries(),
            Self::Edges(edges, _) => edges.entries(),
        }
    }

    fn limit_cost(&self) -> f64 {
        500.0
            + match self {
                Self::Urns(urns) => 5.0 * urns.entries(),
                Self::Edges(edges, _) => edges.cost(),
            }
    }

    /// Stores the readings of each path's limit, or of its population at a `horizon`.
    pub fn read(
        &self,
        engine: &mut Engine,
        reader: &Reader,
        horizon: Option<Horizon>,
        out: &mut [f64],
    ) -> Result<()> {
        let cost = horizon.map_or(self.limit_cost(), |horizon| STEP_COST * horizon.steps as f64)
            + self.entries()
            + reader.cost(self.rows() as f64, self.entries());
        let task = |source: &Source, path: &mut Path, out: &mut [f64]| match horizon {
            Some(horizon) => {
                let (matrix, shares) = self.population(source, horizon, path)?;
                reader.read(&matrix, Some(&shares), path.watch, out)
            }
            None => reader.read(&*source.limit(path)?, None, path.watch, out),
        };
        let purpose = if horizon.is_some() { Purpose::Walk } else { Purpose::Jump };
        self.each_path(engine, purpose, cost, (out, reader.width(self.states())), &task)
    }

    /// Stores the `labels` of each path's next `steps` states from the context `start`.
    pub fn simulate(
        &self,
        engine: &mut Engine,
        start: u64,
        labels: &[i64],
        (out, steps): (&mut [i64], usize),
    ) -> Result<()> {
        let horizon = Horizon { start, steps: steps as u64, with_data: false, literal: false };
        let task = |source: &Source, path: &mut Path, out: &mut [i64]| {
            let mut step = 0;
            self.walk(source, horizon, path, move |state| {
                out[step] = labels[state as usize];
                step += 1;
            })
        };
        let cost = STEP_COST * steps as f64 + self.limit_cost().min(1e6);
        self.each_path(engine, Purpose::Walk, cost, (out, steps), &task)
    }

    fn each_path<T: Send>(
        &self,
        engine: &mut Engine,
        purpose: Purpose,
        cost: f64,
        (out, width): (&mut [T], usize),
        task: &Task<T>,
    ) -> Result<()> {
        let source = match self {
            Self::Urns(urns) => Source::Urns(urns),
            Self::Edges(edges, _) if edges.walked => Source::Edges(edges),
            Self::Edges(edges, chains) => {
                return by_chains(engine, edges, *chains, cost, (out, width), task);
            }
        };
        engine.fill(purpose, cost, (out, width), |path, row| task(&source, path, row))
    }

    /// Given its limit a future is a Markov chain, so a long one is quickest from alias tables.
    fn walk(
        &self,
        source: &Source,
        Horizon { start, steps, literal, .. }: Horizon,
        path: &mut Path,
        mut visit: impl FnMut(u32),
    ) -> Result<()> {
        let tabling = self.limit_cost() + ENTRY_COST * self.entries();
        let literal =
            literal || STEP_COST * (steps as f64) < tabling || self.entries() > MOST_TABLED;
        match source {
            Source::Urns(urns) if literal || urns.extent != Extent::Whole => {
                let urns = urns.literal(start, &mut path.rng);
                walk(&urns, path, steps, |(state, _)| visit(state)).map(drop)
            }
            // Reinforcement describes the posterior only from where the walk stands.
            Source::Edges(edges) if literal && edges.roots.contains(&(start as usize)) => {
                walk(&edges.literal(start as usize), path, steps, visit).map(drop)
            }
            _ => {
                let matrix = source.limit(path)?;
                let shifts = (matrix.rows() > matrix.states)
                    .then(|| (0..matrix.rows()).map(|row| matrix.shift(row)).collect());
                let chain =
                    Tabled { table: Alias::new(&matrix.listed), shifts, start: start as usize };
                walk(&chain, path, steps, visit).map(drop)
            }
        }
    }

    /// A population's normalised transition counts, and each state's share of its arrivals. A
    /// context that it never leaves repeats its last state.
    fn population(
        &self,
        source: &Source,
        horizon: Horizon,
        path: &mut Path,
    ) -> Result<(Matrix, Vec<f64>)> {
        let (states, rows) = (self.states() as u64, self.rows());
        let mut counts = FxHashMap::default();
        let key = |(context, state, count)| (context * states + state as u64, count);
        match self {
            _ if !horizon.with_data => {}
            Self::Urns(urns) => counts.extend(urns.seen().map(key)),
            Self::Edges(edges, _) => counts.extend(edges.seen().map(key)),
        }
        let mut context = horizon.start;
        self.walk(source, horizon, path, |state| {
            let key = context * states + u64::from(state);
            *counts.entry(key).or_insert(0.0) += 1.0;
            context = if rows == states { state.into() } else { key % rows };
        })?;
        let mut counts: Vec<_> = counts.into_iter().collect();
        counts.sort_unstable_by_key(|&(key, _)| key);
        let mut listed = Sparse::with_capacity(rows as usize, counts.len());
        let (mut counts, mut shares) = (counts.into_iter().peekable(), vec![0.0; states as usize]);
        for row in 0..rows {
            while let Some((key, count)) = counts.next_if(|(key, _)| key / states == row) {
                listed.push((key % states) as u32, count);
                shares[(key % states) as usize] += count;
            }
            if listed.starts[row as usize] == listed.values.len() {
                listed.push((row % states) as u32, 1.0);
            }
            listed.end_row();
        }
        listed.normalise();
        normalise(&mut shares);
        Ok((Matrix::new(states as usize, listed), shares))
    }
}

impl Source<'_> {
    fn limit(&self, path: &mut Path) -> Result<Cow<'_, Matrix>> {
        match self {
            Self::Urns(urns) => urns.limit(path).map(Cow::Owned),
            Self::Edges(edges) => edges.limit(path).map(Cow::Owned),
            Self::Drawn(matrix) => Ok(Cow::Borrowed(matrix)),
        }
    }
}

/// Gives row i of `out` to chain i mod `chains`, which sweeps once for each of its rows.
fn by_chains<T: Send>(
    engine: &mut Engine,
    edges: &Edges,
    chains: usize,
    cost: f64,
    (out, width): (&mut [T], usize),
    task: &Task<T>,
) -> Result<()> {
    let chain = Tilted::new(edges, engine)?;
    let draws = out.len() / width;
    let mut turns: Vec<Vec<_>> = (0..chains.min(draws)).map(|_| Vec::new()).collect();
    out.chunks_mut(width).enumerate().for_each(|(draw, row)| turns[draw % chains].push(row));
    let cost = (chain.cost() + cost) * (draws / chains + 100) as f64;
    engine.fill(Purpose::Sweep, cost, (&mut turns, 1), |path, rows| {
        let mut position = chain.warm_up(path)?;
        rows[0].iter_mut().try_for_each(|row| {
            chain.sweep(&mut position, path)?;
            task(&Source::Drawn(&chain.matrix(&position, &mut path.rng)), path, row)
        })
    })
}

/// A Markov chain with a known matrix.
struct Tabled {
    table: Alias,
    /// `Matrix::shift` of each row, for orders above one.
    shifts: Option<Vec<usize>>,
    start: usize,
}

impl Rule for Tabled {
    type State = usize;
    type Observation = u32;

    fn start(&self, _: usize) -> usize {
        self.start
    }

    #[inline(always)]
    fn draw(&self, row: &usize, rng: &mut Stream) -> u32 {
        self.table.draw(*row, rng)
    }

    #[inline(always)]
    fn observe(&self, row: &mut usize, state: u32) {
        *row = self.shifts.as_ref().map_or(0, |shifts| shifts[*row]) + state as usize;
    }
}
