//! The richness of the data's first items, when they are put in a random order.

use super::Spectrum;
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

pub struct Rarefaction {
    /// The classes that reach `at_least`.
    classes: Spectrum,
    items: f64,
    at_least: f64,
    sizes: Vec<f64>,
    /// For each size, the exact mean and a row of the covariance's Cholesky factor.
    gaussian: Option<Vec<(f64, Vec<f64>)>>,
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
    fn factorise(&self, engine: &mut Engine) -> Result<Vec<(f64, Vec<f64>)>> {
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
        let mut rows: Vec<(f64, Vec<f64>)> = Vec::new();
        for (index, mut row) in covariances.into_iter().enumerate() {
            for (column, (_, above)) in rows.iter().enumerate() {
                let rest = row[column] - vector::dot(&row[..column], &above[..column]);
                row[column] = if above[column] > 0.0 { rest / above[column] } else { 0.0 };
            }
            // Variances far below one species are rounding.
            let rest = row[index] - vector::dot(&row[..index], &row[..index]);
            row[index] = if rest > 1e-3 { rest.sqrt() } else { 0.0 };
            rows.push((columns[index].0, row));
        }
        Ok(rows)
    }

    pub fn draw(&self, out: &mut [f64], rng: &mut Stream) {
        let Some(rows) = &self.gaussian else { return self.draw_exactly(out, rng) };
        let noise: Vec<_> = rows.iter().map(|_| normal(rng)).collect();
        let (dither, mut least) = (uniform(rng), 0.0f64);
        for ((slot, (mean, row)), size) in out.iter_mut().zip(rows).zip(&self.sizes) {
            let most = self.classes.blocks().min((size / self.at_least).floor());
            least = least.max(f64::from(self.at_least == 1.0));
            least = (mean + vector::dot(row, &noise[..row.len()]) + dither)
                .floor()
                .max(least)
                .min(most);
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
