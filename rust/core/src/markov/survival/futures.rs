//! The futures of the urns: limiting curves, finite populations, and single lifetimes.

use rustc_hash::FxHashMap;

use super::curve::compound;
use super::readings::Tracker;
use super::{Hazards, Readings};
use crate::Result;
use crate::engine::{Engine, Path, Purpose};
use crate::error::require;
use crate::numerics::dirichlet::{RUN, Run};
use crate::numerics::lanes::Key;
use crate::numerics::random;

/// The subjects of a finite population.
#[derive(Clone, Copy)]
pub struct Subjects<'a> {
    /// How many are known to have died in each cell.
    pub deaths: &'a [f64],
    /// How many have their fate still to draw from each cell on, and lastly from past the end.
    pub joining: &'a [f64],
}

#[derive(Clone, Copy)]
pub enum Population<'a> {
    Limit,
    /// Draws each cell's hazard, then its deaths.
    Jumped(Subjects<'a>),
    /// Draws a ball for each subject in each cell that it reaches.
    Literal(Subjects<'a>),
}

impl Hazards<'_> {
    pub fn read(
        &self,
        engine: &mut Engine,
        readings: &Readings,
        population: Population,
        out: &mut [f64],
    ) -> Result<()> {
        let cells = self.times.len();
        let gaps: Vec<_> =
            self.times.iter().zip([0.0].iter().chain(self.times)).map(|(a, b)| a - b).collect();
        let (mut size, mut cost) = (0.0, self.cost() + 5.0 * readings.width() as f64);
        if let Population::Jumped(subjects) | Population::Literal(subjects) = population {
            require!(
                subjects.deaths.len() == cells && subjects.joining.len() == cells + 1,
                "the subjects do not fit the cells"
            );
            size = subjects.deaths.iter().chain(subjects.joining).sum();
            let literal = matches!(population, Population::Literal(_));
            cost += cells as f64 * if literal { size } else { 50.0 };
        }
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
                self.chances(&key, run, curve);
                if let Population::Jumped(subjects) | Population::Literal(subjects) = population {
                    for (cell, slot) in (first..).zip(curve.iter_mut()) {
                        open += subjects.joining[cell];
                        let deaths = match population {
                            Population::Literal(_) => self.draw_balls(cell, open, path)?,
                            _ => random::binomial(open, 1.0 - *slot, &mut path.rng),
                        };
                        (open, alive) = (open - deaths, alive - deaths - subjects.deaths[cell]);
                        *slot = alive / size;
                    }
                } else {
                    compound(tracker.alive, curve);
                }
                tracker.pass(curve);
            }
            tracker.pass(&[]);
            Ok(())
        })
    }

    /// The deaths among `subjects` who each draw a ball from a cell's urn, and return it doubled.
    fn draw_balls(&self, cell: usize, subjects: f64, path: &mut Path) -> Result<f64> {
        let (dying, mut deaths) = (self.dying[cell], 0.0);
        let total = dying + self.outliving[cell];
        for earlier in 0..subjects as u64 {
            path.watch.check()?;
            let position = random::uniform(&mut path.rng) * (total + earlier as f64);
            deaths += f64::from(position < dying + deaths);
        }
        Ok(deaths)
    }

    /// Stores each future lifetime as its cell, plus a uniform fraction that places it within a
    /// cell of a continuous base. Outliving every cell gives their number.
    pub fn simulate(&self, engine: &mut Engine, (out, steps): (&mut [f64], usize)) -> Result<()> {
        let cost = self.cost() + 60.0 * steps as f64;
        engine.fill(Purpose::Walk, cost, (out, steps), |path, out| {
            let (key, mut alive) = (Key::new(&mut path.rng), 1.0);
            let mut curve = vec![0.0; self.times.len()];
            for (run, curve) in curve.chunks_mut(RUN).enumerate() {
                self.chances(&key, run, curve);
                compound(alive, curve);
                alive = curve[curve.len() - 1];
            }
            // Within a cell the lifetimes form a Hoppe urn, whose black balls are its dying ones.
            let mut fractions: FxHashMap<usize, Vec<f64>> = FxHashMap::default();
            for slot in out {
                path.watch.check()?;
                let level = random::uniform(&mut path.rng);
                let cell = curve.partition_point(|&alive| alive > level);
                let earlier = fractions.entry(cell).or_default();
                let black = self.dying.get(cell).copied().unwrap_or(0.0);
                let position = random::uniform(&mut path.rng) * (earlier.len() as f64 + black);
                let repeat = earlier.get(position as usize).copied();
                let fraction = repeat.unwrap_or_else(|| random::uniform(&mut path.rng));
                earlier.push(fraction);
                *slot = (cell as f64 + fraction).min((cell as f64 + 1.0).next_down());
            }
            Ok(())
        })
    }
}
