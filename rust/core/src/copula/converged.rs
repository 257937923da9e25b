//! The point at which the quantile rule's updates balance, and the gain that calibrates them.
//!
//! At each level this is quantile regression with a slightly smoothed loss. The gain is the inverse
//! of that loss's curvature, so the futures have the estimate's sandwich covariance.

use faer::linalg::solvers::DenseSolveCore;
use faer::{Mat, Side};

use super::quantiles::{LEVELS, SCORES, level};
use crate::engine::{Engine, Purpose, Watch};
use crate::error::require;
use crate::numerics::vector;
use crate::population::Table;
use crate::{Error, Result};

/// Runs of neighbouring levels, within which each starts from the last one's solution.
const RUNS: usize = 4;
const MOST_ITERATIONS: usize = 300;

/// The coefficients and the gains, both with the level as the last axis.
///
/// Each row of `columns` is one term, and together they must be orthonormal on average.
pub fn converge(engine: &mut Engine, columns: Table, y: &[f64]) -> Result<(Vec<f64>, Vec<f64>)> {
    require!(columns.columns() == y.len(), "each term needs a value for each response");
    let (terms, length) = (columns.rows(), LEVELS.div_ceil(RUNS));
    let cost = (length * y.len() * (terms + 10) * 4) as f64;
    let runs = engine.map(Purpose::Jump, cost, RUNS, |path| {
        let mut search = Search { columns, coefficients: vec![0.0; terms], residuals: y.to_vec() };
        let mut indices: Vec<_> =
            (path.slot * length..LEVELS.min((path.slot + 1) * length)).collect();
        indices.sort_by_key(|index| index.abs_diff(LEVELS / 2));
        let solve =
            |index| Ok((index, search.settle(index, path.watch)?, search.coefficients.clone()));
        indices.into_iter().map(solve).collect::<Result<Vec<_>>>()
    })?;
    let (mut coefficients, mut gains) =
        (vec![0.0; terms * LEVELS], vec![0.0; terms * terms * LEVELS]);
    for (index, gain, solution) in runs.into_iter().flatten() {
        for row in 0..terms {
            coefficients[row * LEVELS + index] = solution[row];
            for column in 0..terms {
                gains[(row * terms + column) * LEVELS + index] = gain[(row, column)];
            }
        }
    }
    Ok((coefficients, gains))
}

struct Search<'a> {
    columns: Table<'a>,
    coefficients: Vec<f64>,
    residuals: Vec<f64>,
}

impl Search<'_> {
    /// Solves at one level by Newton's method, and returns the gain there.
    fn settle(&mut self, index: usize, watch: &Watch) -> Result<Mat<f64>> {
        let (u, terms, count) = (level(index), self.coefficients.len(), self.residuals.len());
        let neighbours = neighbours(SCORES[index], count, terms);
        let mut reach = self.reach(neighbours);
        let (mut pulls, mut change) = (vec![0.0; count], vec![0.0; count]);
        for _ in 0..MOST_ITERATIONS {
            watch.check()?;
            let (gain, sharpness) = (self.gain(reach, watch)?, reach.recip());
            pulls
                .iter_mut()
                .zip(&self.residuals)
                .for_each(|(out, r)| *out = pull(u, r * sharpness));
            let mean = |term| vector::dot(self.columns.row(term), &pulls) / count as f64;
            let gradient: Vec<_> = (0..terms).map(mean).collect();
            // The gradient's standard error is √(u(1 − u)/n); within a 30th of that is settled.
            if vector::dot(&gradient, &gradient) * (count as f64) < 1e-3 * u * (1.0 - u) {
                let last = std::mem::replace(&mut reach, self.reach(neighbours));
                if (reach / last - 1.0).abs() < 0.1 {
                    return Ok(gain);
                }
                reach = (reach * reach * last).cbrt();
                continue;
            }
            let along =
                |row| (0..terms).map(|term| gain[(row, term)] * gradient[term]).sum::<f64>();
            let direction: Vec<_> = (0..terms).map(along).collect();
            change.fill(0.0);
            for (term, size) in direction.iter().enumerate() {
                change
                    .iter_mut()
                    .zip(self.columns.row(term))
                    .for_each(|(total, x)| *total += size * x);
            }
            // The loss is convex, so its slope along the line says whether a step went too far.
            let slope = |step: f64| {
                let pairs = self.residuals.iter().zip(&change);
                pairs.map(|(r, each)| each * pull(u, (r - step * each) * sharpness)).sum::<f64>()
            };
            let (first, mut step) = (vector::dot(&direction, &gradient) * count as f64, 1.0);
            while step > 1e-12 && slope(step) < -0.5 * first {
                watch.check()?;
                step /= 2.0;
            }
            self.residuals.iter_mut().zip(&change).for_each(|(r, each)| *r -= step * each);
            self.coefficients
                .iter_mut()
                .zip(&direction)
                .for_each(|(sum, each)| *sum += step * each);
            if !self.residuals.iter().any(|r| r.abs() < reach) {
                reach = self.reach(neighbours);
            }
        }
        self.gain(self.reach(neighbours), watch)
    }

    /// The half-width of the window that holds this many residuals.
    fn reach(&self, neighbours: usize) -> f64 {
        let mut sizes: Vec<_> = self.residuals.iter().map(|r| r.abs().to_bits()).collect();
        (f64::from_bits(*sizes.select_nth_unstable(neighbours - 1).1) * 1.001).max(1e-10)
    }

    /// The inverse of Powell's estimate of E[f(Q(u | x) | x)·xxᵀ].
    ///
    /// It is shrunk toward what equal densities would give, which keeps it definite when the window
    /// holds few rows.
    fn gain(&self, reach: f64, watch: &Watch) -> Result<Mat<f64>> {
        let near: Vec<_> =
            (0..self.residuals.len()).filter(|&row| self.residuals[row].abs() < reach).collect();
        let scale = 0.75 / reach / self.residuals.len() as f64;
        let root = |&row: &usize| (scale * (1.0 - (self.residuals[row] / reach).powi(2))).sqrt();
        let (roots, terms): (Vec<_>, _) =
            (near.iter().map(root).collect(), self.coefficients.len());
        let weighted = |term| {
            near.iter().zip(&roots).map(|(&row, root)| root * self.columns.row(term)[row]).collect()
        };
        let weighted: Vec<Vec<_>> = (0..terms).map(weighted).collect();
        watch.check()?;
        let density = vector::dot(&roots, &roots).max(scale / 100.0);
        let shrinkage = (2 * terms) as f64 / (2 * terms + near.len()) as f64;
        let entry = |row: usize, column: usize| match row >= column {
            true => {
                (1.0 - shrinkage) * vector::dot(&weighted[row], &weighted[column])
                    + shrinkage * density * f64::from(row == column)
            }
            false => 0.0,
        };
        let factor = Mat::from_fn(terms, terms, entry).llt(Side::Lower);
        let unfit =
            |_| Error::Invalid("the quantile regression has no solution; rescale the data".into());
        Ok(factor.map_err(unfit)?.inverse())
    }
}

/// The loss's slope at a residual of `t` half-widths, under Epanechnikov's kernel.
#[inline]
fn pull(u: f64, t: f64) -> f64 {
    let t = t.clamp(-1.0, 1.0);
    u - 0.5 + t * (0.75 - 0.25 * t * t)
}

/// Hall and Sheather's bandwidth for 95% intervals at a level's `score`, as a number of rows.
fn neighbours(score: f64, count: usize, terms: usize) -> usize {
    let squared_density = (-score * score).exp() / std::f64::consts::TAU;
    let half =
        (1.96f64.powi(2) * 1.5 * squared_density / (2.0 * score * score + 1.0) / count as f64)
            .cbrt();
    ((2.5 * half * count as f64) as usize + 2 * terms + 2).min(count)
}
