//! The exponential of eight doubles at once.

use std::f64::consts::LOG2_E;

use fearless_simd::{f64x8, prelude::*, u64x8};

/// Adding this rounds to a whole number, and leaves it with an exponent's bias in the low bits.
const ROUNDER: f64 = 6_755_399_441_055_744.0 + 1023.0;

/// ln 2 in two parts. The first times any exponent is exact.
const LN_2: [f64; 2] = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];

/// Taylor's series, good to 2·10⁻¹⁶ for |x| ≤ ln(2)/2.
const SERIES: [f64; 13] = {
    let (mut terms, mut power) = ([1.0; 13], 1);
    while power < terms.len() {
        terms[power] = terms[power - 1] / power as f64;
        power += 1;
    }
    terms
};

/// Arguments are clamped to ±`REACH`, so that products of two results stay normal and finite.
pub const REACH: f64 = 345.0;

#[inline(always)]
pub fn exp<S: Simd>(simd: S, x: f64x8<S>) -> f64x8<S> {
    let x = x.max(-REACH).min(REACH);
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let whole = rounded - ROUNDER;
    let rest = whole.mul_add(-LN_2[1], whole.mul_add(-LN_2[0], x));
    let (square, mut total) = (rest * rest, f64x8::splat(simd, SERIES[12]));
    for pair in (0..6).rev() {
        total = total.mul_add(square, rest.mul_add(SERIES[2 * pair + 1], SERIES[2 * pair]));
    }
    total * (rounded.bitcast::<u64x8<S>>() << 52).bitcast::<f64x8<S>>()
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
        }
    }
}
