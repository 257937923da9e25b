//! Fong and Yiu's rule: Q(u | x) = β(u)ᵀx, and β(u) gains G(u)·x·(u − H(u, v))/(i + 1).

use std::borrow::Cow;
use std::sync::LazyLock;

use super::futures::{Future, Urn};
use super::points::Column;
use crate::Result;
use crate::engine::limit::remaining;
use crate::engine::{Engine, Path, Purpose};
use crate::error::require;
use crate::numerics::{random, vector};
use crate::population::Table;

/// How many levels the rule follows.
pub const LEVELS: usize = 199;
const CELLS: usize = LEVELS + 1;
/// Each tail's scale is read from this many of the outer cells.
const TAIL_CELLS: usize = 5;
/// Quantiles count as at least this far apart, so that densities stay finite.
const CLOSEST: f64 = 1e-12;

pub fn level(index: usize) -> f64 {
    (index + 1) as f64 / CELLS as f64
}

pub(super) fn scores(levels: impl Iterator<Item = f64>) -> Vec<f64> {
    let levels: Vec<_> = levels.collect();
    let mut column = Column::<f64>::at(levels.iter().copied());
    for (index, level) in levels.iter().enumerate() {
        (column.lower[index], column.upper[index]) = (*level, 1.0 - level);
    }
    column.rescore();
    column.score[..levels.len()].to_vec()
}

pub(super) static SCORES: LazyLock<Vec<f64>> = LazyLock::new(|| scores((0..LEVELS).map(level)));

fn weight(i: f64) -> f64 {
    1.0 / (i + 1.0)
}

/// Ascending quantiles at the rule's levels: linear between them, with exponential tails.
#[derive(Clone, Copy)]
pub struct QuantileCurve<'a>(pub &'a [f64]);

impl QuantileCurve<'_> {
    fn tail_scales(self) -> (f64, f64) {
        let scale = |first: usize| {
            (self.0[first + TAIL_CELLS] - self.0[first]).max(CLOSEST) / (TAIL_CELLS as f64).ln_1p()
        };
        (scale(0), scale(LEVELS - 1 - TAIL_CELLS))
    }

    /// The cdf and the log density at `y`.
    pub fn at(self, y: f64) -> (f64, f64) {
        let (passed, cell) = (self.0.partition_point(|&quantile| quantile <= y), level(0));
        if (1..LEVELS).contains(&passed) {
            let density = cell / (self.0[passed] - self.0[passed - 1]).max(CLOSEST);
            return (level(passed - 1) + (y - self.0[passed - 1]) * density, density.ln());
        }
        let (left, right) = self.tail_scales();
        let (gap, scale) =
            if passed == 0 { (self.0[0] - y, left) } else { (y - self.0[LEVELS - 1], right) };
        let tail = cell * (-gap / scale).exp();
        (if passed == 0 { tail } else { 1.0 - tail }, (cell / scale).ln() - gap / scale)
    }

    pub fn invert(self, u: f64) -> f64 {
        let place = u * CELLS as f64;
        if place < 1.0 {
            self.0[0] + self.tail_scales().0 * place.ln()
        } else if place >= LEVELS as f64 {
            self.0[LEVELS - 1] - self.tail_scales().1 * (CELLS as f64 - place).ln()
        } else {
            let (low, high) = (self.0[place as usize - 1], self.0[place as usize]);
            low + place.fract() * (high - low)
        }
    }
}

#[derive(Clone, Copy)]
pub enum Gain<'a> {
    /// The published rule's multiple of the identity.
    Constant(f64),
    /// A matrix for each level, with the level as the last axis.
    Matrices(&'a [f64]),
}

#[derive(Clone)]
pub struct Quantiles<'a> {
    /// For each term, its coefficient at each level.
    pub coefficients: Cow<'a, [f64]>,
    pub gain: Gain<'a>,
    /// The c of ρᵢ² = 1 − c/√i. At zero, H(u, v) is 1 where v ≤ u, and 0 elsewhere.
    pub smoothing: f64,
}

impl Quantiles<'_> {
    fn terms(&self) -> usize {
        self.coefficients.len() / LEVELS
    }

    /// Observes each row of terms and response after `seen` others, and returns their log density.
    pub fn learn(&mut self, engine: &mut Engine, seen: u64, rows: Table) -> Result<f64> {
        require!(rows.columns() == self.terms() + 1, "a row holds the terms and the response");
        let cost = 1000.0 * (rows.rows() * self.terms()) as f64;
        let learned = engine.map(Purpose::Jump, cost, 1, |path| {
            let (mut rule, mut total) = (self.clone(), 0.0);
            for index in 0..rows.rows() {
                path.watch.check()?;
                let (terms, y) = rows.row(index).split_at(self.terms());
                let (v, log_density) = QuantileCurve(&rule.curve(terms)).at(y[0]);
                rule.observe((seen + index as u64 + 1) as f64, terms, v);
                total += log_density;
            }
            Ok((rule.coefficients.into_owned(), total))
        })?;
        let (coefficients, total) = learned.into_iter().next().expect("there is one path");
        self.coefficients = coefficients.into();
        Ok(total)
    }

    /// Stores each path's last coefficients. Future terms repeat the `atoms`.
    ///
    /// An update does not depend on the state, so their sum is normal but for terms of order 1/√n.
    /// Unless every step is asked for, it is drawn so; `root`·`root`ᵀ is the mean of xxᵀ.
    pub fn futures(
        &self,
        engine: &mut Engine,
        future: Future,
        atoms: Table,
        root: Table,
        out: &mut [f64],
    ) -> Result<()> {
        let width = self.coefficients.len();
        if let Some(steps) = future.walked() {
            return engine.fill(
                Purpose::Walk,
                width as f64 * steps as f64,
                (out, width),
                |path, out| {
                    out.copy_from_slice(
                        &self.follow(future, atoms, path, |_, _, _| ())?.coefficients,
                    );
                    Ok(())
                },
            );
        }
        let size = (remaining(weight, future.seen, future.horizon)? / CELLS as f64).sqrt();
        // The step whose smoothing is the mean of those to come, weighted by their variance.
        let first = future.seen as f64 + 1.0;
        let typical =
            (2.44 * first).min(first + future.horizon.map_or(f64::MAX, |steps| steps as f64 / 2.0));
        let cells: Vec<_> = (0..CELLS)
            .map(|cell| self.surprises(typical, (cell as f64 + 0.5) / CELLS as f64))
            .collect();
        let response: Vec<_> = (0..LEVELS)
            .flat_map(|index| cells.iter().map(move |cell| size * cell[index]))
            .collect();
        let cost = (width * (30 + self.terms())) as f64;
        engine.fill(Purpose::Jump, cost, (out, width), |path, out| {
            let mut moves = vec![0.0; width];
            for source in 0..self.terms() {
                let noise: Vec<_> = (0..CELLS).map(|_| random::normal(&mut path.rng)).collect();
                let rows = response.chunks_exact(CELLS);
                let bridge: Vec<_> = rows.map(|row| vector::dot(row, &noise)).collect();
                for (term, factor) in moves.chunks_exact_mut(LEVELS).zip(root.column(source)) {
                    term.iter_mut().zip(&bridge).for_each(|(total, each)| *total += factor * each);
                }
            }
            let mut rule = self.clone();
            rule.shift(&moves);
            out.copy_from_slice(&rule.coefficients);
            Ok(())
        })
    }

    /// Stores the atom and the response of each step.
    pub fn walk(
        &self,
        engine: &mut Engine,
        future: Future,
        atoms: Table,
        out: &mut [f64],
    ) -> Result<()> {
        let steps = future.horizon.unwrap_or(0) as usize;
        let cost = (self.coefficients.len() * steps) as f64;
        engine.fill(Purpose::Walk, cost, (out, 2 * steps), |path, out| {
            let mut done = 0;
            let record = |rule: &Self, atom: usize, v: f64| {
                let y = QuantileCurve(&rule.curve(atoms.row(atom))).invert(v);
                out[done..done + 2].copy_from_slice(&[atom as f64, y]);
                done += 2;
            };
            self.follow(future, atoms, path, record).map(drop)
        })
    }

    fn follow(
        &self,
        future: Future,
        atoms: Table,
        path: &mut Path,
        mut visit: impl FnMut(&Self, usize, f64),
    ) -> Result<Self> {
        let (mut rule, mut urn) = (self.clone(), Urn::new(atoms.rows()));
        for step in 1..=future.horizon.unwrap_or(0) {
            path.watch.check()?;
            let atom = urn.draw(&mut path.rng);
            let v = random::uniform(&mut path.rng).max(f64::EPSILON / 2.0);
            visit(&rule, atom, v);
            rule.observe((future.seen + step) as f64, atoms.row(atom), v);
        }
        Ok(rule)
    }

    /// The quantiles at one row, sorted where they cross.
    fn curve(&self, terms: &[f64]) -> [f64; LEVELS] {
        let mut curve = [0.0; LEVELS];
        for (coefficients, term) in self.coefficients.chunks_exact(LEVELS).zip(terms) {
            curve.iter_mut().zip(coefficients).for_each(|(total, each)| *total += term * each);
        }
        curve.sort_by(f64::total_cmp);
        curve
    }

    /// u − H(u, v) at each level, for observation `i`.
    fn surprises(&self, i: f64, v: f64) -> [f64; LEVELS] {
        if self.smoothing == 0.0 {
            return std::array::from_fn(|index| level(index) - f64::from(v <= level(index)));
        }
        let variance = self.smoothing / i.sqrt();
        let centre = (1.0 - variance).sqrt() * scores([v].into_iter())[0];
        let sharpness = variance.sqrt().recip();
        let column = Column::<f64>::at(SCORES.iter().map(|score| (score - centre) * sharpness));
        std::array::from_fn(|index| level(index) - column.lower[index])
    }

    fn observe(&mut self, i: f64, terms: &[f64], v: f64) {
        let surprises = self.surprises(i, v);
        let mut moves = Vec::with_capacity(self.coefficients.len());
        for size in terms.iter().map(|term| term * weight(i)) {
            moves.extend(surprises.iter().map(|surprise| size * surprise));
        }
        self.shift(&moves);
    }

    /// Adds the gain times `moves`. Without covariates the state is itself a curve, and is sorted.
    fn shift(&mut self, moves: &[f64]) {
        let coefficients = self.coefficients.to_mut();
        match self.gain {
            Gain::Constant(gain) => {
                coefficients.iter_mut().zip(moves).for_each(|(total, each)| *total += gain * each);
            }
            Gain::Matrices(gains) => {
                let terms = coefficients.chunks_exact_mut(LEVELS);
                for (term, row) in terms.zip(gains.chunks_exact(moves.len())) {
                    for (gains, moves) in row.chunks_exact(LEVELS).zip(moves.chunks_exact(LEVELS)) {
                        let steps = gains.iter().zip(moves).map(|(gain, each)| gain * each);
                        term.iter_mut().zip(steps).for_each(|(total, step)| *total += step);
                    }
                }
            }
        }
        if coefficients.len() == LEVELS {
            coefficients.sort_by(f64::total_cmp);
        }
    }
}
