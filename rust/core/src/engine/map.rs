//! The indexed parallel map, and the forms of it that the families use.

use std::ops::{ControlFlow, Range};

use rand::SeedableRng;

use super::pool::{self, Monitor, Watch};
use super::{Purpose, Rule, Seed, Stream, walk};
use crate::Result;
use crate::error::require;

/// Nanoseconds that it takes to seed a path.
const SEEDING_COST: f64 = 120.0;

/// Nanoseconds of work in a block of cheap paths: enough to hide the cost of handing it out.
const BLOCK_COST: f64 = 40_000.0;

/// One future: its random stream, and the means to learn that it should stop.
pub struct Path<'a> {
    /// The path's position within this call, to look up inputs that are given per path.
    pub slot: usize,
    pub rng: Stream,
    pub watch: &'a Watch,
}

impl Path<'_> {
    /// Runs `task` on independent pieces of this path's work, each with a stream of its own.
    ///
    /// Idle threads help, which never changes the results.
    pub fn split<T: Send, R: Send>(
        &mut self,
        pieces: Vec<T>,
        task: impl Fn(T, &mut Path) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let (slot, watch) = (self.slot, self.watch);
        let seeded = pieces.into_iter().map(|piece| (piece, Stream::from_rng(&mut self.rng)));
        pool::split(seeded.collect(), |(piece, rng)| {
            watch.check()?;
            task(piece, &mut Path { slot, rng, watch })
        })
    }
}

/// The settings of one run. Costs are rough nanoseconds; they shape the schedule, never a result.
pub struct Engine<'a> {
    pub seed: Seed,
    /// The index of this call's first path, for callers that split their paths among calls.
    pub first_path: u64,
    /// `None` uses every core.
    pub threads: Option<usize>,
    pub monitor: Monitor<'a>,
}

impl Engine<'_> {
    pub fn new(seed: Seed) -> Self {
        Self {
            seed,
            first_path: 0,
            threads: None,
            monitor: Box::new(|_| ControlFlow::Continue(())),
        }
    }

    /// Gives each path `width` slots of `out`, and hands them to `task` up to `block` paths at once.
    pub fn fill_blocks<T: Send>(
        &mut self,
        purpose: Purpose,
        cost: f64,
        block: usize,
        (out, width): (&mut [T], usize),
        task: impl Fn(&mut [Path], &mut [T]) -> Result<()> + Sync,
    ) -> Result<()> {
        require!(
            width > 0 && out.len().is_multiple_of(width),
            "{} slots do not make rows of {width}",
            out.len()
        );
        let (seed, first) = (self.seed, self.first_path);
        let total = (out.len() / width) as f64 * (cost + SEEDING_COST);
        let blocks = out.chunks_mut(block * width).enumerate();
        pool::for_each(
            blocks,
            (total, 1),
            self.threads,
            &mut self.monitor,
            |(index, rows), watch| {
                let mut paths: Vec<_> = (index * block..)
                    .take(rows.len() / width)
                    .map(|slot| Path {
                        slot,
                        rng: seed.stream(purpose, first + slot as u64),
                        watch,
                    })
                    .collect();
                task(&mut paths, rows)?;
                watch.finish(paths.len());
                Ok(())
            },
        )
    }

    /// Lets `task` fill each path's `width` slots of `out`.
    pub fn fill<T: Send>(
        &mut self,
        purpose: Purpose,
        cost: f64,
        (out, width): (&mut [T], usize),
        task: impl Fn(&mut Path, &mut [T]) -> Result<()> + Sync,
    ) -> Result<()> {
        let block = (BLOCK_COST / (cost + SEEDING_COST)) as usize + 1;
        self.fill_blocks(purpose, cost, block, (out, width), |paths, rows| {
            let mut pairs = paths.iter_mut().zip(rows.chunks_mut(width));
            pairs.try_for_each(|(path, row)| task(path, row))
        })
    }

    /// Returns the results of `task` on `count` paths, in order.
    pub fn map<T: Send>(
        &mut self,
        purpose: Purpose,
        cost: f64,
        count: usize,
        task: impl Fn(&mut Path) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let mut results: Vec<_> = (0..count).map(|_| None).collect();
        self.fill(purpose, cost, (&mut results, 1), |path, result| {
            result[0] = Some(task(path)?);
            Ok(())
        })?;
        Ok(results.into_iter().flatten().collect())
    }

    /// Cuts `0..count` into `parts` ranges, and merges the results of `task` on them in order, so
    /// that rounding does not depend on the threads.
    pub fn reduce<T: Send>(
        &mut self,
        cost: f64,
        (count, parts): (usize, usize),
        task: impl Fn(Range<usize>, &Watch) -> Result<T> + Sync,
        merge: impl FnMut(T, T) -> T,
    ) -> Result<T> {
        let parts = parts.max(1);
        let bound = |part: usize| count * part / parts;
        let part_cost = cost * count as f64 / parts as f64;
        let results = self.map(Purpose::Jump, part_cost, parts, |path| {
            task(bound(path.slot)..bound(path.slot + 1), path.watch)
        })?;
        Ok(results.into_iter().reduce(merge).expect("there is at least one part"))
    }

    /// Walks `rule` for `steps` on each path, and stores a `number` for each observation.
    pub fn record<R: Rule>(
        &mut self,
        rule: &R,
        cost: f64,
        (out, steps): (&mut [f64], usize),
        number: impl Fn(R::Observation) -> f64 + Sync,
    ) -> Result<()> {
        self.fill(Purpose::Walk, cost, (out, steps), |path, row| {
            let mut step = 0;
            let store = |observation| {
                row[step] = number(observation);
                step += 1;
            };
            walk(rule, path, steps as u64, store).map(drop)
        })
    }
}
