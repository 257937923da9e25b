//! The reinforced Hoppe urn process: an urn for each context, whose draws are its successors.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::alias::Alias;
use super::matrix::Balls;
use super::{Hyperparameters, Matrix, Sparse, dirichlet_rows};
use crate::Result;
use crate::engine::{Path, Rule, Stream, Watch};
use crate::error::require;
use crate::numerics::{random, vector};

/// A thinned row breaks this many sticks off its black balls' share, and has as many equal atoms.
const ATOMS: usize = 4;

/// What the rows of base weights mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    /// One law for every urn.
    Shared,
    /// A law for the urns that end in each state.
    PerState,
    /// For each node of the hyperparameters, the shapes of a Dirichlet law on the shared base.
    Learned,
}

/// How much of the limiting matrix a draw lists.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Extent {
    Whole,
    /// The rows of these contexts alone.
    Only(Vec<u64>),
    /// The transitions seen and a few more, leaving the others to `Matrix::rest`. Entries keep
    /// their exact means and covariances. The base must be shared.
    Thinned,
}

pub struct Urns {
    pub(super) states: usize,
    /// The number of contexts.
    pub(super) rows: u64,
    /// The contexts that have been seen, ascending. Each has a row of `counts`.
    contexts: Vec<u64>,
    counts: Balls,
    kind: Base,
    bases: Balls,
    /// The concentration of an urn is its last state's factor times its node's.
    factors: Vec<f64>,
    concentrations: Vec<f64>,
    node_totals: Vec<f64>,
    pub(super) extent: Extent,
}

impl Urns {
    pub fn new(
        order: u32,
        (contexts, counts): (Vec<u64>, Sparse),
        (kind, bases): (Base, Sparse),
        factors: Vec<f64>,
        nodes: Hyperparameters,
        extent: Extent,
    ) -> Result<Self> {
        let states = factors.len();
        counts.check(states)?;
        bases.check(states)?;
        let laws = match kind {
            Base::Shared => 1,
            Base::PerState => states,
            Base::Learned => nodes.weights.len(),
        };
        require!(
            states > 0
                && (states as u64).checked_pow(order + 1).is_some()
                && contexts.len() == counts.rows()
                && bases.rows() == laws
                && (extent != Extent::Thinned || kind != Base::PerState)
                && nodes.concentrations.len() == nodes.weights.len(),
            "the parts of these urns do not fit together"
        );
        let mut node_totals = nodes.weights;
        vector::accumulate(&mut node_totals);
        Ok(Self {
            states,
            rows: (states as u64).pow(order),
            contexts,
            counts: Balls::new(counts),
            kind,
            bases: Balls::new(bases),
            factors,
            concentrations: nodes.concentrations,
            node_totals,
            extent,
        })
    }

    pub(super) fn drawn_rows(&self) -> u64 {
        if let Extent::Only(contexts) = &self.extent { contexts.len() as u64 } else { self.rows }
    }

    /// How many chances a drawn matrix lists.
    pub(super) fn entries(&self) -> f64 {
        let rows = self.drawn_rows() as f64;
        if self.extent == Extent::Thinned {
            return self.counts.rows.values.len() as f64 + (2 * ATOMS) as f64 * rows;
        }
        self.bases.rows.values.len() as f64 / self.bases.rows.rows() as f64 * rows
    }

    /// Each transition seen, as its context, its next state and its count.
    pub(super) fn seen(&self) -> impl Iterator<Item = (u64, usize, f64)> {
        self.contexts.iter().enumerate().flat_map(|(row, &context)| {
            self.counts.rows.entries(row).map(move |(state, count)| (context, state, count))
        })
    }

    fn node(&self, rng: &mut Stream) -> usize {
        let total = self.node_totals[self.node_totals.len() - 1];
        random::locate(&self.node_totals, random::uniform(rng) * total)
    }

    /// The row of `bases` for an urn that ends in `state`.
    fn base_of(&self, state: usize, node: usize) -> usize {
        match self.kind {
            Base::Shared => 0,
            Base::PerState => state,
            Base::Learned => node,
        }
    }

    /// The limit of one future: independent Dirichlet rows, given the hyperparameters.
    pub fn limit(&self, path: &mut Path) -> Result<Matrix> {
        let (rng, watch) = (&mut path.rng, path.watch);
        let node = self.node(rng);
        let mut shared = Cow::Borrowed(self.bases.rows.row(self.base_of(0, node)).1);
        if self.kind == Base::Learned {
            dirichlet_rows(shared.to_mut(), &[0, self.states], rng);
        }
        let mut rows = Sparse::with_capacity(self.drawn_rows() as usize, self.entries() as usize);
        let (thinned, mut next_seen) = (self.extent == Extent::Thinned, 0);
        for index in 0..self.drawn_rows() {
            watch.check()?;
            let (context, row) = match &self.extent {
                Extent::Only(only) => {
                    let context = only[index as usize];
                    (context, self.contexts.binary_search(&context).ok())
                }
                _ if self.contexts.get(next_seen) == Some(&index) => {
                    next_seen += 1;
                    (index, Some(next_seen - 1))
                }
                _ => (index, None),
            };
            let last = (context % self.states as u64) as usize;
            let black = self.concentrations[node] * self.factors[last];
            let counts = row.map_or((&[][..], &[][..]), |row| self.counts.rows.row(row));
            if thinned {
                rows.columns.extend(counts.0);
                rows.values.extend(counts.1);
                rows.push(0, black);
            } else {
                let (columns, own) = self.bases.rows.row(self.base_of(last, node));
                let law = if self.kind == Base::PerState { own } else { &shared };
                let start = rows.values.len();
                rows.columns.extend(columns);
                rows.values.extend(law.iter().map(|chance| (black * chance).max(1e-300)));
                let shapes = &mut rows.values[start..];
                for (&state, count) in counts.0.iter().zip(counts.1) {
                    let every = columns.len() == self.states;
                    let at = if every {
                        state as usize
                    } else {
                        columns.partition_point(|&each| each < state)
                    };
                    shapes[at] += count;
                }
            }
            rows.end_row();
        }
        dirichlet_rows(&mut rows.values, &rows.starts, rng);
        if !thinned {
            return Ok(Matrix::new(self.states, rows));
        }
        let mut base = Sparse::with_capacity(1, 0);
        base.columns = self.bases.rows.row(self.base_of(0, node)).0.to_vec();
        base.values = shared.into_owned();
        base.end_row();
        self.spread(&rows, &base, node, rng, watch)
    }

    /// Shares out each row's last entry, which is a Dirichlet process on `base`. After a few
    /// sticks, a mix of equal atoms and the base itself has the covariance of what remains.
    fn spread(
        &self,
        rows: &Sparse,
        base: &Sparse,
        node: usize,
        rng: &mut Stream,
        watch: &Watch,
    ) -> Result<Matrix> {
        let table = Alias::new(base);
        let mut listed = Sparse::with_capacity(rows.rows(), self.entries() as usize);
        let mut shares = Vec::with_capacity(rows.rows());
        for (row, factor) in (0..rows.rows()).zip(self.factors.iter().cycle()) {
            watch.check()?;
            let (black, (columns, chances)) = (self.concentrations[node] * factor, rows.row(row));
            let known = chances.len() - 1;
            listed.columns.extend(&columns[..known]);
            listed.values.extend(&chances[..known]);
            let mut left = chances[known];
            for _ in 0..ATOMS {
                let kept = left * (-random::exponential(rng) / black).exp();
                listed.push(table.draw(0, rng), left - kept);
                left = kept;
            }
            let atoms = (black + 1.0).floor().min(ATOMS as f64);
            let lumped = left * (atoms / (black + 1.0)).sqrt();
            (0..atoms as usize).for_each(|_| listed.push(table.draw(0, rng), lumped / atoms));
            listed.end_row();
            shares.push(left - lumped);
        }
        let mut law = vec![0.0; self.states];
        base.entries(0).for_each(|(state, chance)| law[state] = chance);
        Ok(Matrix { full: false, rest: Some((shares, law)), ..Matrix::new(self.states, listed) })
    }

    /// The process that starts from the urn of `context`, with hyperparameters drawn once.
    pub fn literal(&self, context: u64, rng: &mut Stream) -> Literal<'_> {
        Literal { urns: self, node: self.node(rng), context }
    }

    /// Fills `out` with the next few successors of each context in turn.
    pub fn successors(&self, path: &mut Path, out: &mut [i64]) -> Result<()> {
        let process = self.literal(0, &mut path.rng);
        let mut tour = process.start(path.slot);
        for (context, row) in out.chunks_mut(out.len() / self.rows as usize).enumerate() {
            for slot in row {
                path.watch.check()?;
                process.visit(&mut tour, context as u64);
                let ball = process.draw(&tour, &mut path.rng);
                process.add(&mut tour, ball);
                *slot = ball.0.into();
            }
        }
        Ok(())
    }
}

/// The urns, taken ball by ball.
pub struct Literal<'a> {
    urns: &'a Urns,
    node: usize,
    context: u64,
}

struct Urn {
    context: u64,
    /// Its row of counts, if it has one, and their total.
    seen: (usize, f64),
    black: f64,
    base: usize,
    added: Vec<u32>,
}

/// The urns that one future has opened.
#[derive(Default)]
pub struct Tour {
    opened: Vec<Urn>,
    index: FxHashMap<u64, usize>,
    current: usize,
    /// The colours that black balls have drawn from a learned base, which they reinforce.
    painted: Vec<u32>,
}

impl Literal<'_> {
    fn visit(&self, tour: &mut Tour, context: u64) {
        let urns = self.urns;
        tour.current = *tour.index.entry(context).or_insert_with(|| {
            let last = (context % urns.states as u64) as usize;
            let row = urns.contexts.binary_search(&context);
            tour.opened.push(Urn {
                context,
                seen: row.map_or((0, 0.0), |row| (row, urns.counts.total(row))),
                black: urns.concentrations[self.node] * urns.factors[last],
                base: urns.base_of(last, self.node),
                added: Vec::new(),
            });
            tour.opened.len() - 1
        });
    }

    fn add(&self, tour: &mut Tour, (state, black): (u32, bool)) {
        tour.opened[tour.current].added.push(state);
        if black && self.urns.kind == Base::Learned {
            tour.painted.push(state);
        }
    }
}

impl Rule for Literal<'_> {
    type State = Tour;
    /// The next state, and whether a black ball chose it.
    type Observation = (u32, bool);

    fn start(&self, _: usize) -> Tour {
        let mut tour = Tour::default();
        self.visit(&mut tour, self.context);
        tour
    }

    fn draw(&self, tour: &Tour, rng: &mut Stream) -> (u32, bool) {
        let (urn, urns) = (&tour.opened[tour.current], self.urns);
        let (added, (row, seen)) = (urn.added.len() as f64, urn.seen);
        let position = random::uniform(rng) * (added + seen + urn.black);
        if position < added {
            return (urn.added[position as usize], false);
        }
        if position - added < seen {
            return (urns.counts.at(row, position - added), false);
        }
        (urns.bases.draw_with(urn.base, &tour.painted, rng), true)
    }

    fn observe(&self, tour: &mut Tour, ball: (u32, bool)) {
        self.add(tour, ball);
        let (states, rows) = (self.urns.states as u64, self.urns.rows);
        let shift =
            if rows == states { 0 } else { tour.opened[tour.current].context * states % rows };
        self.visit(tour, shift + u64::from(ball.0));
    }
}
