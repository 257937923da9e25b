//! Futures of a regression. At each row of covariates, one is a map of scores as on the line.

use super::Copula;
use super::futures::{Future, Urn, store};
use super::points::{Column, Places, Points};
use super::pooling::Lattice;
use crate::Result;
use crate::engine::limit::{Schedule, Step};
use crate::engine::{Engine, Path, Purpose};
use crate::error::require;
use crate::numerics::{random, vector};
use crate::population::Table;

/// A pooled update has at most this weight, and at most this sum of squared weights.
const HEAVIEST: f32 = 0.5;
const MOST_VARIANCE: f32 = 0.02;

/// A step's weight at a point, as a function of the covariates' copula density K there.
///
/// A literal step has aK/(1 − a + aK). A merged one scales that, so that it saturates no sooner
/// than the steps that it stands for.
#[derive(Clone, Copy)]
pub(super) struct Saturation {
    pub scale: f32,
    /// (1 − a)/a.
    pub odds: f32,
}

impl Saturation {
    pub fn of(step: Step) -> Self {
        let literal = step.literal.max(1e-20);
        Self { scale: (step.weight / literal) as f32, odds: ((1.0 - literal) / literal) as f32 }
    }

    #[inline]
    fn at(self, nearness: f32) -> f32 {
        (nearness / (self.odds + nearness) * self.scale).min(1.0)
    }
}

pub struct ConditionalFutures {
    line: Copula,
    literal: bool,
    schedule: Schedule<'static>,
    atoms: usize,
    /// For each row, its nearness to each atom, and its prediction at the start.
    rows: Vec<(Vec<f32>, Points<f32>)>,
    points: usize,
}

impl ConditionalFutures {
    /// Future covariates repeat `atoms`. Each of the `rows` is followed at its row of `scores`.
    pub fn new(
        copula: &Copula,
        future: Future,
        atoms: Table,
        rows: Table,
        scores: Table,
    ) -> Result<Self> {
        require!(atoms.rows() > 0 && rows.rows() == scores.rows(), "each row needs its scores");
        let places = Places::new(copula, atoms);
        let start = |row| {
            let column = Column::at(scores.row(row).iter().copied());
            (places.nearness(copula, rows.row(row)), Points::on_line(column))
        };
        let schedule = future.schedule()?;
        Ok(Self {
            line: Copula::on_line(copula.responses[0]),
            literal: future.walked().is_some(),
            schedule,
            atoms: atoms.rows(),
            rows: (0..rows.rows()).map(start).collect(),
            points: scores.columns(),
        })
    }

    /// Stores for each path and row what [`Future::curves`] does for each path.
    pub fn fill(&self, engine: &mut Engine, out: &mut [f64]) -> Result<()> {
        let cost = (self.rows.len() * (self.points + 64)) as f64 * self.schedule.count() as f64;
        engine.fill(Purpose::Walk, cost, (out, 2 * self.rows.len() * self.points), |path, out| {
            let mut points: Vec<_> = self.rows.iter().map(|row| row.1.clone()).collect();
            if self.literal { self.walk(path, &mut points) } else { self.pool(path, &mut points) }?;
            let rows = points.iter().zip(out.chunks_exact_mut(2 * self.points));
            rows.for_each(|(points, out)| store(&points.columns, out));
            Ok(())
        })
    }

    fn walk(&self, path: &mut Path, points: &mut [Points<f32>]) -> Result<()> {
        let mut urn = Urn::new(self.atoms);
        for saturation in self.schedule.steps().map(Saturation::of) {
            path.watch.check()?;
            let (atom, score) = (urn.draw(&mut path.rng), random::normal(&mut path.rng));
            for (points, (nearness, _)) in points.iter_mut().zip(&self.rows) {
                points.observe(&self.line, saturation.at(nearness[atom]).into(), &[score], 0);
            }
        }
        Ok(())
    }

    /// Draws scores on a lattice, and lets each row gather steps until they are worth an update.
    /// That moment depends on the weights alone, so the prediction stays a martingale.
    fn pool(&self, path: &mut Path, points: &mut [Points<f32>]) -> Result<()> {
        let rng = &mut path.rng;
        let mut lattice = Lattice::normal(self.line.responses[0], 512, random::uniform(rng));
        let (mut cumulative, mut urn) = (lattice.masses.clone(), Urn::new(self.atoms));
        vector::accumulate(&mut cumulative);
        let draw = |step| {
            let (atom, cell) = (urn.draw(rng), random::locate(&cumulative, random::uniform(rng)));
            (atom as u32, cell as u32, Saturation::of(step))
        };
        let steps: Vec<_> = self.schedule.steps().map(draw).collect();
        for (points, (nearness, _)) in points.iter_mut().zip(&self.rows) {
            path.watch.check()?;
            let (mut total, mut squares) = (0.0, 0.0);
            lattice.masses.fill(0.0);
            for &(atom, cell, saturation) in &steps {
                let weight = saturation.at(nearness[atom as usize]);
                if total + weight > HEAVIEST || squares > MOST_VARIANCE {
                    lattice.update(&mut points.columns[0]);
                    lattice.masses.fill(0.0);
                    (total, squares) = (0.0, 0.0);
                }
                lattice.masses[cell as usize] += f64::from(weight);
                (total, squares) = (total + weight, squares + weight * weight);
            }
            lattice.update(&mut points.columns[0]);
        }
        Ok(())
    }
}
