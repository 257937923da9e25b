//! Lands on each cell of a rectangle with one chance, by geometric jumps.
//!
//! A jump can pass 10¹⁵ cells, so its exponential variate is made in double precision.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2};

use fearless_simd::{Level, dispatch, f64x8, i64x8, prelude::*, u64x8};

use crate::engine::Stream;
use crate::numerics::lanes::{Key, Lanes};

pub const BATCH: usize = 256;

/// Adding this to a whole number below it leaves that number in the lowest bits.
const WHOLE: f64 = (1_u64 << 52) as f64;

pub struct Jumps {
    level: Level,
    key: Key,
    refills: u32,
    exponentials: [f64; BATCH],
    used: usize,
    cells: [f64; BATCH],
    /// The row and the column of each landing in the last batch.
    rows: [u32; BATCH],
    columns: [u32; BATCH],
}

/// A rectangle that is being crossed, row after row.
pub struct Course {
    corner: [f64; 2],
    width: f64,
    size: f64,
    mean_gap: f64,
    /// The last cell landed on.
    cell: f64,
}

impl Course {
    /// `corner` is its first row and column. It has at most 2²⁰ rows and 2²⁸ columns.
    pub fn new(corner: [usize; 2], [height, width]: [usize; 2], chance: f64) -> Self {
        Self {
            corner: corner.map(|first| first as f64),
            width: width as f64,
            size: height as f64 * width as f64,
            mean_gap: (-1.0 / (-chance).ln_1p()).min(1e300),
            cell: -1.0,
        }
    }

    pub fn finished(&self) -> bool {
        self.cell >= self.size
    }
}

impl Jumps {
    pub fn new(rng: &mut Stream) -> Self {
        Self {
            level: Level::new(),
            key: Key::new(rng),
            refills: 0,
            exponentials: [0.0; BATCH],
            used: BATCH,
            cells: [0.0; BATCH],
            rows: [0; BATCH],
            columns: [0; BATCH],
        }
    }

    /// Makes the next batch of landings, and returns their number.
    pub fn land(&mut self, course: &mut Course) -> usize {
        dispatch!(self.level, simd => self.land_with(simd, course))
    }

    /// The row and the column of each of the first `count` landings.
    #[inline(always)]
    pub fn landed(&self, count: usize) -> impl Iterator<Item = (u32, u32)> {
        self.rows[..count].iter().copied().zip(self.columns[..count].iter().copied())
    }

    /// Keeps the landings whose index, row and column are `wanted`, and returns their number.
    #[inline(always)]
    pub fn retain(
        &mut self,
        count: usize,
        mut wanted: impl FnMut(usize, u32, u32) -> bool,
    ) -> usize {
        let mut kept = 0;
        for index in 0..count.min(BATCH) {
            let (row, column) = (self.rows[index], self.columns[index]);
            (self.rows[kept % BATCH], self.columns[kept % BATCH]) = (row, column);
            kept += usize::from(wanted(index, row, column));
        }
        kept
    }

    #[inline(always)]
    fn land_with<S: Simd>(&mut self, simd: S, course: &mut Course) -> usize {
        if self.used == BATCH {
            let mut lanes = Lanes::new(simd, &self.key, self.refills);
            for out in self.exponentials.as_chunks_mut().0 {
                let bits: u64x8<S> = lanes.bits().bitcast();
                let above_one: f64x8<S> = ((bits >> 12) | 1.0_f64.to_bits()).bitcast();
                *out = minus_log(simd, f64x8::splat(simd, 2.0) - above_one).to_array();
            }
            (self.used, self.refills) = (0, self.refills + 1);
        }
        let Course { corner, width, size, mean_gap, mut cell } = *course;
        let mut count = 0;
        while self.used + count < BATCH {
            cell += (self.exponentials[self.used + count] * mean_gap).floor() + 1.0;
            if cell >= size {
                self.used += 1;
                break;
            }
            (self.cells[count], count) = (cell, count + 1);
        }
        (course.cell, self.used) = (cell, self.used + count);
        let per_row = width.recip();
        for index in 0..count.next_multiple_of(8).min(BATCH) {
            let above = ((self.cells[index] + 0.5) * per_row).floor();
            let along = self.cells[index] - above * width;
            self.rows[index] = (above + (corner[0] + WHOLE)).to_bits() as u32;
            self.columns[index] = (along + (corner[1] + WHOLE)).to_bits() as u32;
        }
        count
    }
}

/// −ln x for x in (0, 1], by the series of artanh on [√½, √2].
#[inline(always)]
fn minus_log<S: Simd>(simd: S, x: f64x8<S>) -> f64x8<S> {
    const PIVOT: i64 = FRAC_1_SQRT_2.to_bits() as i64;
    let shifted = x.bitcast::<i64x8<S>>() - PIVOT;
    let exponent: f64x8<S> = (shifted >> 52).to_float();
    let near_one: f64x8<S> = ((shifted & ((1 << 52) - 1)) + PIVOT).bitcast();
    let ratio = (near_one - 1.0) / (near_one + 1.0);
    let mut series = f64x8::splat(simd, 0.0);
    for term in (0..10).rev() {
        series = series.mul_add(ratio * ratio, -2.0 / f64::from(2 * term + 1));
    }
    exponent.mul_add(-LN_2, ratio * series)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::{Purpose, Seed};

    #[inline(always)]
    fn minus_log_of<S: Simd>(simd: S, x: f64) -> f64 {
        minus_log(simd, f64x8::splat(simd, x))[0]
    }

    #[test]
    fn the_logarithm_is_accurate_to_the_last_digits() {
        let steps = (0..=52_000).map(|step| 0.5_f64.powf(f64::from(step) / 1000.0));
        for x in steps.flat_map(|x| [x, 1.0 - x]).filter(|&x| x > 0.0) {
            let found = dispatch!(Level::new(), simd => minus_log_of(simd, x));
            assert!((found + x.ln()).abs() <= -1e-15 * x.ln(), "{x}: {found}");
        }
    }

    /// Each count is binomial, and is six standard deviations off once in 5·10⁸ times.
    #[test]
    fn the_largest_rectangle_is_covered_evenly_at_every_scale() {
        let (shape, chance) = ([1 << 20, (1 << 28) - 3], 1e-9);
        let mut jumps = Jumps::new(&mut Seed::new([1; 32]).stream(Purpose::Jump, 0));
        let (mut course, mut counts) = (Course::new([5, 3], shape, chance), [[0.0; 8]; 3]);
        while !course.finished() {
            for index in 0..jumps.land(&mut course) {
                let (row, column) = (jumps.rows[index] - 5, jumps.columns[index] - 3);
                for (counts, bin) in counts.iter_mut().zip([row >> 17, column >> 25, column % 8]) {
                    counts[bin as usize] += 1.0;
                }
            }
        }
        let mean = shape[0] as f64 * shape[1] as f64 * chance / 8.0;
        assert!(counts.as_flattened().iter().all(|count| (count - mean).abs() < 6.0 * mean.sqrt()));
    }
}
