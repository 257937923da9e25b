//! Gaussian elimination of a chain's states, after Grassmann, Taksar and Heyman.
//!
//! Each pivot is the sum of what leaves a state, so nothing is ever subtracted, and a chain that
//! mixes over 10¹⁵ steps is solved as accurately as any other.

use std::ops::Range;

use fearless_simd::{Level, dispatch, f64x8, prelude::*};

use super::matrix::{add_scaled, normalise};
use crate::Result;
use crate::engine::Watch;
use crate::numerics::vector;

const WIDTH: usize = 8;

/// The rates of moves between states at most `reach` apart, and of leaving the system. Moves from
/// a state to itself are ignored.
pub struct Band {
    size: usize,
    reach: usize,
    /// Entry (i, j) is at `origin + i·stride + j`.
    origin: usize,
    stride: usize,
    rates: Vec<f64>,
    pub exits: Vec<f64>,
    pivots: Vec<f64>,
}

impl Band {
    pub fn new(size: usize, reach: usize) -> Self {
        let stride = size.min(2 * reach).next_multiple_of(WIDTH);
        let rates = vec![0.0; size * stride + size + 2 * WIDTH];
        let origin = rates.as_ptr().align_offset(8 * WIDTH) % WIDTH;
        Self { size, reach, origin, stride, rates, exits: vec![0.0; size], pivots: Vec::new() }
    }

    /// Rough nanoseconds to eliminate such a band, and the numbers that it holds.
    pub fn demands(size: usize, reach: usize) -> (f64, f64) {
        let (size, reach) = (size as f64, reach as f64);
        let work = reach * reach * (size - reach * 2.0 / 3.0);
        (0.15 * work + size * (30.0 + 3.0 * reach), size * size.min(2.0 * reach))
    }

    /// The rates from `state`, by destination. Only those within reach may be touched.
    pub fn row(&mut self, state: usize) -> &mut [f64] {
        &mut self.rates[self.origin + state * self.stride..][..self.size]
    }

    fn stretch(&self, state: usize, columns: Range<usize>) -> &[f64] {
        &self.rates[self.origin + state * self.stride..][columns]
    }

    fn earlier(&self, state: usize) -> Range<usize> {
        state.saturating_sub(self.reach)..state
    }

    fn later(&self, state: usize) -> Range<usize> {
        state + 1..self.size.min(state + self.reach + 1)
    }

    /// Makes every visit to `state` leave the system.
    pub fn stop_at(&mut self, state: usize) {
        let near = self.earlier(state).start..self.later(state).end;
        self.row(state)[near].fill(0.0);
        self.exits[state] = 1.0;
    }

    /// Removes the states in order, sending what entered each on to where it would have gone.
    pub fn eliminate(&mut self, watch: &Watch) -> Result<()> {
        self.eliminate_with(watch, &mut |_, outflow| outflow)
    }

    /// Eliminates with the pivots that `pivot` makes of each state and its outflow.
    pub fn eliminate_with(
        &mut self,
        watch: &Watch,
        pivot: &mut dyn FnMut(usize, f64) -> f64,
    ) -> Result<()> {
        dispatch!(Level::new(), simd => self.sweep(simd, watch, pivot))
    }

    #[inline(always)]
    fn sweep<S: Simd>(
        &mut self,
        simd: S,
        watch: &Watch,
        pivot: &mut dyn FnMut(usize, f64) -> f64,
    ) -> Result<()> {
        self.pivots.reserve_exact(self.size);
        let mut padded = vec![f64x8::splat(simd, 0.0); self.reach / WIDTH + 2];
        for state in 0..self.size {
            watch.check()?;
            let later = self.later(state);
            let outflow = vector::sum(self.stretch(state, later.clone())) + self.exits[state];
            let pivot = pivot(state, outflow);
            self.pivots.push(pivot);
            // What enters a trap never comes back, so to the other states it is an exit.
            let trap = pivot < f64::MIN_POSITIVE;
            let scale = if trap { 0.0 } else { pivot.recip() };
            self.exits[state] = if trap { 1.0 } else { self.exits[state] * scale };
            self.row(state)[later.clone()].iter_mut().for_each(|rate| *rate *= scale);
            // Whole aligned vectors, with zeros for the columns that must not change.
            let first = later.start / WIDTH * WIDTH;
            let padded = &mut padded[..(later.end - first).div_ceil(WIDTH)];
            let own = &self.rates[self.origin + state * self.stride + first..];
            for (index, (block, rates)) in padded.iter_mut().zip(own.as_chunks().0).enumerate() {
                let columns = f64x8::load_array_ref(simd, &[0., 1., 2., 3., 4., 5., 6., 7.])
                    + (first + index * WIDTH) as f64;
                let inside =
                    columns.simd_ge(later.start as f64) & columns.simd_lt(later.end as f64);
                *block = inside.select(f64x8::load_array_ref(simd, rates), f64x8::splat(simd, 0.0));
            }
            let exit = self.exits[state];
            for other in later {
                let row = &mut self.rates[self.origin + other * self.stride..];
                let inflow = row[state];
                if inflow > 0.0 {
                    self.exits[other] += inflow * exit;
                    for (rates, block) in row[first..].as_chunks_mut().0.iter_mut().zip(&*padded) {
                        block
                            .mul_add(inflow, f64x8::load_array_ref(simd, rates))
                            .store_slice(rates);
                    }
                }
            }
        }
        Ok(())
    }

    /// After elimination, the log determinant of the system that `solve` solves.
    pub fn log_determinant(&self) -> f64 {
        self.pivots.iter().map(|pivot| pivot.ln()).sum()
    }

    /// After elimination, replaces `rewards` per unit of time in each state by the total expected
    /// from each until it leaves the system. That may be infinite.
    pub fn solve(&self, rewards: &mut [f64]) {
        for state in 0..self.size {
            let total = rewards[state] + self.weigh(state, self.earlier(state), rewards);
            rewards[state] = if total == 0.0 { 0.0 } else { total / self.pivots[state] };
        }
        for state in (0..self.size).rev() {
            rewards[state] += self.weigh(state, self.later(state), rewards);
        }
    }

    fn weigh(&self, state: usize, columns: Range<usize>, values: &[f64]) -> f64 {
        let (rates, values) = (self.stretch(state, columns.clone()), &values[columns]);
        let total = if rates.len() < 2 * WIDTH { f64::NAN } else { vector::dot(rates, values) };
        if !total.is_nan() {
            return total;
        }
        // An infinite value that cannot be reached adds nothing.
        let terms = rates.iter().zip(values);
        terms.map(|(&rate, value)| if rate > 0.0 { rate * value } else { 0.0 }).sum()
    }

    /// After elimination, the logs of what `solve` makes of the exits as rewards.
    pub fn log_exit_weights(&self) -> Vec<f64> {
        let mut logs = vec![0.0; self.size];
        for state in (0..self.size).rev() {
            let later = self.later(state);
            let moves = self.stretch(state, later.clone()).iter().zip(&logs[later]);
            let terms = moves.chain([(&self.exits[state], &0.0)]).filter(|(rate, _)| **rate > 0.0);
            let top = terms.clone().map(|(_, &log)| log).fold(-1e9, f64::max);
            let total: f64 = terms.map(|(rate, log)| rate * (log - top).exp()).sum();
            logs[state] = top + total.max(f64::MIN_POSITIVE).ln();
        }
        logs
    }

    /// After elimination with no exits, the stationary law of the first closed class.
    pub fn stationary(&self) -> Vec<f64> {
        let last = self.pivots.iter().position(|&pivot| pivot < f64::MIN_POSITIVE);
        let last = last.unwrap_or(self.size - 1);
        let mut law = vec![0.0; self.size];
        for state in (0..=last).rev() {
            let earlier = self.earlier(state);
            law[state] =
                if state == last { 1.0 } else { law[state] / self.pivots[state].max(1e-200) };
            if law[state] > 1e100 {
                let scale = law[state].recip();
                law[earlier.start..].iter_mut().for_each(|mass| *mass *= scale);
            }
            let mass = law[state];
            add_scaled(&mut law[earlier.clone()], mass, self.stretch(state, earlier));
        }
        normalise(&mut law);
        law
    }
}
