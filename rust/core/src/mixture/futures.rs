//! The futures of Newton's rule, with the sample space cut into narrow cells.
//!
//! The rule learns which cell each future observation fell in, which keeps it an exact martingale.

use super::operator::{Across, Operator, PATHS};
use super::{read, urn};
use crate::Result;
use crate::engine::limit::{Recursion, Schedule, Step};
use crate::engine::{Engine, Path, Purpose};
use crate::error::require;
use crate::numerics::{random, vector};
use crate::population::Table;

/// The noise of so many draws is lost in single precision.
const ENDLESS: f64 = 1e15;

/// A sequence of weights, as a power law between its values at some steps, which ascend.
#[derive(Clone, Copy)]
pub struct Weights<'a> {
    steps: &'a [f64],
    values: &'a [f64],
}

impl<'a> Weights<'a> {
    pub fn new(steps: &'a [f64], values: &'a [f64]) -> Result<Self> {
        require!(steps.len() > 1 && steps.len() == values.len(), "each step needs a weight");
        Ok(Self { steps, values })
    }

    pub fn at(self, step: f64) -> f64 {
        let Self { steps, values } = self;
        let left = steps[1..steps.len() - 1].partition_point(|&known| known <= step);
        if step == steps[left] {
            return values[left];
        }
        let share = (step / steps[left]).ln() / (steps[left + 1] / steps[left]).ln();
        values[left] * (values[left + 1] / values[left]).powf(share)
    }
}

pub struct Newton<'a> {
    pub mixing: &'a [f64],
    /// A row for each point of the grid, with the probability of each cell.
    pub chances: Table<'a>,
    pub weights: Weights<'a>,
    pub seen: u64,
}

/// The chances in the forms that steps read.
struct Tables {
    cells: usize,
    cumulative: Vec<f64>,
    by_cell: Vec<f64>,
}

impl Recursion for Newton<'_> {
    fn literal(&self, steps: u64) -> Schedule<'_> {
        Schedule::literal(|step| self.weights.at(step), self.seen, steps)
    }

    fn shortcut(&self, horizon: Option<u64>) -> Result<Schedule<'_>> {
        Schedule::urns(|step| self.weights.at(step), self.seen, horizon)
    }

    fn ends(&self, engine: &mut Engine, schedule: &Schedule, out: &mut [f64]) -> Result<()> {
        let (tables, points, pools) = (self.tables()?, self.mixing.len(), schedule.shortcuts());
        let cells = if pools > 0 { tables.cells } else { 0 };
        let operator = Operator::new((cells, points), 1e-9, |cell, at| self.chances.row(at)[cell]);
        let cost = self.cost(schedule) + pools as f64 * (operator.cost() + 50.0 * cells as f64);
        engine.fill_blocks(Purpose::Walk, cost, PATHS, (out, points), |paths, rows| {
            rows.chunks_mut(points).for_each(|row| row.copy_from_slice(self.mixing));
            for step in schedule.steps() {
                paths[0].watch.check()?;
                if step.concentration > 0.0 {
                    pool(&operator, cells, step, paths, rows);
                } else {
                    for (path, row) in paths.iter_mut().zip(rows.chunks_mut(points)) {
                        tables.step(step.weight, path, row);
                    }
                }
            }
            Ok(())
        })
    }

    /// An observation is the point that was drawn, and its level in that point's law.
    fn record(&self, engine: &mut Engine, schedule: &Schedule, out: &mut [f64]) -> Result<()> {
        let (tables, shape) = (self.tables()?, (out, 2 * schedule.count() as usize));
        engine.fill(Purpose::Walk, self.cost(schedule), shape, |path, record| {
            let mut mixing = self.mixing.to_vec();
            for (step, slot) in schedule.steps().zip(record.as_chunks_mut().0) {
                path.watch.check()?;
                *slot = tables.step(step.weight, path, &mut mixing);
            }
            Ok(())
        })
    }
}

impl Newton<'_> {
    fn cost(&self, schedule: &Schedule) -> f64 {
        schedule.count() as f64 * (80 + self.mixing.len() / 2) as f64
    }

    fn tables(&self) -> Result<Tables> {
        let (points, cells) = (self.chances.rows(), self.chances.columns());
        require!(points > 0 && points == self.mixing.len(), "each point needs its chances");
        let mut cumulative = self.chances.slice(0, points).to_vec();
        cumulative.chunks_mut(cells).for_each(vector::accumulate);
        let by_cell = (0..cells).flat_map(|cell| self.chances.column(cell)).collect();
        Ok(Tables { cells, cumulative, by_cell })
    }
}

impl Tables {
    fn step(&self, weight: f64, path: &mut Path, mixing: &mut [f64]) -> [f64; 2] {
        let point = random::pick(mixing, random::uniform(&mut path.rng));
        let level = read::level(&mut path.rng);
        let cumulative = &self.cumulative[point * self.cells..][..self.cells];
        let cell = random::locate(cumulative, level * cumulative[self.cells - 1]);
        let chances = &self.by_cell[cell * mixing.len()..][..mixing.len()];
        let gain = weight / vector::dot(chances, mixing);
        for (mass, chance) in mixing.iter_mut().zip(chances) {
            *mass *= 1.0 - weight + gain * chance;
        }
        [point as f64, level]
    }
}

/// Averages the update over the draws of an urn around each path's prediction.
fn pool(operator: &Operator, cells: usize, step: Step, paths: &mut [Path], rows: &mut [f64]) {
    let points = rows.len() / paths.len();
    let (mut mixing, mut predicted) = (Across::zeros(points), Across::zeros(cells));
    for (lane, row) in rows.chunks(points).enumerate() {
        mixing.iter_mut().zip(row).for_each(|(to, mass)| to.0[lane] = mass.max(1e-20) as f32);
    }
    operator.predict(&mixing, &mut predicted);
    let (mut shares, mut balls, mut drawn) =
        (predicted.clone(), vec![0.0; cells], vec![0.0; cells]);
    for (lane, path) in paths.iter_mut().enumerate() {
        for (balls, chance) in balls.iter_mut().zip(&predicted) {
            *balls = step.concentration * f64::from(chance.0[lane]);
        }
        urn::limit(&balls, &mut path.rng, &mut drawn);
        if step.draws < ENDLESS {
            random::multinomial(step.draws, &mut drawn, &mut path.rng);
            urn::normalise(&mut drawn);
        }
        for (to, &share) in shares.iter_mut().zip(&drawn) {
            to.0[lane] = if share > 1e-20 { share as f32 } else { 0.0 };
        }
    }
    let mut factors = mixing;
    operator.pull(&shares, &mut predicted, &mut factors);
    for (lane, row) in rows.chunks_mut(points).enumerate() {
        for (mass, factor) in row.iter_mut().zip(&factors) {
            *mass *= 1.0 - step.weight + step.weight * f64::from(factor.0[lane]);
        }
        urn::normalise(row);
    }
}
