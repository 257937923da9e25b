//! The numbers that are read from a seating. Those of one row come from one future.

use super::walker::{Needed, Tally, Walker};
use super::{Franchise, Seating, oracle_urn};
use crate::Result;
use crate::engine::{Chain, Engine, Pace, Path};
use crate::error::require;
use crate::numerics::random;

/// Groups are numbered, and any number past the last is a new group.
pub enum Reading {
    /// The groups' discount and concentration, and then the oracle's.
    Parameters,
    /// The tables of all groups together.
    Tables,
    /// For each pair, the chance that its group draws its species next.
    Chances(Vec<(usize, u32)>),
    /// For each of these groups, the share of each known species and then of all others.
    Shares(Vec<usize>),
    /// How many species beyond the known ones the known groups draw at least this often.
    NewSpecies(u32),
    /// How many species each of these known groups holds.
    SharedSpecies(Vec<usize>),
    /// The next species of these groups, taking turns.
    Steps(Vec<usize>),
}

/// A finite population: `steps` more draws in each group.
#[derive(Clone, Copy, Default)]
pub struct Horizon {
    pub steps: usize,
    pub with_data: bool,
    /// Whether to take every step, where drawing whole tables would be quicker.
    pub literal: bool,
}

impl Franchise<'_> {
    fn width(&self, reading: &Reading, horizon: Option<Horizon>) -> usize {
        match reading {
            Reading::Parameters => 4,
            Reading::Tables | Reading::NewSpecies(_) | Reading::SharedSpecies(_) => 1,
            Reading::Chances(pairs) => pairs.len(),
            Reading::Shares(groups) => groups.len() * (self.known + 1),
            Reading::Steps(groups) => groups.len() * horizon.unwrap_or_default().steps,
        }
    }

    /// Advances the chains, and fills each row of `out` with the `readings` side by side.
    pub fn run(
        &self,
        engine: &mut Engine,
        states: &mut [Seating],
        pace: Pace,
        (readings, horizon): (&[Reading], Option<Horizon>),
        out: &mut [f64],
    ) -> Result<()> {
        let width = readings.iter().map(|reading| self.width(reading, horizon)).sum();
        let steps = horizon.unwrap_or_default().steps * self.customers.len().max(1);
        let chain = Walked(self, 15.0 * steps as f64);
        engine.sweep(&chain, states, pace, (out, width), |seating, path, row| {
            self.read(seating, readings, horizon, row, path)
        })
    }

    pub(super) fn read(
        &self,
        seating: &Seating,
        readings: &[Reading],
        horizon: Option<Horizon>,
        mut row: &mut [f64],
        path: &mut Path,
    ) -> Result<()> {
        let with_data = horizon.unwrap_or_default().with_data;
        let need = |reading: &Reading| match reading {
            Reading::SharedSpecies(_) if with_data => Needed::NewTables,
            Reading::SharedSpecies(_) | Reading::Shares(_) => Needed::Everything,
            _ => Needed::NewSpecies,
        };
        let needed = readings.iter().map(need).max().unwrap_or(Needed::Everything);
        let mut future = Future {
            franchise: self,
            seating,
            horizon,
            needed,
            walked: None,
            oracle: None,
            shares: Default::default(),
        };
        for reading in readings {
            let out;
            (out, row) = row.split_at_mut(self.width(reading, horizon));
            match reading {
                Reading::Parameters => {
                    let levels = [seating.group, seating.oracle];
                    out.copy_from_slice(
                        levels.map(|rule| [rule.discount, rule.concentration]).as_flattened(),
                    );
                }
                Reading::Tables => out[0] = seating.tables.iter().copied().map(f64::from).sum(),
                Reading::Chances(pairs) => self.chances(seating, pairs, out),
                Reading::Shares(groups) => {
                    for (&group, out) in groups.iter().zip(out.chunks_mut(self.known + 1)) {
                        future.shares(group, out, path)?;
                    }
                }
                Reading::NewSpecies(times) => out[0] = future.novel(*times, path)? as f64,
                Reading::SharedSpecies(groups) => out[0] = future.shared(groups, path)? as f64,
                Reading::Steps(groups) => {
                    let (mut walker, steps) =
                        (Walker::new(self, seating), out.len() / groups.len());
                    for (column, &group) in groups.iter().enumerate() {
                        let mut slot = column;
                        walker.walk(group, steps, path, |species| {
                            out[slot] = f64::from(species);
                            slot += groups.len();
                        })?;
                    }
                }
            }
        }
        Ok(())
    }
}

/// The franchise's chain, with the cost of walking to a horizon added to that of a sweep.
struct Walked<'a>(&'a Franchise<'a>, f64);

impl Chain for Walked<'_> {
    type State = Seating;

    fn cost(&self) -> f64 {
        self.0.cost() + self.1
    }

    fn sweep(&self, seating: &mut Seating, path: &mut Path) -> Result<()> {
        self.0.sweep(seating, path)
    }
}

/// One future of a seating, drawn as far as the readings need it.
struct Future<'a> {
    franchise: &'a Franchise<'a>,
    seating: &'a Seating,
    horizon: Option<Horizon>,
    needed: Needed,
    walked: Option<Walks<'a>>,
    oracle: Option<Vec<f64>>,
    shares: rustc_hash::FxHashMap<usize, Vec<f64>>,
}

struct Walks<'a> {
    walker: Walker<'a>,
    /// Each known group's draws, and the number of new species among them all.
    drawn: Vec<Tally>,
    discovered: usize,
}

impl<'a> Future<'a> {
    fn walked(&mut self, path: &mut Path) -> Result<&mut Walks<'a>> {
        require!(self.horizon.is_some(), "the number of species needs a horizon");
        let walks = match self.walked.take() {
            Some(walks) => walks,
            None => {
                let wanted = (self.horizon.unwrap_or_default(), self.needed);
                let mut walker =
                    Walker::tallying(self.franchise, self.seating, wanted, &mut path.rng);
                let drawn = (0..self.franchise.customers.len())
                    .map(|group| walker.tally(group, wanted, path))
                    .collect::<Result<_>>()?;
                Walks { discovered: walker.discovered(), walker, drawn }
            }
        };
        Ok(self.walked.insert(walks))
    }

    /// The species and the count of each cell that is part of a group's population.
    fn data(&self, group: usize) -> impl Iterator<Item = (u32, f64)> + use<'a> {
        let (franchise, counted) = (self.franchise, self.horizon.unwrap_or_default().with_data);
        let cells = if counted { franchise.cells(group) } else { 0..0 };
        cells.map(move |cell| (franchise.species[cell], franchise.counts[cell].into()))
    }

    fn shares(&mut self, group: usize, out: &mut [f64], path: &mut Path) -> Result<()> {
        let (franchise, seating) = (self.franchise, self.seating);
        if let Some(shares) = self.shares.get(&group) {
            out.copy_from_slice(shares);
            return Ok(());
        }
        if let Some(horizon) = self.horizon {
            let (data, walks) = (self.data(group), self.walked(path)?);
            let drawn = match walks.drawn.get(group) {
                Some(drawn) => drawn,
                None => &walks.walker.tally(group, (horizon, Needed::Everything), path)?,
            };
            out.fill(0.0);
            for (species, count) in data.chain(drawn.iter().copied()) {
                out[franchise.known.min(species as usize)] += count;
            }
            let total: f64 = out.iter().sum();
            require!(total > 0.0, "horizon=0 leaves a group empty; it must be at least 1");
            out.iter_mut().for_each(|count| *count /= total);
        } else {
            let oracle = self.oracle.get_or_insert_with(|| {
                let mut weights = oracle_urn(&seating.oracle, &franchise.servings(seating));
                random::dirichlet(&mut weights, &mut path.rng);
                weights
            });
            franchise.limit(seating, group, oracle, out, path)?;
        }
        self.shares.insert(group, out.to_vec());
        Ok(())
    }

    fn novel(&mut self, times: u32, path: &mut Path) -> Result<usize> {
        let (known, walks) = (self.franchise.known, self.walked(path)?);
        let mut counts = vec![0.0; known + walks.discovered];
        walks
            .drawn
            .iter()
            .flatten()
            .for_each(|&(species, count)| counts[species as usize] += count);
        Ok(counts[known..].iter().filter(|&&count| count >= f64::from(times)).count())
    }

    fn shared(&mut self, groups: &[usize], path: &mut Path) -> Result<usize> {
        // For each species, how many of the first groups in a row hold it.
        let mut streaks = vec![0; self.franchise.known + self.walked(path)?.discovered];
        for (rank, &group) in groups.iter().enumerate() {
            for (species, _) in
                self.data(group).chain(self.walked(path)?.drawn[group].iter().copied())
            {
                let streak = &mut streaks[species as usize];
                *streak += usize::from(*streak == rank);
            }
        }
        Ok(streaks.into_iter().filter(|&streak| streak == groups.len()).count())
    }
}
