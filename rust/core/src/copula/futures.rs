//! Futures of a density.
//!
//! A future observation's scores are independent standard normals whatever has been seen. So a
//! future is a random map of scores, which needs nothing from the fit but its size.

use rand::RngExt;

use super::line::Line;
use super::points::{Column, Points};
use super::pooling::Lattice;
use super::solve::solve;
use super::{Copula, Kernel, Real, weight};
use crate::Result;
use crate::engine::limit::{Schedule, Step, remaining};
use crate::engine::{Engine, Path, Purpose, Stream};
use crate::error::require;
use crate::numerics::lanes::Key;
use crate::numerics::{dirichlet, random, vector};
use crate::population::Table;

/// Observations are taken in blocks of this share of those seen, during which the prediction
/// stands still.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stride(f64);

impl Stride {
    pub const LITERAL: Self = Self(0.0);
    pub const FIT: Self = Self(1.0 / 16.0);
    const FUTURE: Self = Self(1.0 / 64.0);

    /// The size and the weight of each block of `count` observations after `seen`.
    pub(super) fn blocks(self, mut seen: u64, count: u64) -> impl Iterator<Item = (usize, f64)> {
        // A pooled update costs about as much as this many single ones.
        const FEWEST: u64 = 16;
        let end = seen + count;
        std::iter::from_fn(move || {
            let size = ((seen as f64 * self.0) as u64).min(end.checked_sub(seen + 1)? + 1);
            let size = if size < FEWEST { 1 } else { size.min(1 << 16) };
            let middle = seen as f64 + (size + 1) as f64 / 2.0;
            seen += size;
            Some((size as usize, size as f64 * weight(middle)))
        })
    }
}

/// Updates points on a line by a block of `scores` that share this `weight`.
pub(super) fn absorb<T: Real>(
    points: &mut Points<T>,
    copula: &Copula,
    scores: &[f64],
    weight: f64,
) {
    match scores {
        [_] => points.observe(copula, weight, scores, 0),
        _ => Lattice::gathering(copula.responses[0], scores, weight).update(&mut points.columns[0]),
    }
}

/// How a future gets to its end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Steps {
    /// A few steps that stand for all.
    Pooled,
    /// Every observation is drawn, but the prediction is updated only now and then.
    Blocks,
    Literal,
    /// The predictive central limit theorem.
    Gaussian,
}

/// What follows `seen` observations, up to a `horizon` or else the limit.
#[derive(Clone, Copy, Debug)]
pub struct Future {
    pub seen: u64,
    pub horizon: Option<u64>,
    pub steps: Steps,
}

impl Future {
    /// The horizon, if every observation up to it is drawn.
    pub(super) fn walked(self) -> Option<u64> {
        self.horizon.filter(|_| matches!(self.steps, Steps::Blocks | Steps::Literal))
    }

    fn stride(self) -> Stride {
        if self.steps == Steps::Blocks { Stride::FUTURE } else { Stride::LITERAL }
    }

    /// Steps of one observation each, for rules whose sample space is too large for a lattice.
    pub(super) fn schedule(self) -> Result<Schedule<'static>> {
        match self.walked() {
            Some(steps) => Ok(Schedule::literal(weight, self.seen, steps)),
            None => {
                let budget = (2 * self.seen).clamp(1024, 4096) as usize;
                Schedule::merged(weight, self.seen, self.horizon, budget)
            }
        }
    }

    /// Stores each path's last cdfs at the rows with these `scores`, and then its joint densities
    /// there over the present ones. The cdf is that of the last column, given the others.
    pub fn curves(
        self,
        engine: &mut Engine,
        copula: &Copula,
        scores: Table,
        out: &mut [f64],
    ) -> Result<()> {
        if self.steps == Steps::Gaussian {
            return self.gaussian(engine, copula, scores.slice(0, scores.rows()), out);
        }
        let (start, width) = (Points::<f32>::new(copula, scores), copula.width());
        let schedule = match (width, self.walked()) {
            (1, None) => Schedule::urns(weight, self.seen, self.horizon)?,
            _ => self.schedule()?,
        };
        let steps = schedule.count().max(300) as f64;
        let cost = copula.cost() * steps * (scores.rows() + 64) as f64;
        engine.fill(Purpose::Walk, cost, (out, 2 * scores.rows()), |path, row| {
            let (mut points, mut drawn) = (start.clone(), Vec::new());
            if let (1, Some(steps)) = (width, self.walked()) {
                for (count, weight) in self.stride().blocks(self.seen, steps) {
                    path.watch.check()?;
                    absorb(&mut points, copula, normals(&mut drawn, count, &mut path.rng), weight);
                }
            } else {
                let mut key = None;
                for (index, step) in schedule.steps().enumerate() {
                    path.watch.check()?;
                    if step.concentration > 0.0 {
                        let key = key.get_or_insert_with(|| Key::new(&mut path.rng));
                        pooled(copula.responses[0], step, (key, index as u32), &mut path.rng)
                            .update(&mut points.columns[0]);
                    } else {
                        let event = normals(&mut drawn, width, &mut path.rng);
                        points.observe(copula, step.weight, event, 0);
                    }
                }
            }
            store(&points.columns, row);
            Ok(())
        })
    }

    /// [`curves`](Self::curves) on a line by the predictive central limit theorem: all updates are
    /// taken at the present prediction, and their sum as normal. Cdfs and densities are clipped.
    fn gaussian(
        self,
        engine: &mut Engine,
        copula: &Copula,
        scores: &[f64],
        out: &mut [f64],
    ) -> Result<()> {
        let start = Column::<f32>::at(scores.iter().copied());
        let variance = remaining(weight, self.seen, self.horizon)?;
        let cost = 20.0 * (scores.len() + 64) as f64;
        engine.fill(Purpose::Jump, cost, (out, 2 * scores.len()), |path, row| {
            let mut lattice = Lattice::normal(copula.responses[0], 512, 0.5);
            let draw = |mass: &f64| (mass * variance).sqrt() * random::normal(&mut path.rng);
            let noise: Vec<_> = lattice.masses.iter().map(draw).collect();
            let total = vector::sum(&noise);
            lattice
                .masses
                .iter_mut()
                .zip(noise)
                .for_each(|(mass, own)| *mass = own - *mass * total);
            let mut column = start.clone();
            lattice.update(&mut column);
            store(&[column], row);
            Ok(())
        })
    }

    /// Stores the scores that each path's observations have under the present prediction.
    ///
    /// With covariates, each observation starts with the index of its row of `atoms`.
    pub fn walk(
        self,
        engine: &mut Engine,
        copula: &Copula,
        atoms: Table,
        out: &mut [f64],
    ) -> Result<()> {
        let Some(steps) = self.walked() else {
            return Err(crate::Error::Invalid("a walk needs a horizon".into()));
        };
        if copula.width() > 1 {
            let width = copula.responses.len() + usize::from(!copula.covariates.is_empty());
            let cost = copula.cost() * 4.0 * (steps as f64 + 200.0) * steps as f64;
            return engine.fill(Purpose::Walk, cost, (out, steps as usize * width), |path, row| {
                self.walk_table(copula, atoms, path, row.chunks_exact_mut(width).collect())
            });
        }
        let kernel = copula.responses[0];
        let start = Line::new(kernel, &Line::start(kernel));
        engine.fill(Purpose::Walk, 500.0 * steps as f64, (out, steps as usize), |path, row| {
            let (mut line, mut drawn, mut done) = (start.clone(), Vec::new(), 0);
            for (count, weight) in self.stride().blocks(self.seen, steps) {
                path.watch.check()?;
                let scores = normals(&mut drawn, count, &mut path.rng);
                line.invert(scores, &mut row[done..done + count]);
                line.absorb(scores, weight);
                done += count;
            }
            Ok(())
        })
    }

    /// Draws all events first, and then pulls each back through those before it.
    fn walk_table(
        self,
        copula: &Copula,
        atoms: Table,
        path: &mut Path,
        mut out: Vec<&mut [f64]>,
    ) -> Result<()> {
        let (covariates, responses) = (copula.covariates.len(), copula.responses.len());
        let (mut events, mut urn) = (Vec::new(), Urn::new(atoms.rows()));
        for row in &mut out {
            if covariates > 0 {
                let atom = urn.draw(&mut path.rng);
                row[0] = atom as f64;
                events.extend(&atoms.row(atom)[..covariates]);
            }
            events.extend((0..responses).map(|_| random::normal(&mut path.rng)));
        }
        let events = Table::new(&events, copula.width())?;
        let rows = solve(copula, events, events, f32::TOLERANCE, |leading, guesses, steps| {
            let (mut points, mut levels) = (Points::<f32>::new(leading, guesses), Vec::new());
            let mut taken = 0;
            for (index, &step) in steps.iter().enumerate() {
                for earlier in taken..step {
                    path.watch.check()?;
                    let weight = weight((self.seen + earlier as u64 + 1) as f64);
                    points.observe(leading, weight, events.row(earlier), index);
                }
                levels.extend(points.columns.iter().map(|column| column.get(index)));
                taken = step;
            }
            Ok(levels)
        })?;
        for (row, found) in out.iter_mut().zip(rows.chunks_exact(copula.width())) {
            row[usize::from(covariates > 0)..].copy_from_slice(&found[covariates..]);
        }
        Ok(())
    }
}

/// Stores on each path Dirichlet weights for `count` kernels, with the variance of the limit.
pub fn mixing_weights(engine: &mut Engine, seen: u64, count: usize, out: &mut [f64]) -> Result<()> {
    require!(seen > 0, "the limit of a table's moments needs data");
    let variance = -(-remaining(weight, seen, None)?).exp_m1();
    let shape = (variance.recip() - 1.0) / count as f64;
    engine.fill(Purpose::Jump, 30.0 * count as f64, (out, count), |path, row| {
        row.fill_with(|| random::gamma(shape, &mut path.rng).max(f64::MIN_POSITIVE));
        Ok(())
    })
}

/// An urn around N(0, 1). Each step moves its lattice, so that no score is special.
fn pooled(kernel: Kernel, step: Step, (key, index): (&Key, u32), rng: &mut Stream) -> Lattice {
    let mut lattice = Lattice::normal(kernel, dirichlet::RUN, random::uniform(rng));
    let shapes: Vec<_> = lattice.masses.iter().map(|mass| mass * step.concentration).collect();
    dirichlet::shaped(key, index, &shapes, &mut lattice.masses);
    if step.draws.is_finite() {
        random::multinomial(step.draws, &mut lattice.masses, rng);
    }
    let scale = step.weight / vector::sum(&lattice.masses);
    lattice.masses.iter_mut().for_each(|mass| *mass *= scale);
    lattice
}

fn normals<'a>(room: &'a mut Vec<f64>, count: usize, rng: &mut Stream) -> &'a [f64] {
    room.clear();
    room.extend((0..count).map(|_| random::normal(rng)));
    room
}

/// Fills the first half of `out` with the last column's cdfs, and the second with joint ratios.
pub(super) fn store(columns: &[Column<f32>], out: &mut [f64]) {
    let (cdfs, ratios) = out.split_at_mut(out.len() / 2);
    let last = &columns[columns.len() - 1];
    for (cdf, (&lower, &upper)) in cdfs.iter_mut().zip(last.lower.iter().zip(&last.upper)) {
        *cdf = f64::from(lower) / (f64::from(lower) + f64::from(upper));
    }
    ratios.fill(1.0);
    for column in columns {
        ratios.iter_mut().zip(&column.ratio).for_each(|(joint, &ratio)| *joint *= f64::from(ratio));
    }
}

/// The Bayesian bootstrap of future covariates: each repeats one of those so far.
pub(super) struct Urn {
    atoms: usize,
    drawn: Vec<u32>,
}

impl Urn {
    pub fn new(atoms: usize) -> Self {
        Self { atoms, drawn: Vec::new() }
    }

    pub fn draw(&mut self, rng: &mut Stream) -> usize {
        // So many draws fix the urn's shares for good.
        const MOST_KEPT: usize = 1 << 24;
        let ball = rng.random_range(0..self.atoms + self.drawn.len());
        let atom = ball.checked_sub(self.atoms).map_or(ball, |index| self.drawn[index] as usize);
        if self.drawn.len() < MOST_KEPT {
            self.drawn.push(atom as u32);
        }
        atom
    }
}
