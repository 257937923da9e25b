//! Sixteen random streams side by side, and the variates that vectorise well.
//!
//! Variates are made in single precision and widened. They are within 10⁻⁶ of exact in
//! distribution, a ten-thousandth of the Monte Carlo error of 10⁴ draws.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, PI};

use fearless_simd::{f32x16, f64x8, i32x16, prelude::*, u32x16};
use rand::{Rng, SeedableRng};

use crate::engine::Stream;

pub const LANES: usize = 16;

/// The root of 2³² independent sets of streams, any of which can be opened at once.
#[derive(Clone)]
pub struct Key {
    words: [[u32; LANES]; 4],
    scalar: u64,
}

impl Key {
    pub fn new(rng: &mut Stream) -> Self {
        let mut words = [[0; LANES]; 4];
        for pair in words.as_flattened_mut().as_chunks_mut::<2>().0 {
            let bits = rng.next_u64();
            *pair = [bits as u32, (bits >> 32) as u32];
        }
        Self { words, scalar: rng.next_u64() }
    }

    /// The scalar stream that goes with the lanes of `index`.
    pub fn stream(&self, index: u32) -> Stream {
        Stream::seed_from_u64(self.scalar.wrapping_add(u64::from(index)))
    }
}

/// One xoshiro128+ generator in each lane. Its weak lowest bits are rounded away.
pub struct Lanes<S: Simd> {
    simd: S,
    state: [u32x16<S>; 4],
}

impl<S: Simd> Lanes<S> {
    #[inline(always)]
    pub fn new(simd: S, key: &Key, index: u32) -> Self {
        let mut state = [u32x16::splat(simd, index.wrapping_mul(0x9E37_79B9)); 4];
        for (word, key) in state.iter_mut().zip(&key.words) {
            // MurmurHash3's finaliser.
            let mut mixed = *word + u32x16::load_array_ref(simd, key);
            mixed = (mixed ^ (mixed >> 16)) * 0x85EB_CA6B;
            mixed = (mixed ^ (mixed >> 13)) * 0xC2B2_AE35;
            *word = mixed ^ (mixed >> 16);
        }
        Self { simd, state }
    }

    #[inline(always)]
    pub fn bits(&mut self) -> u32x16<S> {
        let [a, b, c, d] = self.state;
        let (ca, db) = (c ^ a, d ^ b);
        self.state = [a ^ db, b ^ ca, ca ^ (b << 9), (db << 11) | (db >> 21)];
        a + d
    }

    /// Standard exponentials, never zero.
    #[inline(always)]
    pub fn exponential(&mut self) -> f32x16<S> {
        minus_log(self.simd, self.whole())
    }

    /// Whole numbers that are uniform on [1, 2³¹].
    #[inline(always)]
    pub fn whole(&mut self) -> f32x16<S> {
        ((self.bits() >> 1) | 1).bitcast::<i32x16<S>>().to_float()
    }

    /// Standard normals, by Box and Muller's transform.
    #[inline(always)]
    pub fn normal(&mut self) -> f32x16<S> {
        let radius = (self.exponential() * 2.0).sqrt();
        let whole: i32x16<S> = self.bits().bitcast();
        let angle = whole.to_float::<f32x16<S>>() * (PI / 4_294_967_296.0);
        radius * angle * polynomial(self.simd, angle * angle, &SINE_OVER_ANGLE)
    }
}

/// Taylor's series for sin(x)/x in x², good to 6·10⁻⁸ for |x| ≤ π/2.
const SINE_OVER_ANGLE: [f32; 6] =
    [1.0, -1.0 / 6.0, 1.0 / 120.0, -1.0 / 5040.0, 1.0 / 362_880.0, -1.0 / 39_916_800.0];

/// Chebyshev's interpolant of −ln(1 + x)/x on [√½ − 1, √2 − 1]. It gives the log to 5·10⁻⁷.
const MINUS_LOG_OVER_OFFSET: [f32; 7] = [
    -1.000_001_1,
    0.500_008_76,
    -0.333_135_63,
    0.249_203_37,
    -0.205_254_44,
    0.185_738_4,
    -0.116_578_065,
];

/// Sums pairs of terms first, which halves the chain of operations that wait on one another.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(simd: S, x: f32x16<S>, terms: &[f32; N]) -> f32x16<S> {
    let (pairs, square) = (terms.as_chunks::<2>().0, x * x);
    let mut total = f32x16::splat(simd, terms[N - 1]);
    for (index, &[constant, slope]) in pairs.iter().enumerate().rev() {
        let pair = x.mul_add(slope, constant);
        total = if 2 * index + 2 == N { pair } else { total.mul_add(square, pair) };
    }
    total
}

/// −ln(`whole` / 2³¹) for `whole` in [1, 2³¹], kept above zero.
#[inline(always)]
pub fn minus_log<S: Simd>(simd: S, whole: f32x16<S>) -> f32x16<S> {
    const PIVOT: i32 = FRAC_1_SQRT_2.to_bits() as i32;
    const HALF_STEP_BELOW_ONE: f32 = f32::EPSILON / 8.0;
    let shifted = whole.bitcast::<i32x16<S>>() - (PIVOT + (31 << 23));
    let exponent: f32x16<S> = (shifted >> 23).to_float();
    let offset = ((shifted & 0x007F_FFFF) + PIVOT).bitcast::<f32x16<S>>() - 1.0;
    let whole_part = exponent.mul_add(-LN_2, HALF_STEP_BELOW_ONE);
    offset.mul_add(polynomial(simd, offset, &MINUS_LOG_OVER_OFFSET), whole_part)
}

/// Stores `values` in double precision, and returns the sum of their two halves.
#[inline(always)]
pub fn store_wide<S: Simd>(values: f32x16<S>, out: &mut [f64; LANES]) -> f64x8<S> {
    let (low, high) = values.widen();
    low.store_slice(&mut out[..8]);
    high.store_slice(&mut out[8..]);
    low + high
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;

    #[inline(always)]
    fn minus_log_of<S: Simd>(simd: S, whole: f32) -> f64 {
        f64::from(minus_log(simd, f32x16::splat(simd, whole))[0])
    }

    #[test]
    fn the_logarithm_is_positive_and_accurate_over_its_whole_range() {
        for step in 0..=310_000 {
            let whole = 2f64.powf(f64::from(step) / 10_000.0) as f32;
            let exact = -(f64::from(whole) / 2f64.powi(31)).ln();
            let found = dispatch!(Level::new(), simd => minus_log_of(simd, whole));
            assert!(found > 0.0);
            // What matters is the error in the distribution function.
            assert!((found - exact).abs() * (-exact).exp() < 1e-6, "{whole}: {found} for {exact}");
            assert!((found - exact).abs() < 2e-6 * exact + 2e-8, "{whole}: {found} for {exact}");
        }
    }
}
