//! Parallel Markov chains, for models with latent variables.
//!
//! The chain in `slot` is path `first_path + slot`. Its draws depend on its state, the seed and
//! that index alone, so any one chain can run in a call of its own.

use super::{Engine, Path, Purpose, pool};
use crate::Result;
use crate::error::require;

/// A Markov chain sampler. It holds the model and the data, which all chains share.
pub trait Chain: Sync {
    type State: Send;

    /// Rough nanoseconds for one sweep.
    fn cost(&self) -> f64;

    /// How many threads one sweep can keep busy through [`Path::split`].
    fn parts(&self) -> usize {
        1
    }

    /// One transition that leaves the posterior invariant. A long one checks `path.watch`.
    fn sweep(&self, state: &mut Self::State, path: &mut Path) -> Result<()>;
}

/// `(thin, pooled)`: a reading follows every `thin` sweeps, and a row is the mean of `pooled`
/// readings. With `thin` 0 the chains stand still.
pub type Pace = (usize, usize);

impl Engine<'_> {
    /// Advances a chain from each state. They take turns to fill the rows of `out`.
    ///
    /// `read` overwrites a row of `width` numbers. It has a stream of its own, so what is read
    /// never changes where a chain goes. Progress counts readings.
    pub fn sweep<C: Chain>(
        &mut self,
        chain: &C,
        states: &mut [C::State],
        (thin, pooled): Pace,
        (out, width): (&mut [f64], usize),
        read: impl Fn(&C::State, &mut Path, &mut [f64]) -> Result<()> + Sync,
    ) -> Result<()> {
        require!(!states.is_empty() && pooled > 0, "there must be a chain and a reading");
        require!(
            width > 0 && out.len().is_multiple_of(width),
            "{} slots do not make rows of {width}",
            out.len()
        );
        let readings = (out.len() / width) as f64 * pooled as f64;
        let cost = readings * (thin as f64 * chain.cost() + READING_COST * width as f64);
        let mut turns: Vec<Vec<_>> = states.iter().map(|_| Vec::new()).collect();
        for (index, row) in out.chunks_mut(width).enumerate() {
            turns[index % states.len()].push(row);
        }
        let (seed, first) = (self.seed, self.first_path);
        let chains = states.iter_mut().zip(turns).enumerate();
        pool::for_each(
            chains,
            (cost, chain.parts()),
            self.threads,
            &mut self.monitor,
            |item, watch| {
                let (slot, (state, rows)) = item;
                let [mut sweeper, mut reader] = [Purpose::Sweep, Purpose::Jump].map(|purpose| {
                    Path { slot, rng: seed.stream(purpose, first + slot as u64), watch }
                });
                let mut next = |row: &mut [f64]| -> Result<()> {
                    for _ in 0..thin {
                        watch.check()?;
                        chain.sweep(state, &mut sweeper)?;
                    }
                    watch.check()?;
                    read(state, &mut reader, row)?;
                    watch.finish(1);
                    Ok(())
                };
                let mut reading = vec![0.0; if pooled > 1 { width } else { 0 }];
                for row in rows {
                    next(row)?;
                    for _ in 1..pooled {
                        next(&mut reading)?;
                        row.iter_mut().zip(&reading).for_each(|(total, value)| *total += value);
                    }
                    row.iter_mut().for_each(|total| *total /= pooled as f64);
                }
                Ok(())
            },
        )
    }
}

/// Rough nanoseconds to read one number.
const READING_COST: f64 = 10.0;
