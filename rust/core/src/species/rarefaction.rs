//! The richness of the data's first items, when they are put in a random order.

use super::Spectrum;
use super::quadrature::normal_level;
use crate::Result;
use crate::engine::{Engine, Purpose, Stream};
use crate::numerics::random::{self, normal, uniform};
use crate::numerics::special::{ln_gamma, ln_rising};
use crate::numerics::vector;

/// With more species than this the curve is drawn as a Gaussian process.
const MOST_LISTED: f64 = 2000.0;

/// At one size: the mean, its slope, each class's species that have reached their count, and the
/// chance that one has not.
type Column = (f64, f64, Vec<f64>, Vec<f64>);

/// Below this standard deviation, a richness is too skewed and too discrete to be normal.
const LEAST_NORMAL: f64 = 20.0;

/// The richness at one size, as a function of independent normal variates.
struct Point {
    mean: f64,
    /// Its row of the covariance's Cholesky factor, and that row's length.
    row: Vec<f64>,
    spread: f64,
    /// The most that it can be.
    most: f64,
    /// Where the spread is small, the law of its distance from the nearer of its bounds.
    distance: Option<Count>,
}

impl Point {
    fn new(mean: f64, row: Vec<f64>, most: f64) -> Self {
        let spread = vector::dot(&row, &row).sqrt();
        let distance = (0.0 < spread && spread < LEAST_NORMAL)
            .then(|| Count::new(mean.min(most - mean).max(0.0), spread));
        Self { mean, row, spread, most, distance }
    }

    /// A normal value is rounded by a uniform `dither`, so that the mean stays exact.
    fn at(&self, noise: &[f64], dither: f64) -> f64 {
        let offset = vector::dot(&self.row, &noise[..self.row.len()]);
        match &self.distance {
            Some(law) if 2.0 * self.mean < self.most => law.quantile(offset / self.spread),
            Some(law) => self.most - law.quantile(-offset / self.spread),
            None => (self.mean + offset + dither).floor(),
        }
    }
}

/// The binomial, Poisson or negative binomial law that has a given mean and spread.
struct Count {
    first: f64,
    cumulative: Vec<f64>,
}

impl Count {
    fn new(mean: f64, spread: f64) -> Self {
        let (first, ratio) = ((mean - 7.0 * spread).floor().max(0.0), mean / (spread * spread));
        let mut cumulative = vec![1.0];
        for count in (0..(14.0 * spread) as u32 + 8).map(|step| first + f64::from(step)) {
            let growth = (mean * ratio + (1.0 - ratio) * count) / (count + 1.0);
            cumulative.push(cumulative[cumulative.len() - 1] * growth.max(0.0));
        }
        vector::accumulate(&mut cumulative);
        Self { first, cumulative }
    }

    /// At the level of a normal `score`.
    fn quantile(&self, score: f64) -> f64 {
        let position = normal_level(score) * self.cumulative[self.cumulative.len() - 1];
        self.first + random::locate(&self.cumulative, position) as f64
    }
}

pub struct Rarefaction {
    /// The classes that reach `at_least`.
    classes: Spectrum,
    items: f64,
    at_least: f64,
    sizes: Vec<f64>,
    gaussian: Option<Vec<Point>>,
}

impl Rarefaction {
    /// The `sizes` ascend, and are below the data's.
    pub fn new(engine: &mut Engine, seen: &Spectrum, at_least: f64, sizes: &[f64]) -> Result<Self> {
        let classes = Spectrum::new(seen.classes().iter().copied().filter(|c| c.0 >= at_least));
        let mut curve =
            Self { classes, items: seen.items(), at_least, sizes: sizes.to_vec(), gaussian: None };
        if curve.classes.blocks() > MOST_LISTED && !sizes.is_empty() {
            curve.gaussian = Some(curve.factorise(engine)?);
        }
        Ok(curve)
    }

    pub fn count(&self) -> usize {
        self.sizes.len()
    }

    /// Rough nanoseconds for one curve.
    pub fn cost(&self) -> f64 {
        let size = self.count() as f64;
        if self.gaussian.is_some() {
            size * size
        } else {
            120.0 * self.classes.blocks() * size.min(1.0)
        }
    }

    /// For a species of `count` items in a sample of `size`: the chance that it falls short, the same
    /// if items were kept independently, and how fast that falls with the share kept.
    fn short(&self, count: f64, size: f64) -> [f64; 3] {
        let (items, share) = (self.items, size / self.items);
        let falling = |top: f64, steps: f64| {
            if steps > top { f64::NEG_INFINITY } else { ln_rising(top - steps + 1.0, steps) }
        };
        let ways = |taken: f64| falling(count, taken) - ln_gamma(taken + 1.0);
        let exactly = |taken: f64| {
            (ways(taken) + falling(size, taken) + falling(items - size, count - taken)
                - falling(items, count))
            .exp()
        };
        let freely = |taken: f64| {
            (ways(taken) + taken * share.ln() + (count - taken) * (-share).ln_1p()).exp()
        };
        if size == 0.0 {
            return [1.0, 1.0, 0.0];
        }
        let fewer = (0..self.at_least as u32).map(f64::from);
        [
            fewer.clone().map(exactly).sum(),
            fewer.map(freely).sum(),
            self.at_least * freely(self.at_least) / share,
        ]
    }

    /// The covariance is that of keeping items independently, less what the sample's size explains.
    fn factorise(&self, engine: &mut Engine) -> Result<Vec<Point>> {
        let (classes, count) = (self.classes.classes(), self.count());
        let cost = 300.0 * self.at_least * classes.len() as f64;
        let columns = engine.map(Purpose::Jump, cost, count, |path| {
            let (mut mean, mut slope, mut reached, mut short) = (0.0, 0.0, Vec::new(), Vec::new());
            for &(size, species) in classes {
                path.watch.check()?;
                let [exactly, freely, rate] = self.short(size, self.sizes[path.slot]);
                (mean, slope) = (mean + species * (1.0 - exactly), slope + species * rate);
                reached.push(species * (1.0 - freely));
                short.push(freely);
            }
            Ok((mean, slope, reached, short))
        })?;
        let covariances =
            engine.map(Purpose::Jump, (count * classes.len()) as f64, count, |path| {
                path.watch.check()?;
                let (later, rest) = (&columns[path.slot], 1.0 - self.sizes[path.slot] / self.items);
                let with = |(earlier, size): (&Column, &f64)| {
                    vector::dot(&earlier.2, &later.3)
                        - earlier.1 * later.1 * size * rest / self.items.powi(2)
                };
                Ok(columns
                    .iter()
                    .zip(&self.sizes)
                    .take(path.slot + 1)
                    .map(with)
                    .collect::<Vec<_>>())
            })?;
        let mut points: Vec<Point> = Vec::new();
        for (index, mut row) in covariances.into_iter().enumerate() {
            for (column, Point { row: above, .. }) in points.iter().enumerate() {
                let rest = row[column] - vector::dot(&row[..column], &above[..column]);
                row[column] = if above[column] > 0.0 { rest / above[column] } else { 0.0 };
            }
            // Variances far below one species are rounding.
            let rest = row[index] - vector::dot(&row[..index], &row[..index]);
            row[index] = if rest > 1e-3 { rest.sqrt() } else { 0.0 };
            let most = self.classes.blocks().min((self.sizes[index] / self.at_least).floor());
            points.push(Point::new(columns[index].0, row, most));
        }
        Ok(points)
    }

    pub fn draw(&self, out: &mut [f64], rng: &mut Stream) {
        let Some(points) = &self.gaussian else { return self.draw_exactly(out, rng) };
        let noise: Vec<_> = points.iter().map(|_| normal(rng)).collect();
        let (dither, mut least) = (uniform(rng), 0.0f64);
        for (slot, point) in out.iter_mut().zip(points) {
            least = least.max(f64::from(self.at_least == 1.0));
            least = point.at(&noise, dither).max(least).min(point.most);
            *slot = least;
        }
    }

    /// Items arrive at uniform times. Draws when each species reaches its count, and then how many
    /// other items come between those times.
    fn draw_exactly(&self, out: &mut [f64], rng: &mut Stream) {
        if out.is_empty() {
            return;
        }
        let (rank, mut events) = (self.at_least, Vec::new());
        for &(size, species) in self.classes.classes() {
            for _ in 0..species as u32 {
                let time = if rank == 1.0 {
                    -(-random::exponential(rng) / size).exp_m1()
                } else {
                    random::beta(rank, size - rank + 1.0, rng).0
                };
                events.push((time, size - rank));
            }
        }
        events.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let mut positions = Vec::with_capacity(events.len());
        let (mut waiting, mut passed, mut last) = (self.items - self.classes.items(), 0.0, 0.0);
        for &(time, later) in &events {
            let came = random::binomial(waiting, (time - last) / (1.0 - last), rng);
            (waiting, passed, last) = (waiting - came + later, passed + came + rank, time);
            positions.push(passed);
        }
        if rank > 1.0 {
            let (mut earlier, mut next) = (0.0, 1.0);
            for (position, &(time, _)) in positions.iter_mut().zip(&events).rev() {
                // The first items of the species that reach their count later.
                let came = random::binomial(earlier, time / next, rng);
                (*position, earlier, next) = (*position + came, came + rank - 1.0, time);
            }
        }
        for (slot, size) in out.iter_mut().zip(&self.sizes) {
            *slot = positions.partition_point(|position| position <= size) as f64;
        }
    }
}
