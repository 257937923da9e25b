//! Futures on the line under a copula that is made of cubic B-splines.
//!
//! The splines sum to one on the levels from 0 to 1, so they split the prediction into overlapping
//! bumps. Future observations pick their bumps from Pólya's urn, whose limit is Dirichlet. Unlike
//! a Gaussian copula, this one can be as narrow in a gap of the density as its knots are.

use super::futures::{Future, Steps};
use crate::Result;
use crate::engine::{Engine, Path, Purpose};
use crate::error::require;
use crate::numerics::{random, vector};

/// How many bumps reach each level.
const OVERLAP: usize = 4;

pub struct Splines {
    /// Bump j lies between knots j + 1 and j + 5. Those at 0 and 1 come five times.
    knots: Vec<f64>,
    /// The urn at the start.
    balls: Vec<f64>,
}

/// What the bumps from `first` on add at one level.
struct Reading {
    first: usize,
    /// The weight in the cdf of the total share before each bump, and after the last.
    cdfs: [f64; OVERLAP + 1],
    densities: [f64; OVERLAP],
}

impl Splines {
    /// The `levels` are the knots between 0 and 1, and the urn starts with `strength` balls.
    pub fn new(levels: &[f64], strength: f64) -> Result<Self> {
        let knots = [&[0.0; OVERLAP + 1], levels, &[1.0; OVERLAP + 1]].concat();
        let distinct = &knots[OVERLAP..knots.len() - OVERLAP];
        require!(distinct.is_sorted_by(|a, b| a < b), "knots must ascend between 0 and 1");
        require!(strength > 0.0, "the urn must hold some balls, got {strength}");
        let spans = knots[1..knots.len() - 1].windows(OVERLAP + 1);
        let balls = spans.map(|span| strength * (span[OVERLAP] - span[0]) / OVERLAP as f64);
        Ok(Self { balls: balls.collect(), knots })
    }

    /// Stores each path's last cdfs at the points that have these `levels` now, and then its
    /// densities there over the present ones.
    pub fn curves(
        &self,
        engine: &mut Engine,
        future: Future,
        levels: &[f64],
        out: &mut [f64],
    ) -> Result<()> {
        let readings: Vec<_> = levels.iter().map(|&level| self.reading(level)).collect();
        let walked = future.walked().unwrap_or(0) as f64;
        let cost = 30.0 * (self.balls.len() as f64 + walked) + 3.0 * levels.len() as f64;
        engine.fill(Purpose::Walk, cost, (out, 2 * levels.len()), |path, out| {
            let shares = self.shares(future, path)?;
            let mut before = [&[0.0], &shares[..]].concat();
            vector::accumulate(&mut before);
            let (cdfs, ratios) = out.split_at_mut(levels.len());
            for ((cdf, ratio), reading) in cdfs.iter_mut().zip(ratios).zip(&readings) {
                let weigh = |weights: &[f64], values: &[f64]| {
                    weights.iter().zip(&values[reading.first..]).map(|(a, b)| a * b).sum::<f64>()
                };
                *cdf = weigh(&reading.cdfs, &before).min(1.0);
                *ratio = weigh(&reading.densities, &shares);
            }
            Ok(())
        })
    }

    /// Stores the levels that each path's `steps` observations have under the present prediction.
    pub fn walk(&self, engine: &mut Engine, steps: usize, out: &mut [f64]) -> Result<()> {
        engine.fill(Purpose::Walk, 60.0 * steps as f64, (out, steps), |path, out| {
            self.follow(steps as u64, path, |step, bump| out[step as usize] = bump as f64)?;
            for slot in out {
                path.watch.check()?;
                // A B-spline is the law of a mean of its knots with flat Dirichlet weights.
                let (mut sum, mut total) = (0.0, 0.0);
                for knot in &self.knots[*slot as usize + 1..][..=OVERLAP] {
                    let weight = random::exponential(&mut path.rng);
                    (sum, total) = (sum + weight * knot, total + weight);
                }
                *slot = sum / total;
            }
            Ok(())
        })
    }

    /// Each bump's share of the urn at the end of a path.
    fn shares(&self, future: Future, path: &mut Path) -> Result<Vec<f64>> {
        let mut balls = match future.walked() {
            Some(steps) => self.follow(steps, path, |_, _| ())?,
            None if future.steps == Steps::Gaussian => {
                let draw = |&n: &f64| (n + n.sqrt() * random::normal(&mut path.rng)).max(1e-9 * n);
                self.balls.iter().map(draw).collect()
            }
            None => {
                let rng = &mut path.rng;
                let mut limit: Vec<_> = self.balls.iter().map(|&n| random::gamma(n, rng)).collect();
                if let Some(steps) = future.horizon {
                    random::multinomial(steps as f64, &mut limit, rng);
                    limit.iter_mut().zip(&self.balls).for_each(|(drawn, first)| *drawn += first);
                }
                limit
            }
        };
        let total = vector::sum(&balls);
        balls.iter_mut().for_each(|each| *each /= total);
        Ok(balls)
    }

    /// Shows `visit` the bump of each step, and returns the last urn.
    fn follow(
        &self,
        steps: u64,
        path: &mut Path,
        mut visit: impl FnMut(u64, usize),
    ) -> Result<Vec<f64>> {
        let (mut balls, strength) = (self.balls.clone(), vector::sum(&self.balls));
        for step in 0..steps {
            path.watch.check()?;
            let position = random::uniform(&mut path.rng) * (strength + step as f64);
            let bump = random::pick(&balls, position);
            balls[bump] += 1.0;
            visit(step, bump);
        }
        Ok(balls)
    }

    /// Cox and de Boor's recursion, up to the quartic splines that the cubic ones integrate to.
    fn reading(&self, level: f64) -> Reading {
        let inner = &self.knots[OVERLAP + 1..self.knots.len() - OVERLAP - 1];
        let first = inner.partition_point(|&knot| knot <= level);
        let (mut cdfs, mut densities) = ([1.0; OVERLAP + 1], [0.0; OVERLAP]);
        for degree in 1..=OVERLAP {
            let mut carried = 0.0;
            for index in 0..degree {
                let end = first + OVERLAP + index + 1;
                let (low, high) = (self.knots[end - degree], self.knots[end]);
                let slope = cdfs[index] / (high - low);
                densities[index] = degree as f64 * slope;
                (cdfs[index], carried) = (carried + (high - level) * slope, (level - low) * slope);
            }
            cdfs[degree] = carried;
        }
        Reading { first, cdfs, densities }
    }
}
