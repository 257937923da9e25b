//! The exponential of sixteen singles or eight doubles at once.

use std::f64::consts::{LN_2, LOG2_E};

use fearless_simd::{f32x16, f64x8, prelude::*, u32x16, u64x8};

/// Doubles are clamped to ±`REACH`, so that products of two results stay normal and finite.
pub const REACH: f64 = 345.0;

/// A vector that [`exp`] takes.
pub trait Exponent<S: Simd>: SimdFloat<S> {
    /// Arguments are clamped to ± this.
    const REACH: f64;
    /// Adding this rounds to a whole number, and leaves it with an exponent's bias in the low bits.
    const ROUNDER: f64;
    /// Parts that sum to ln 2.
    const LN_2: &[f64];
    /// eˣ for |x| ≤ ln(2)/2.
    const SERIES: &[f64];

    fn filled(simd: S, value: f64) -> Self;
    /// Two to the power of the whole number that [`ROUNDER`](Self::ROUNDER) left.
    fn power_of_two(self) -> Self;
}

impl<S: Simd> Exponent<S> for f32x16<S> {
    const REACH: f64 = 75.0;
    const ROUNDER: f64 = 12_582_912.0 + 127.0;
    const LN_2: &[f64] = &[LN_2];
    // Chebyshev's interpolant.
    const SERIES: &[f64] =
        &[1.00000008, 1.00000001, 0.499988694, 0.166665053, 0.0419175072, 0.00836914849];

    #[inline(always)]
    fn filled(simd: S, value: f64) -> Self {
        Self::splat(simd, value as f32)
    }

    #[inline(always)]
    fn power_of_two(self) -> Self {
        (self.bitcast::<u32x16<S>>() << 23).bitcast()
    }
}

impl<S: Simd> Exponent<S> for f64x8<S> {
    const REACH: f64 = REACH;
    const ROUNDER: f64 = 6_755_399_441_055_744.0 + 1023.0;
    // The first part times any exponent is exact.
    const LN_2: &[f64] = &[0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];
    // Taylor's series.
    const SERIES: &[f64] = &{
        let (mut terms, mut power) = ([1.0; 13], 1);
        while power < terms.len() {
            terms[power] = terms[power - 1] / power as f64;
            power += 1;
        }
        terms
    };

    #[inline(always)]
    fn filled(simd: S, value: f64) -> Self {
        Self::splat(simd, value)
    }

    #[inline(always)]
    fn power_of_two(self) -> Self {
        (self.bitcast::<u64x8<S>>() << 52).bitcast()
    }
}

/// eˣ, with a relative error below 5·10⁻⁶ in single precision and 10⁻¹⁵ in double.
#[inline(always)]
pub fn exp<S: Simd, V: Exponent<S>>(simd: S, x: V) -> V {
    let mut rest = x.max(V::filled(simd, -V::REACH)).min(V::filled(simd, V::REACH));
    let rounded = rest.mul_add(V::filled(simd, LOG2_E), V::filled(simd, V::ROUNDER));
    let whole = rounded - V::filled(simd, V::ROUNDER);
    for &part in V::LN_2 {
        rest = whole.mul_add(V::filled(simd, -part), rest);
    }
    // Pairs of terms halve the chain of operations that wait on one another.
    let (square, last) = (rest * rest, V::SERIES.len() - 1);
    let mut total = V::filled(simd, V::SERIES[last]);
    if last % 2 == 1 {
        total = total.mul_add(rest, V::filled(simd, V::SERIES[last - 1]));
    }
    for pair in (0..last / 2).rev() {
        let (constant, slope) = (V::SERIES[2 * pair], V::SERIES[2 * pair + 1]);
        let terms = rest.mul_add(V::filled(simd, slope), V::filled(simd, constant));
        total = total.mul_add(square, terms);
    }
    total * rounded.power_of_two()
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;

    #[test]
    fn the_exponential_is_accurate_over_its_whole_range() {
        for step in -34_500..=34_500 {
            let x = f64::from(step) / 100.0;
            let found = dispatch!(Level::new(), simd => exp(simd, f64x8::splat(simd, x))[0]);
            assert!((found / x.exp() - 1.0).abs() < 1e-15, "{x}: {found}");
            let x = step as f32 / 460.0;
            let found = dispatch!(Level::new(), simd => exp(simd, f32x16::splat(simd, x))[0]);
            assert!((found / x.exp() - 1.0).abs() < 5e-6, "{x}: {found}");
        }
    }
}
