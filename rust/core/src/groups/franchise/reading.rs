//! The numbers that are read from a seating. Those of one row come from one future.

use super::futures::Walker;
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

/// How many more draws each group makes, and whether its data count too. `None` is the limit.
pub type Horizon = Option<(usize, bool)>;

impl Franchise<'_> {
    fn width(&self, reading: &Reading, horizon: Horizon) -> usize {
        match reading {
            Reading::Parameters => 4,
            Reading::Tables | Reading::NewSpecies(_) | Reading::SharedSpecies(_) => 1,
            Reading::Chances(pairs) => pairs.len(),
            Reading::Shares(groups) => groups.len() * (self.known + 1),
            Reading::Steps(groups) => groups.len() * horizon.map_or(0, |(steps, _)| steps),
        }
    }

    /// Advances the chains, and fills each row of `out` with the `readings` side by side.
    pub fn run(
        &self,
        engine: &mut Engine,
        states: &mut [Seating],
        pace: Pace,
        (readings, horizon): (&[Reading], Horizon),
        out: &mut [f64],
    ) -> Result<()> {
        let width = readings.iter().map(|reading| self.width(reading, horizon)).sum();
        let steps = horizon.map_or(0, |(steps, _)| steps) * self.customers.len().max(1);
        let chain = Walked(self, 15.0 * steps as f64);
        engine.sweep(&chain, states, pace, (out, width), |seating, path, row| {
            self.read(seating, readings, horizon, row, path)
        })
    }

    pub(super) fn read(
        &self,
        seating: &Seating,
        readings: &[Reading],
        horizon: Horizon,
        mut row: &mut [f64],
        path: &mut Path,
    ) -> Result<()> {
        let mut future = Future {
            franchise: self,
            seating,
            horizon,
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
                        let slots = out[column..].iter_mut().step_by(groups.len());
                        let drawn = walker.walk(group, steps, path)?;
                        slots.zip(drawn).for_each(|(slot, species)| *slot = f64::from(species));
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
    horizon: Horizon,
    walked: Option<Walks<'a>>,
    oracle: Option<Vec<f64>>,
    shares: rustc_hash::FxHashMap<usize, Vec<f64>>,
}

struct Walks<'a> {
    walker: Walker<'a>,
    /// Each known group's draws, and the number of new species among them all.
    drawn: Vec<Vec<u32>>,
    discovered: usize,
}

impl<'a> Future<'a> {
    fn walked(&mut self, path: &mut Path) -> Result<&mut Walks<'a>> {
        require!(self.horizon.is_some(), "the number of species needs a horizon");
        let walks = match self.walked.take() {
            Some(walks) => walks,
            None => {
                let mut walker = Walker::new(self.franchise, self.seating);
                let (groups, steps) =
                    (self.franchise.customers.len(), self.horizon.unwrap_or_default().0);
                let drawn = (0..groups)
                    .map(|group| walker.walk(group, steps, path))
                    .collect::<Result<_>>()?;
                Walks { discovered: walker.discovered(), walker, drawn }
            }
        };
        Ok(self.walked.insert(walks))
    }

    /// The species and the count of each cell that is part of a group's population.
    fn data(&self, group: usize) -> impl Iterator<Item = (u32, u32)> + use<'a> {
        let (franchise, counted) = (self.franchise, self.horizon.unwrap_or_default().1);
        let cells = if counted { franchise.cells(group) } else { 0..0 };
        cells.map(move |cell| (franchise.species[cell], franchise.counts[cell]))
    }

    fn shares(&mut self, group: usize, out: &mut [f64], path: &mut Path) -> Result<()> {
        let (franchise, seating) = (self.franchise, self.seating);
        if let Some(shares) = self.shares.get(&group) {
            out.copy_from_slice(shares);
            return Ok(());
        }
        if let Some((steps, _)) = self.horizon {
            let (data, walks) = (self.data(group), self.walked(path)?);
            let drawn = match walks.drawn.get(group) {
                Some(drawn) => drawn,
                None => &walks.walker.walk(group, steps, path)?,
            };
            out.fill(0.0);
            for (species, count) in data.chain(drawn.iter().map(|&species| (species, 1))) {
                out[franchise.known.min(species as usize)] += f64::from(count);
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
        let mut counts = vec![0; known + walks.discovered];
        walks.drawn.iter().flatten().for_each(|&species| counts[species as usize] += 1);
        Ok(counts[known..].iter().filter(|&&count| count >= times).count())
    }

    fn shared(&mut self, groups: &[usize], path: &mut Path) -> Result<usize> {
        // For each species, how many of the first groups in a row hold it.
        let mut streaks = vec![0; self.franchise.known + self.walked(path)?.discovered];
        for (rank, &group) in groups.iter().enumerate() {
            let data = self.data(group).map(|(species, _)| species);
            for species in data.chain(self.walked(path)?.drawn[group].iter().copied()) {
                let streak = &mut streaks[species as usize];
                *streak += usize::from(*streak == rank);
            }
        }
        Ok(streaks.into_iter().filter(|&streak| streak == groups.len()).count())
    }
}
