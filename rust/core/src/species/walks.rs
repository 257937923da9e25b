//! Literal walks. Seen species are numbered class after class, and new ones on as they appear.

use super::Model;
use super::census::Tracking;
use super::community::{Detail, Drafter};
use super::family::Source;
use super::urn::{Seats, Urn, Walker};
use crate::Result;
use crate::engine::{Engine, Path, Purpose};
use crate::error::require;
use crate::numerics::random;

/// The most species that a path may list one by one.
const MOST_NAMED: f64 = 1e7;

pub struct Walks<'a> {
    model: &'a Model,
    seats: Seats<'a>,
    drafter: Drafter<'a>,
}

impl<'a> Walks<'a> {
    pub fn new(model: &'a Model) -> Self {
        let detail = Detail {
            tracking: Tracking::ALL,
            named: true,
            composed: false,
            sticks: 0,
            horizon: 1e9,
            smooth: false,
        };
        Self { model, seats: Seats::new(&model.start), drafter: Drafter::new(model, detail) }
    }

    /// Fills `out`, and returns the urn at the end if there is one.
    pub fn fill(&self, source: Source, path: &mut Path, out: &mut [i64]) -> Result<Option<Urn>> {
        // Before any data, the first item is the one that the model starts from.
        let skipped = usize::from(self.model.seen.items() == 0.0).min(out.len());
        let (first, rest) = out.split_at_mut(skipped);
        first.fill(0);
        if let Some(urn) = Urn::new(source, &self.model.start) {
            return Walker::new(urn, &self.seats).finish(rest, &mut path.rng, path.watch).map(Some);
        }
        let named = self.model.start.blocks();
        require!(
            named <= MOST_NAMED,
            "a walk of this rule lists each species, and the limit is {MOST_NAMED:e}"
        );
        let (census, _) = self.drafter.draw(source, &mut path.rng, path.watch)?;
        census.walk(named as usize, rest, &mut path.rng, path.watch).map(|()| None)
    }
}

/// Fills `out` with the species of each path's next `steps` items.
///
/// With `pending`, only those paths are drawn, and each has two more columns for the bits of a
/// [`super::Reading::Trial`].
pub fn simulate(
    engine: &mut Engine,
    model: &Model,
    steps: usize,
    pending: Option<&[bool]>,
    out: &mut [i64],
) -> Result<()> {
    let (walks, width) = (Walks::new(model), steps + if pending.is_some() { 2 } else { 0 });
    let cost =
        500.0 + 8.0 * steps as f64 + if model.has_urn() { 0.0 } else { walks.drafter.cost() };
    engine.fill(Purpose::Walk, cost, (out, width), |path, row| {
        if pending.is_none_or(|pending| pending[path.slot]) {
            let (source, _) = model.source(&mut path.rng);
            let (walk, trial) = row.split_at_mut(steps);
            if let (Some(urn), [log_total, slack]) = (walks.fill(source, path, walk)?, trial) {
                *log_total = urn.log_total_mass(&mut path.rng).to_bits() as i64;
                *slack = random::exponential(&mut path.rng).to_bits() as i64;
            }
        }
        Ok(())
    })
}
