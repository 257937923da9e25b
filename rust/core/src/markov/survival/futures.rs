//! The futures of the urns: limiting curves, finite populations, and single lifetimes.

use rand::RngExt;

use super::curve::compound;
use super::readings::Tracker;
use super::{Hazards, Readings};
use crate::Result;
use crate::engine::{Engine, Path, Purpose};
use crate::error::require;
use crate::numerics::dirichlet::{RUN, Run};
use crate::numerics::lanes::Key;
use crate::numerics::{polya, random, vector};

/// The subjects of a finite population.
#[derive(Clone, Copy)]
pub struct Subjects<'a> {
    /// How many are known to have died in each cell.
    pub deaths: &'a [f64],
    /// How many have their fate still to draw from each cell on, and lastly from past the end.
    pub joining: &'a [f64],
    /// Whether to reinforce the urns subject by subject, where a jump would be quicker.
    pub literal: bool,
}

impl Hazards<'_> {
    /// Stores the readings of each path's limiting curve, or of the curve of some `subjects`.
    pub fn read(
        &self,
        engine: &mut Engine,
        readings: &Readings,
        subjects: Option<Subjects>,
        out: &mut [f64],
    ) -> Result<()> {
        let cells = self.times.len();
        let gaps: Vec<_> =
            self.times.iter().zip([0.0].iter().chain(self.times)).map(|(a, b)| a - b).collect();
        let (mut size, mut cost) = (0.0, self.cost());
        if let Some(Subjects { deaths, joining, literal }) = subjects {
            require!(
                deaths.len() == cells && joining.len() == cells + 1,
                "the subjects do not fit the cells"
            );
            size = deaths.iter().chain(joining).sum();
            cost = 20.0 * cells as f64 + if literal { 30.0 * size } else { 0.0 };
        }
        cost += 5.0 * readings.width() as f64;
        engine.fill(Purpose::Jump, cost, (out, readings.width()), |path, out| {
            let key = Key::new(&mut path.rng);
            let mut tracker = Tracker::new(readings, self.times, &gaps, out);
            let (mut buffer, mut open, mut alive) = (Run::default(), 0.0, size);
            for (run, first) in (0..cells).step_by(RUN).enumerate() {
                path.watch.check()?;
                if tracker.finished() {
                    break;
                }
                let curve = &mut buffer.0[..RUN.min(cells - first)];
                if let Some(subjects) = subjects {
                    for (cell, slot) in (first..).zip(curve.iter_mut()) {
                        open += subjects.joining[cell];
                        let deaths = self.deaths(cell, open, subjects.literal, path)?;
                        (open, alive) = (open - deaths, alive - deaths - subjects.deaths[cell]);
                        *slot = alive / size;
                    }
                } else {
                    self.chances(&key, run, curve, &mut path.rng);
                    compound(tracker.alive, curve);
                }
                tracker.pass(curve);
            }
            tracker.pass(&[]);
            Ok(())
        })
    }

    fn urn(&self, cell: usize) -> [f64; 2] {
        [self.dying[cell], self.outliving[cell]]
    }

    #[inline]
    fn deaths(&self, cell: usize, subjects: f64, literal: bool, path: &mut Path) -> Result<f64> {
        if literal {
            polya::walk(self.urn(cell), subjects, random::exponential(&mut path.rng), path)
        } else {
            polya::count(self.urn(cell), subjects, path)
        }
    }

    /// Stores each future lifetime as its cell, plus a uniform fraction that places it within a
    /// cell of a continuous base. Outliving every cell gives their number.
    ///
    /// A path's subjects go through the urns together and are then shuffled, which their
    /// exchangeability allows. Where deaths are sparse, they skip to the next that may be one.
    pub fn simulate(&self, engine: &mut Engine, (out, steps): (&mut [f64], usize)) -> Result<()> {
        let rates = self.dying.iter().zip(self.outliving).map(|(a, b)| (a / b).ln_1p());
        let mut before: Vec<_> = [0.0].into_iter().chain(rates).collect();
        vector::accumulate(&mut before);
        engine.fill(Purpose::Walk, 80.0 * steps as f64, (out, steps), |path, out| {
            let (mut cell, mut dead) = (0, 0);
            out.fill(self.times.len() as f64);
            while dead < steps && cell < self.times.len() {
                let open = (steps - dead) as f64;
                let end = self.times.len().min(cell + 2);
                let deaths = if (before[end] - before[cell]) * open > 1.0 {
                    polya::count(self.urn(cell), open, path)?
                } else {
                    let reach = before[cell] + random::exponential(&mut path.rng) / open;
                    cell += before[cell + 1..].partition_point(|&end| end <= reach);
                    if cell == self.times.len() {
                        break;
                    }
                    polya::walk(self.urn(cell), open, (reach - before[cell]) * open, path)?
                } as usize;
                self.place(cell, &mut out[dead..][..deaths], path)?;
                (cell, dead) = (cell + 1, dead + deaths);
            }
            for last in 1..steps {
                path.watch.check()?;
                out.swap(last, path.rng.random_range(..=last));
            }
            Ok(())
        })
    }

    /// Within a cell the lifetimes form a Hoppe urn, whose black balls are its dying ones.
    fn place(&self, cell: usize, lifetimes: &mut [f64], path: &mut Path) -> Result<()> {
        let (start, rng) = (cell as f64, &mut path.rng);
        for earlier in 0..lifetimes.len() {
            path.watch.check()?;
            let ball = (random::uniform(rng) * (earlier as f64 + self.dying[cell])) as usize;
            let fresh = || (start + random::uniform(rng)).min((start + 1.0).next_down());
            lifetimes[earlier] = lifetimes[..earlier].get(ball).copied().unwrap_or_else(fresh);
        }
        Ok(())
    }
}
