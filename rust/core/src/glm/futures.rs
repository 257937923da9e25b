//! A regression's future: draw covariates, draw a response from the prediction, and take a step.

use rand::RngExt;

use super::Family;
use super::expansion::add_scaled;
use crate::Result;
use crate::engine::limit::{Recursion, Schedule};
use crate::engine::{Engine, Path, Purpose};
use crate::error::require;
use crate::population::Table;

/// The range of the number of steps that stand for a long future. Five for each observation seen
/// would also match the skewness, which has all but gone by the upper end.
const MERGED_STEPS: (u64, u64) = (1024, 2048);

/// Step i adds (y − mean)/i times the direction of the row that it drew, which is a martingale.
pub struct Futures<'a> {
    pub family: Family,
    pub dispersion: f64,
    pub seen: u64,
    pub coefficients: &'a [f64],
    /// Equally likely rows of terms, and the direction in which each moves the coefficients.
    pub design: Table<'a>,
    pub directions: Table<'a>,
}

impl Recursion for Futures<'_> {
    fn literal(&self, steps: u64) -> Schedule<'_> {
        Schedule::literal(f64::recip, self.seen, steps)
    }

    fn shortcut(&self, horizon: Option<u64>) -> Result<Schedule<'_>> {
        let budget = (5 * self.seen).clamp(MERGED_STEPS.0, MERGED_STEPS.1) as usize;
        Schedule::merged(f64::recip, self.seen, horizon, budget)
    }

    fn ends(&self, engine: &mut Engine, schedule: &Schedule, out: &mut [f64]) -> Result<()> {
        let shape = (out, self.coefficients.len());
        engine.fill(Purpose::Walk, self.cost(schedule), shape, |path, end| {
            self.walk(schedule, path, end, |_, _| ())
        })
    }

    /// An observation is the number of the row that was drawn, and the response.
    fn record(&self, engine: &mut Engine, schedule: &Schedule, out: &mut [f64]) -> Result<()> {
        let shape = (out, 2 * schedule.count() as usize);
        engine.fill(Purpose::Walk, self.cost(schedule), shape, |path, record| {
            let mut slots = record.as_chunks_mut().0.iter_mut();
            self.walk(schedule, path, &mut self.coefficients.to_vec(), |row, y| {
                slots.next().into_iter().for_each(|slot| *slot = [row as f64, y]);
            })
        })
    }
}

impl Futures<'_> {
    fn cost(&self, schedule: &Schedule) -> f64 {
        schedule.count() as f64 * (30 + self.coefficients.len()) as f64
    }

    fn walk(
        &self,
        schedule: &Schedule,
        path: &mut Path,
        coefficients: &mut [f64],
        mut visit: impl FnMut(usize, f64),
    ) -> Result<()> {
        let rows = self.design.rows();
        require!(rows > 0 && rows == self.directions.rows(), "each row needs a direction");
        coefficients.copy_from_slice(self.coefficients);
        for step in schedule.steps() {
            path.watch.check()?;
            let row = path.rng.random_range(..rows);
            let terms = self.design.row(row).iter();
            let mean = self.family.mean(terms.zip(&*coefficients).map(|(x, beta)| x * beta).sum());
            let y = self.family.draw(mean, self.dispersion, &mut path.rng);
            add_scaled(coefficients, step.weight * (y - mean), self.directions.row(row));
            visit(row, y);
        }
        require!(
            coefficients.iter().all(|each| each.is_finite()),
            "some futures diverge, as the first steps are too large; fit more rows first"
        );
        Ok(())
    }
}
