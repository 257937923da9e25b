//! Exact draws of where Hoppe's urn ends: Dirichlet in the limit, Dirichlet-multinomial before.

use super::{Hoppe, Paint};
use crate::Result;
use crate::engine::{Path, Sampler, Stream};
use crate::numerics::random;
use crate::population::{Cascade, Counts, Fresh, Mass, Population, Pyramid};

pub struct Jump<'a> {
    urn: &'a Hoppe<'a>,
    horizon: Option<u64>,
    /// The black balls' weight on each cell, if the base comes in cells.
    cells: Pyramid<'a>,
}

impl<'a> Jump<'a> {
    pub(super) fn new(urn: &'a Hoppe<'a>, horizon: Option<u64>) -> Self {
        let weights = match urn.base.map(|base| base.paint) {
            Some(Paint::Cells(cells)) => cells.weights,
            _ => &[],
        };
        Self { urn, horizon, cells: Pyramid::new(Counts::Given(weights)) }
    }

    /// The masses that go to the known colours and to fresh ones.
    fn divide(&self, rng: &mut Stream) -> (Mass, Mass) {
        let (known, fresh) = match self.urn.base {
            Some(base) => random::beta(self.urn.balls.total(), base.concentration, rng),
            None => (1.0, 0.0),
        };
        let Some(balls) = self.horizon.map(|balls| balls as f64) else {
            return (Mass::Share(known), Mass::Share(fresh));
        };
        let fresh = random::binomial(balls, fresh, rng);
        (Mass::Balls(balls - fresh), Mass::Balls(fresh))
    }

    /// Breaks `mass` into at most `most` sticks, in the order in which their colours appear.
    fn sticks(&self, mass: Mass, most: usize, rng: &mut Stream) -> Vec<f64> {
        let (Mass::Share(mut left) | Mass::Balls(mut left)) = mass;
        let mut sticks = Vec::with_capacity(most);
        while left > 0.0 {
            let shrink = -random::exponential(rng) / self.urn.concentration();
            let (stick, rest) = match mass {
                _ if sticks.len() + 1 == most => (left, 0.0),
                Mass::Share(_) => {
                    let rest = left * shrink.exp();
                    (left - rest, rest)
                }
                Mass::Balls(_) => {
                    let stick = 1.0 + random::binomial(left - 1.0, -shrink.exp_m1(), rng);
                    (stick, left - stick)
                }
            };
            sticks.push(stick);
            left = rest;
        }
        sticks
    }
}

impl<'a> Sampler for Jump<'a> {
    type Draw = Population<'a>;

    fn cost(&self) -> f64 {
        let fresh = match self.urn.base.map(|base| base.paint) {
            Some(Paint::Supply { per_path, .. }) => per_path,
            _ => self.cells.atoms().atoms(),
        };
        50.0 + 30.0 * fresh as f64
    }

    fn draw(&self, path: &mut Path) -> Result<Population<'a>> {
        let (known, fresh) = self.divide(&mut path.rng);
        let random = Some(Cascade::new(&self.urn.balls, known, &mut path.rng));
        let fresh = match self.urn.base.map(|base| base.paint) {
            None => Fresh::default(),
            Some(Paint::Supply { rows, per_path }) => {
                let sticks = self.sticks(fresh, per_path, &mut path.rng);
                Fresh::atoms(rows.slice(path.slot * per_path, sticks.len()), sticks)
            }
            Some(Paint::Cells(cells)) => {
                cells.weighted(Cascade::new(&self.cells, fresh, &mut path.rng).masses(0))
            }
        };
        Ok(Population { random, fresh })
    }
}
