//! The recursion itself: a rule that keeps every event, in each of several orders.

use rand::RngExt;

use super::points::{Level, Points};
use super::solve::solve;
use super::{Copula, Real, weight};
use crate::Result;
use crate::engine::{Engine, Purpose, Seed, Watch};
use crate::error::require;
use crate::population::Table;

/// Points that are carried through all events together, while they stay in the nearest cache.
const CHUNK: usize = 256;

/// How to order the rows of a fit.
#[derive(Clone, Copy)]
pub struct Orders {
    pub count: usize,
    /// Without it, the one order is the given one.
    pub shuffled: bool,
}

impl Orders {
    /// Every other order reverses the one before, so that each pair weights all rows about alike.
    pub(super) fn arrange<T>(
        self,
        seed: Seed,
        order: usize,
        items: &mut [T],
        watch: &Watch,
    ) -> Result<()> {
        if !self.shuffled {
            return Ok(());
        }
        let mut rng = seed.stream(Purpose::Sweep, order as u64 / 2);
        for last in 1..items.len() {
            if last % 65_536 == 0 {
                watch.check()?;
            }
            items.swap(last, rng.random_range(0..=last as u32) as usize);
        }
        if order % 2 == 1 {
            items.reverse();
        }
        Ok(())
    }
}

/// The mean of the predictions of several `orders`, updated by `later` events in one order.
#[derive(Clone, Copy)]
pub struct History<'a> {
    pub copula: &'a Copula,
    /// The events of each order, one order after another.
    pub events: Table<'a>,
    pub orders: usize,
    pub later: Table<'a>,
}

impl History<'_> {
    /// The events of `rows` in each order, and the mean over orders of their summed log ratios.
    pub fn fit<T: Real>(
        engine: &mut Engine,
        copula: &Copula,
        rows: Table,
        orders: Orders,
    ) -> Result<(Vec<f64>, f64)> {
        require!(rows.columns() == copula.width(), "rows must have {} columns", copula.width());
        let (seed, count) = (engine.seed, rows.rows());
        let cost = copula.cost() * (count * (count / 2 + 200)) as f64;
        let fits = engine.map(Purpose::Jump, cost, orders.count, |path| {
            let mut order: Vec<_> = (0..count).collect();
            orders.arrange(seed, path.slot, &mut order, path.watch)?;
            let mut events: Vec<_> = order.iter().flat_map(|&row| rows.row(row)).copied().collect();
            let points = Points::<T>::new(copula, Table::new(&events, rows.columns())?);
            let total = learn(copula, points, 0, &mut events, path.watch)?;
            Ok((events, total))
        })?;
        let total: f64 = fits.iter().map(|fit| fit.1).sum();
        Ok((fits.into_iter().flat_map(|fit| fit.0).collect(), total / orders.count as f64))
    }

    /// The events of further `rows`, and the sum of their log ratios.
    pub fn extend(&self, engine: &mut Engine, rows: Table) -> Result<(Vec<f64>, f64)> {
        let levels = self.levels::<f64>(engine, rows)?;
        let cost = self.copula.cost() * rows.rows().pow(2) as f64;
        let mut learned = engine.map(Purpose::Jump, cost, 1, |path| {
            let points = resumed::<f64>(self.copula, rows, &levels);
            let mut events = rows.slice(0, rows.rows()).to_vec();
            let total = learn(self.copula, points, self.seen(), &mut events, path.watch)?;
            Ok((events, total))
        })?;
        Ok(learned.remove(0))
    }

    /// The level of each response of each row.
    pub fn levels<T: Real>(&self, engine: &mut Engine, rows: Table) -> Result<Vec<Level>> {
        self.by_chunks(engine, rows, 1.0, |chunk, watch| {
            self.evaluate::<T>(self.copula, chunk, watch)
        })
    }

    /// The rows whose responses have the scores that `rows` holds in their place.
    pub fn invert<T: Real>(&self, engine: &mut Engine, rows: Table) -> Result<Vec<f64>> {
        let first = self.events.slice(0, self.events.rows() / self.orders);
        let (events, later) =
            (Table::new(first, rows.columns())?, Table::new(&[], rows.columns())?);
        let cheap = History { events, orders: 1, later, ..*self };
        self.by_chunks(engine, rows, 8.0, |chunk, watch| {
            // One order's answer saves half of the passes over all of them.
            let mut start = chunk.slice(0, chunk.rows()).to_vec();
            if self.orders > 2 {
                start = solve(self.copula, chunk, chunk, 0.1, |copula, guesses, _| {
                    cheap.evaluate::<T>(copula, guesses, watch)
                })?;
            }
            let start = Table::new(&start, chunk.columns())?;
            solve(self.copula, chunk, start, T::TOLERANCE, |copula, guesses, _| {
                self.evaluate::<T>(copula, guesses, watch)
            })
        })
    }

    fn seen(&self) -> usize {
        self.events.rows() / self.orders + self.later.rows()
    }

    fn by_chunks<R: Send>(
        &self,
        engine: &mut Engine,
        rows: Table,
        passes: f64,
        task: impl Fn(Table, &Watch) -> Result<Vec<R>> + Sync,
    ) -> Result<Vec<R>> {
        let width = self.copula.width();
        require!(rows.columns() == width, "rows must have {width} columns");
        let events = (self.events.rows() + self.later.rows()) as f64;
        let cost = passes * self.copula.cost() * events * (rows.rows().min(CHUNK) + 64) as f64;
        let chunks = engine.map(Purpose::Jump, cost, rows.rows().div_ceil(CHUNK), |path| {
            let first = path.slot * CHUNK;
            task(Table::new(rows.slice(first, CHUNK.min(rows.rows() - first)), width)?, path.watch)
        })?;
        Ok(chunks.into_iter().flatten().collect())
    }

    fn evaluate<T: Real>(&self, copula: &Copula, rows: Table, watch: &Watch) -> Result<Vec<Level>> {
        let (start, length) = (Points::<T>::new(copula, rows), self.events.rows() / self.orders);
        let replay = |mut points: Points<T>, events: &[f64], seen: usize| {
            for (index, event) in events.chunks_exact(self.events.columns()).enumerate() {
                watch.check()?;
                points.observe(copula, weight((seen + index + 1) as f64), event, 0);
            }
            Ok(points)
        };
        let each: Vec<_> = (0..self.orders)
            .map(|order| replay(start.clone(), self.events.slice(order * length, length), 0))
            .collect::<Result<_>>()?;
        let points = resumed::<T>(copula, rows, &mixed(&each, rows.rows()));
        let points = replay(points, self.later.slice(0, self.later.rows()), length)?;
        let levels = |index| points.columns.iter().map(move |column| column.get(index));
        Ok((0..rows.rows()).flat_map(levels).collect())
    }
}

/// Replaces the responses of `rows` by their scores, and returns the sum of their log ratios.
fn learn<T: Real>(
    copula: &Copula,
    mut points: Points<T>,
    seen: usize,
    rows: &mut [f64],
    watch: &Watch,
) -> Result<f64> {
    let mut total = 0.0;
    for (index, row) in rows.chunks_exact_mut(copula.width()).enumerate() {
        watch.check()?;
        for (value, column) in row[copula.covariates.len()..].iter_mut().zip(&points.columns) {
            let level = column.get(index);
            let (score, ratio) = match (copula.classes, *value > 0.5) {
                (false, _) => (level.score, level.ratio),
                (true, true) => (level.upper, level.upper),
                (true, false) => (-level.lower, level.lower),
            };
            (*value, total) = (score, total + ratio.ln());
        }
        points.observe(copula, weight((seen + index + 1) as f64), row, index + 1);
    }
    Ok(total)
}

/// The levels of the equal mixture of joint laws, without their scores.
fn mixed<T: Real>(orders: &[Points<T>], count: usize) -> Vec<Level> {
    let (mut levels, mut shares) = (Vec::new(), vec![0.0; orders.len()]);
    for index in 0..count {
        shares.fill(1.0 / orders.len() as f64);
        for response in 0..orders[0].columns.len() {
            let mut mean = Level::default();
            for (share, points) in shares.iter_mut().zip(orders) {
                let level = points.columns[response].get(index);
                mean.lower += *share * level.lower;
                mean.upper += *share * level.upper;
                *share *= level.ratio;
                mean.ratio += *share;
            }
            shares.iter_mut().for_each(|share| *share /= mean.ratio);
            levels.push(mean);
        }
    }
    levels
}

/// Points at `rows` that have reached these `levels`.
pub(super) fn resumed<T: Real>(copula: &Copula, rows: Table, levels: &[Level]) -> Points<T> {
    let mut points = Points::new(copula, rows);
    let responses = points.columns.len();
    for (response, column) in points.columns.iter_mut().enumerate() {
        for (index, level) in levels.iter().skip(response).step_by(responses).enumerate() {
            column.lower[index] = T::of(level.lower);
            column.upper[index] = T::of(level.upper);
            column.ratio[index] = T::of(level.ratio);
        }
        column.rescore();
    }
    points
}
