//! What is read from one state of the chain: its parameters, its futures, and held-out sequences.

use super::filter::{Filter, Sequences};
use super::{Hmm, State};
use crate::Result;
use crate::engine::{Path, Stream};
use crate::latent::components::Law;
use crate::latent::triangle::add_scaled;
use crate::latent::{Ask, Query};
use crate::numerics::random;
use crate::population::Table;

pub fn read(
    hmm: &Hmm,
    state: &State,
    query: Query,
    path: &mut Path,
    out: &mut [f64],
) -> Result<()> {
    let (partition, columns) = (&state.partition, hmm.data.columns());
    match query.ask {
        Ask::Fit => out[0] = state.fit,
        Ask::Hyperparameters => out.copy_from_slice(&state.urns.settings()),
        Ask::Changes => {
            out[0] = 0.0;
            for (time, pair) in (1..).zip(partition.labels.windows(2)) {
                out[time] = f64::from(pair[0] != pair[1] && !hmm.begins[time]);
            }
        }
        Ask::Parameters => {
            let laws = Limit::draw(state, &mut path.rng).laws;
            let closest = partition.matched(query.values).closest;
            for (out, &drawn) in out.chunks_mut(out.len() / closest.len()).zip(&closest) {
                out.copy_from_slice(&laws[drawn].parameters());
            }
        }
        Ask::Transitions => Limit::draw(state, &mut path.rng).transitions(query.values, out),
        Ask::LogDensity | Ask::LogDensityOnward => {
            let (limit, data) =
                (Limit::draw(state, &mut path.rng), Table::new(query.values, columns)?);
            hmm.base.check(data)?;
            out[0] = limit.log_density(data, query.ask == Ask::LogDensityOnward, path)?;
        }
        Ask::Future | Ask::FutureStates => {
            let (steps, shown) = (query.values[0] as usize, query.ask == Ask::Future);
            let (width, mut observation) = (if shown { columns } else { 1 }, vec![0.0; columns]);
            // The reference follows the number of steps, and new states are numbered after its own.
            let matching = (!shown).then(|| partition.matched(&query.values[1..]));
            for out in out.chunks_mut(steps * width) {
                let mut walk = Walk::new(Limit::draw(state, &mut path.rng));
                for out in out.chunks_mut(width) {
                    path.watch.check()?;
                    let now = walk.step(&mut path.rng);
                    walk.limit.laws[now].sample(&mut path.rng, &mut observation);
                    match &matching {
                        None => out.copy_from_slice(&observation),
                        Some(matching) => {
                            let unseen = || now - partition.clusters() + matching.closest.len();
                            out[0] = matching.names.get(now).copied().unwrap_or_else(unseen) as f64;
                        }
                    }
                }
            }
        }
        _ => partition.read(
            query,
            || state.base.draw_each(&partition.tallies, &mut path.rng),
            out,
        )?,
    }
    Ok(())
}

/// The visited states' emissions and transitions. Each row ends with all unvisited states.
struct Limit<'a> {
    state: &'a State,
    laws: Vec<Law>,
    rows: Vec<Vec<f64>>,
}

impl<'a> Limit<'a> {
    fn draw(state: &'a State, rng: &mut Stream) -> Self {
        let laws = state.base.draw_each(&state.partition.tallies, rng);
        Self { state, laws, rows: state.urns.rows(&state.counts, rng) }
    }

    /// Among the reference's states, given that the chain stays among them.
    fn transitions(&self, reference: &[f64], out: &mut [f64]) {
        let matching = self.state.partition.matched(reference);
        let sizes: Vec<_> = self.state.partition.sizes().collect();
        out.fill(0.0);
        for (name, out) in out.chunks_mut(matching.closest.len()).enumerate() {
            let mut own: Vec<_> = (0..sizes.len()).filter(|&k| matching.names[k] == name).collect();
            if own.is_empty() {
                own.push(matching.closest[name]);
            }
            for from in own {
                let named = matching.names.iter().zip(&self.rows[from]);
                named.for_each(|(&to, chance)| out[to] += sizes[from] * chance);
            }
            // A row that the data never left may have all its weight on unvisited states.
            out[name] += f64::MIN_POSITIVE;
            let total: f64 = out.iter().sum();
            out.iter_mut().for_each(|chance| *chance /= total);
        }
    }

    /// One more state, which emits as a new one would, stands for all that were not visited.
    fn log_density(mut self, data: Table, onward: bool, path: &Path) -> Result<f64> {
        let urns = &self.state.urns;
        let oracle = [&urns.weights[..], &[urns.rest]].concat();
        let total = urns.concentration + urns.stickiness;
        let mut unvisited = vec![0.0; oracle.len()];
        unvisited[self.laws.len()] = urns.stickiness / total;
        add_scaled(&mut unvisited, urns.concentration / total, &oracle);
        let last = self.state.partition.labels.last().filter(|_| onward);
        let first = last.map_or(oracle, |&last| self.rows[last as usize].clone());
        self.rows.extend([unvisited, first]);
        self.laws.push(self.state.base.fresh());
        let begins: Vec<_> = (0..data.rows()).map(|time| time == 0).collect();
        let (sequences, none) = (Sequences { data, begins: &begins }, vec![0.0; self.laws.len()]);
        Filter::default().forward(sequences, (&self.laws, &none), &self.rows, path.watch)
    }
}

/// The hierarchical urn scheme, for whatever the [`Limit`] leaves open.
struct Walk<'a> {
    limit: Limit<'a>,
    now: Option<usize>,
    /// The balls added to each state's urn. A visited state's holds only unvisited colours.
    balls: Vec<Vec<usize>>,
    /// The unvisited colours in the oracle's urn.
    oracle: Vec<usize>,
}

impl<'a> Walk<'a> {
    fn new(limit: Limit<'a>) -> Self {
        let now = limit.state.partition.labels.last().map(|&last| last as usize);
        Self { balls: vec![Vec::new(); limit.laws.len()], limit, now, oracle: Vec::new() }
    }

    fn step(&mut self, rng: &mut Stream) -> usize {
        let next = match self.now {
            Some(now) => self.leave(now, rng),
            None => self.unvisited(rng),
        };
        *self.now.insert(next)
    }

    fn leave(&mut self, now: usize, rng: &mut Stream) -> usize {
        let (urns, visited) = (&self.limit.state.urns, self.limit.rows.len());
        let (mut own, mut black) = (urns.stickiness, urns.concentration);
        if let Some(row) = self.limit.rows.get(now) {
            match random::pick(row, random::uniform(rng)) {
                next if next < visited => return next,
                _ => (own, black) = (0.0, black * urns.rest),
            }
        }
        let added = self.balls[now].len() as f64;
        let next = match random::uniform(rng) * (added + own + black) {
            position if position < added => self.balls[now][position as usize],
            position if position < added + own => now,
            _ if now < visited => self.unvisited(rng),
            _ => match random::uniform(rng) - urns.rest {
                position if position >= 0.0 && visited > 0 => random::pick(&urns.weights, position),
                _ => self.unvisited(rng),
            },
        };
        self.balls[now].push(next);
        next
    }

    fn unvisited(&mut self, rng: &mut Stream) -> usize {
        let State { urns, base, .. } = self.limit.state;
        let position =
            random::uniform(rng) * (self.oracle.len() as f64 + urns.oracle_concentration);
        let colour = self.oracle.get(position as usize).copied().unwrap_or_else(|| {
            self.limit.laws.push(base.draw(&base.empty(), rng));
            self.balls.push(Vec::new());
            self.balls.len() - 1
        });
        self.oracle.push(colour);
        colour
    }
}
