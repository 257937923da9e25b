//! The point at which the quantile rule's updates balance, and the gain that calibrates them.
//!
//! At each level this is quantile regression with a slightly smoothed loss. The gain is the inverse
//! of that loss's curvature, so the futures have the estimate's sandwich covariance.
//!
//! Residuals are measured against their own row's spread. Otherwise noisy rows would hardly ever
//! fall in the window that estimates the curvature.

use faer::linalg::solvers::DenseSolveCore;
use faer::{Mat, Side};

use super::quantiles::{LEVELS, SCORES, level};
use crate::engine::{Engine, Path, Purpose, Watch};
use crate::error::require;
use crate::numerics::vector;
use crate::population::Table;
use crate::{Error, Result};

/// Runs of neighbouring levels, within which each starts from the last one's solution.
const RUNS: usize = 4;
const MOST_ITERATIONS: usize = 300;
/// The levels 0.2 and 0.8, whose gap gives each row's spread, and its floor over the median.
const OUTER: [usize; 2] = [39, 159];
const LEAST_SPREAD: f64 = 0.25;
/// For each term, the rows' worth of trust that only the spread differs from row to row.
const TRUST: usize = 6;

/// The coefficients and the gains, both with the level as the last axis.
///
/// Each row of `columns` is one term, and together they must be orthonormal on average.
pub fn converge(engine: &mut Engine, columns: Table, y: &[f64]) -> Result<(Vec<f64>, Vec<f64>)> {
    require!(columns.columns() == y.len(), "each term needs a value for each response");
    let (terms, length) = (columns.rows(), LEVELS.div_ceil(RUNS));
    let cost = (length * y.len() * (terms + 10) * 4) as f64;
    let prepare = |engine: &mut Engine, precisions: Vec<f64>| {
        let task = |path: &mut Path| Design::new(columns, precisions.clone(), path.watch);
        let cost = (y.len() * terms * terms) as f64;
        engine.map(Purpose::Jump, cost, 1, task).map(|mut designs| designs.remove(0))
    };
    let alike = prepare(engine, vec![1.0; y.len()])?;
    let outer = engine.map(Purpose::Jump, cost / 10.0, OUTER.len(), |path| {
        let mut search = Search::new(&alike, y);
        search.settle(OUTER[path.slot], path.watch).map(|_| search.residuals)
    })?;
    let design = prepare(engine, precisions(&outer[0], &outer[1]))?;
    let runs = engine.map(Purpose::Jump, cost, RUNS, |path| {
        let mut search = Search::new(&design, y);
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

/// The median spread over each row's own, from its residuals at a low and a high level.
fn precisions(low: &[f64], high: &[f64]) -> Vec<f64> {
    let spreads: Vec<_> = low.iter().zip(high).map(|(low, high)| low - high).collect();
    let median = *spreads.clone().select_nth_unstable_by(low.len() / 2, f64::total_cmp).1;
    let precision = |spread: &f64| match median > 1e-9 {
        true => (spread / median).max(LEAST_SPREAD).recip(),
        false => 1.0,
    };
    spreads.iter().map(precision).collect()
}

struct Design<'a> {
    columns: Table<'a>,
    precisions: Vec<f64>,
    /// The mean of precision·xxᵀ.
    products: Mat<f64>,
    /// The mean of |x|²·xxᵀ, which is large in directions that few rows decide.
    leverage: Mat<f64>,
}

impl<'a> Design<'a> {
    fn new(columns: Table<'a>, precisions: Vec<f64>, watch: &Watch) -> Result<Self> {
        let mut squares = vec![0.0; precisions.len()];
        for term in 0..columns.rows() {
            squares.iter_mut().zip(columns.row(term)).for_each(|(total, x)| *total += x * x);
        }
        let products = mean_products(columns, &precisions, watch)?;
        Ok(Self {
            columns,
            precisions,
            products,
            leverage: mean_products(columns, &squares, watch)?,
        })
    }

    /// Widens a `gain` for the error in a curvature that rests on so few `neighbours`.
    fn cautious(&self, gain: Mat<f64>, neighbours: usize) -> Mat<f64> {
        let terms = gain.nrows();
        Mat::from_fn(terms, terms, |row, column| {
            let extra = (0..terms).map(|term| gain[(row, term)] * self.leverage[(term, column)]);
            gain[(row, column)] + extra.sum::<f64>() / neighbours as f64
        })
    }
}

/// The mean of weight·xxᵀ.
fn mean_products(columns: Table, weights: &[f64], watch: &Watch) -> Result<Mat<f64>> {
    let mut products = Mat::zeros(columns.rows(), columns.rows());
    for row in 0..columns.rows() {
        watch.check()?;
        let weighted: Vec<_> = columns.row(row).iter().zip(weights).map(|(x, w)| x * w).collect();
        for column in 0..=row {
            let mean = vector::dot(&weighted, columns.row(column)) / weights.len() as f64;
            (products[(row, column)], products[(column, row)]) = (mean, mean);
        }
    }
    Ok(products)
}

struct Search<'a> {
    design: &'a Design<'a>,
    coefficients: Vec<f64>,
    /// Each times its row's precision.
    residuals: Vec<f64>,
}

impl<'a> Search<'a> {
    fn new(design: &'a Design, y: &[f64]) -> Self {
        let residuals = y.iter().zip(&design.precisions).map(|(y, each)| y * each).collect();
        Self { design, coefficients: vec![0.0; design.columns.rows()], residuals }
    }

    /// Solves at one level by Newton's method, and returns the gain there.
    fn settle(&mut self, index: usize, watch: &Watch) -> Result<Mat<f64>> {
        let (u, terms, count) = (level(index), self.coefficients.len(), self.residuals.len());
        let neighbours = neighbours(SCORES[index], count, terms);
        let Design { columns, precisions, .. } = self.design;
        let mut reach = self.reach(neighbours);
        let (mut pulls, mut change) = (vec![0.0; count], vec![0.0; count]);
        for _ in 0..MOST_ITERATIONS {
            watch.check()?;
            let (gain, sharpness) = (self.gain(reach, watch)?, reach.recip());
            pulls
                .iter_mut()
                .zip(&self.residuals)
                .for_each(|(out, r)| *out = pull(u, r * sharpness));
            let mean = |term| vector::dot(columns.row(term), &pulls) / count as f64;
            let gradient: Vec<_> = (0..terms).map(mean).collect();
            // The gradient's standard error is √(u(1 − u)/n); within a 30th of that is settled.
            if vector::dot(&gradient, &gradient) * (count as f64) < 1e-3 * u * (1.0 - u) {
                let last = std::mem::replace(&mut reach, self.reach(neighbours));
                if (reach / last - 1.0).abs() < 0.1 {
                    return Ok(self.design.cautious(gain, neighbours));
                }
                reach = (reach * reach * last).cbrt();
                continue;
            }
            let along =
                |row| (0..terms).map(|term| gain[(row, term)] * gradient[term]).sum::<f64>();
            let direction: Vec<_> = (0..terms).map(along).collect();
            change.fill(0.0);
            for (term, size) in direction.iter().enumerate() {
                change.iter_mut().zip(columns.row(term)).for_each(|(total, x)| *total += size * x);
            }
            // The loss is convex, so its slope along the line says whether a step went too far.
            let slope = |step: f64| {
                let rows = self.residuals.iter().zip(&change).zip(precisions);
                rows.map(|((r, each), own)| each * pull(u, (r - step * each * own) * sharpness))
                    .sum::<f64>()
            };
            let (first, mut step) = (vector::dot(&direction, &gradient) * count as f64, 1.0);
            while step > 1e-12 && slope(step) < -0.5 * first {
                watch.check()?;
                step /= 2.0;
            }
            let rows = self.residuals.iter_mut().zip(&change).zip(precisions);
            rows.for_each(|((r, each), own)| *r -= step * each * own);
            self.coefficients
                .iter_mut()
                .zip(&direction)
                .for_each(|(sum, each)| *sum += step * each);
            if !self.residuals.iter().any(|r| r.abs() < reach) {
                reach = self.reach(neighbours);
            }
        }
        Ok(self.design.cautious(self.gain(self.reach(neighbours), watch)?, neighbours))
    }

    /// The half-width of the window that holds this many residuals.
    fn reach(&self, neighbours: usize) -> f64 {
        let mut sizes: Vec<_> = self.residuals.iter().map(|r| r.abs().to_bits()).collect();
        (f64::from_bits(*sizes.select_nth_unstable(neighbours - 1).1) * 1.001).max(1e-10)
    }

    /// The inverse of Powell's estimate of E[f(Q(u | x) | x)·xxᵀ].
    ///
    /// It is shrunk toward what errors of one shape would give, which steadies it when the window
    /// holds few rows.
    fn gain(&self, reach: f64, watch: &Watch) -> Result<Mat<f64>> {
        let Design { columns, precisions, products, .. } = self.design;
        let (terms, count) = (self.coefficients.len(), self.residuals.len());
        let near: Vec<_> = (0..count).filter(|&row| self.residuals[row].abs() < reach).collect();
        let peak = 0.75 / reach / count as f64;
        let height = |&row: &usize| peak * (1.0 - (self.residuals[row] / reach).powi(2));
        let roots: Vec<_> =
            near.iter().map(|row| (height(row) * precisions[*row]).sqrt()).collect();
        let weighted = |term| {
            near.iter().zip(&roots).map(|(&row, root)| root * columns.row(term)[row]).collect()
        };
        let weighted: Vec<Vec<_>> = (0..terms).map(weighted).collect();
        watch.check()?;
        let density = near.iter().map(height).sum::<f64>().max(peak / 100.0);
        let shrinkage = (TRUST * terms) as f64 / (TRUST * terms + near.len()) as f64;
        let entry = |row: usize, column: usize| match row >= column {
            true => {
                (1.0 - shrinkage) * vector::dot(&weighted[row], &weighted[column])
                    + shrinkage * density * products[(row, column)]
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
