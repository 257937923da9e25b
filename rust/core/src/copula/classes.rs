//! Futures of a classifier, which must follow the prediction at every row that can come again.

use fearless_simd::{Level as Instructions, Simd, dispatch};

use super::Copula;
use super::conditional::Saturation;
use super::futures::{Future, Urn};
use super::history::resumed;
use super::points::{Column, Level};
use super::wide::Wide;
use crate::Result;
use crate::engine::limit::Schedule;
use crate::engine::{Engine, Path, Purpose};
use crate::error::require;
use crate::numerics::random;
use crate::population::Table;

pub struct ClassFutures {
    correlation: f64,
    schedule: Schedule<'static>,
    start: Column<f32>,
    /// For each atom, its nearness to every row.
    nearness: Vec<Vec<f32>>,
    rows: usize,
}

impl ClassFutures {
    /// The `rows` have these `levels` now, and future covariates repeat the first `atoms` of them.
    pub fn new(
        copula: &Copula,
        future: Future,
        rows: Table,
        levels: &[Level],
        atoms: usize,
    ) -> Result<Self> {
        require!(
            (1..=rows.rows()).contains(&atoms) && levels.len() == rows.rows(),
            "each row needs its level"
        );
        let mut points = resumed(copula, rows, levels);
        Ok(Self {
            correlation: copula.responses[0].correlation,
            schedule: future.schedule()?,
            nearness: (0..atoms)
                .map(|atom| points.places.nearness(copula, rows.row(atom)))
                .collect(),
            start: points.columns.remove(0),
            rows: rows.rows(),
        })
    }

    /// Stores each path's last probability of class 1 at the rows that are not atoms.
    pub fn fill(&self, engine: &mut Engine, out: &mut [f64]) -> Result<()> {
        let atoms = self.nearness.len();
        engine.fill(Purpose::Walk, self.cost(), (out, self.rows - atoms), |path, out| {
            let column = self.follow(path, |_, _| ())?;
            for (index, chance) in out.iter_mut().enumerate() {
                let level = column.get(atoms + index);
                *chance = level.upper / (level.lower + level.upper);
            }
            Ok(())
        })
    }

    /// Stores the atom and the class of each step.
    pub fn walk(&self, engine: &mut Engine, out: &mut [f64]) -> Result<()> {
        let width = 2 * self.schedule.count() as usize;
        engine.fill(Purpose::Walk, self.cost(), (out, width), |path, out| {
            let mut done = 0;
            let record = |atom: usize, class: bool| {
                out[done..done + 2].copy_from_slice(&[atom as f64, f64::from(class)]);
                done += 2;
            };
            self.follow(path, record).map(drop)
        })
    }

    fn cost(&self) -> f64 {
        self.schedule.count() as f64 * (30.0 + 0.1 * self.rows as f64)
    }

    fn follow(&self, path: &mut Path, mut visit: impl FnMut(usize, bool)) -> Result<Column<f32>> {
        let (mut column, mut urn) = (self.start.clone(), Urn::new(self.nearness.len()));
        let instructions = Instructions::new();
        for saturation in self.schedule.steps().map(Saturation::of) {
            path.watch.check()?;
            let atom = urn.draw(&mut path.rng);
            let Level { lower, upper, .. } = column.get(atom);
            let class = random::uniform(&mut path.rng) * (lower + upper) < upper;
            let score = if class { upper } else { -lower };
            dispatch!(instructions, simd => self.update(simd, &mut column, atom, saturation, score));
            visit(atom, class);
        }
        Ok(column)
    }

    #[inline(always)]
    fn update<S: Simd>(
        &self,
        simd: S,
        column: &mut Column<f32>,
        atom: usize,
        saturation: Saturation,
        score: f64,
    ) {
        let (scale, odds) = (f64::from(saturation.scale), f64::from(saturation.odds));
        for at in (0..column.lower.len()).step_by(Wide::<f32, S>::WIDTH) {
            let nearness = Wide::load(simd, &self.nearness[atom], at);
            let share = (nearness / (nearness + odds) * scale).min(nearness.like(1.0));
            column.classify(simd, at, share * self.correlation, score);
        }
    }
}
