//! The normal cdf and its inverse on vectors, written once for single and double precision.
//!
//! Polynomials are Chebyshev interpolants. Scores are good to 3·10⁻⁶ in single precision, which
//! serves searches and futures, and to 10⁻¹⁰ in double precision, which serves fits.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2};
use std::ops::{Add, Div, Mul, Sub};

use fearless_simd::{SimdFloatElement, f32x16, f64x8, i32x16, prelude::*, u64x8};

use super::FARTHEST;
use crate::numerics::exp::{Exponent, exp};

/// The normal tail stands still beyond this, so that it never turns subnormal.
const LAST_TAIL: f64 = 12.24;
/// Every slice of numbers is padded to a multiple of this.
pub const PADDING: usize = 32;

/// `f32` or `f64`.
pub trait Real: SimdFloatElement + Default + Send + Sync + Into<f64> + 'static {
    type Lanes<S: Simd>: SimdFloat<S, Element = Self> + Exponent<S>;
    const LANES: usize;
    /// The error in a score from which a search for one takes its last step.
    const TOLERANCE: f64;
    /// 2·atanh(x)/x in x².
    const LOG: &[f64];
    /// (t + 4)·Φ(−t)·exp(t²/2) in (t − 4)/(t + 4).
    const TAIL: &[f64];
    /// r + Φ⁻¹(exp(−r²/2)) in (r − 3)/(r + 3).
    const SCORE: &[f64];

    fn of(value: f64) -> Self;
    /// A mantissa in [√½, √2), and its exponent.
    fn split<S: Simd>(positive: Self::Lanes<S>) -> (Self::Lanes<S>, Self::Lanes<S>);
}

#[rustfmt::skip]
impl Real for f32 {
    type Lanes<S: Simd> = f32x16<S>;
    const LANES: usize = 16;
    const TOLERANCE: f64 = 3e-3;
    const LOG: &[f64] = &[2.00000024, 0.66652264, 0.412950333];
    const TAIL: &[f64] = &[
        0.755285136, -0.607897115, 0.387136634, -0.186509815, 0.0604164274, -0.00761250798,
        -0.00363323672, 0.00170291435, 0.000478496476,
    ];
    const SCORE: &[f64] = &[
        0.713379083, -0.845736426, 0.340001331, -0.256718731, 0.155930544, -0.131964264,
        0.115057266, -0.128250151, 0.0615334834,
    ];

    #[inline(always)]
    fn of(value: f64) -> Self {
        value as f32
    }

    #[inline(always)]
    fn split<S: Simd>(positive: f32x16<S>) -> (f32x16<S>, f32x16<S>) {
        const PIVOT: i32 = (FRAC_1_SQRT_2 as f32).to_bits() as i32;
        let shifted = positive.bitcast::<i32x16<S>>() - PIVOT;
        (((shifted & 0x007F_FFFF) + PIVOT).bitcast(), (shifted >> 23).to_float())
    }
}

const TWO_TO_52: f64 = 4_503_599_627_370_496.0;

#[rustfmt::skip]
impl Real for f64 {
    type Lanes<S: Simd> = f64x8<S>;
    const LANES: usize = 8;
    const TOLERANCE: f64 = 1e-5;
    const LOG: &[f64] = &[
        2.0, 6.666666666655285e-1, 4.000000006177097e-1, 2.857141601631609e-1, 2.22234348966068e-1,
        1.812192282820151e-1, 1.683780338115923e-1,
    ];
    const TAIL: &[f64] = &[
        7.552851304157555e-1, -6.078966419720769e-1, 3.871374007411017e-1, -1.865218579424348e-1,
        6.039657495058545e-2, -7.540189410473161e-3, -3.479693717714436e-3, 1.630823074416611e-3,
        1.333596846043572e-4, -2.311142312982398e-4, -1.999324421967664e-6, 3.514787784524805e-5,
        9.806325220003058e-7, -5.722845890597217e-6, -9.05286244451604e-7, 5.83402048728331e-7,
        1.798559360771948e-7,
    ];
    const SCORE: &[f64] = &[
        7.133796618176388e-1, -8.457401068003789e-1, 3.399127898231473e-1, -2.564587086782321e-1,
        1.579442576883528e-1, -1.370312205068042e-1, 1.019534742748409e-1, -9.286298237045966e-2,
        7.405745808167392e-2, -6.946391598229251e-2, 5.970955029426316e-2, -5.47759912655756e-2,
        3.815971194085523e-2, -3.995972011979165e-2, 6.36988391083145e-2, -6.692618539795156e-2,
        2.330913091918636e-2,
    ];

    #[inline(always)]
    fn of(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn split<S: Simd>(positive: f64x8<S>) -> (f64x8<S>, f64x8<S>) {
        const PIVOT: u64 = FRAC_1_SQRT_2.to_bits();
        let shifted = positive.bitcast::<u64x8<S>>() + (1f64.to_bits() - PIVOT);
        let exponent = ((shifted >> 52) | TWO_TO_52.to_bits()).bitcast::<f64x8<S>>();
        (((shifted & ((1 << 52) - 1)) + PIVOT).bitcast(), exponent - (TWO_TO_52 + 1023.0))
    }
}

/// Two vectors in step, so that each fills the waits in the other's long chains of operations.
#[derive(Clone, Copy)]
pub struct Wide<T: Real, S: Simd>(T::Lanes<S>, T::Lanes<S>);

macro_rules! operators {
    ($($operator:ident $name:ident),*) => {$(
        impl<T: Real, S: Simd> $operator for Wide<T, S> {
            type Output = Self;
            #[inline(always)]
            fn $name(self, other: Self) -> Self {
                Self($operator::$name(self.0, other.0), $operator::$name(self.1, other.1))
            }
        }
        impl<T: Real, S: Simd> $operator<f64> for Wide<T, S> {
            type Output = Self;
            #[inline(always)]
            fn $name(self, other: f64) -> Self {
                $operator::<Self>::$name(self, self.like(other))
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div);

macro_rules! methods {
    ($($name:ident($($argument:ident),*)),*) => {$(
        #[inline(always)]
        pub fn $name(self, $($argument: Self),*) -> Self {
            Self(self.0.$name($($argument.0),*), self.1.$name($($argument.1),*))
        }
    )*};
}

impl<T: Real, S: Simd> Wide<T, S> {
    pub const WIDTH: usize = 2 * T::LANES;

    methods!(abs(), sqrt(), min(b), max(b), copysign(b), mul_add(b, c));

    #[inline(always)]
    pub fn splat(simd: S, value: f64) -> Self {
        let lanes = T::Lanes::<S>::splat(simd, T::of(value));
        Self(lanes, lanes)
    }

    #[inline(always)]
    pub fn like(self, value: f64) -> Self {
        Self::splat(self.0.token(), value)
    }

    #[inline(always)]
    pub fn load(simd: S, values: &[T], at: usize) -> Self {
        let (first, second) = values[at..at + Self::WIDTH].split_at(T::LANES);
        Self(T::Lanes::<S>::from_slice(simd, first), T::Lanes::<S>::from_slice(simd, second))
    }

    #[inline(always)]
    pub fn store(self, values: &mut [T], at: usize) {
        let (first, second) = values[at..at + Self::WIDTH].split_at_mut(T::LANES);
        self.0.store_slice(first);
        self.1.store_slice(second);
    }

    #[inline(always)]
    pub fn within(self, low: f64, high: f64) -> Self {
        self.max(self.like(low)).min(self.like(high))
    }

    /// The smallest and the largest element.
    #[inline(always)]
    pub fn range(self) -> (f64, f64) {
        (self.0.min(self.1).reduce_min().into(), self.0.max(self.1).reduce_max().into())
    }

    #[inline(always)]
    fn where_negative(self, yes: Self, no: Self) -> Self {
        let zero = self.like(0.0).0;
        Self(self.0.simd_lt(zero).select(yes.0, no.0), self.1.simd_lt(zero).select(yes.1, no.1))
    }

    #[inline(always)]
    fn polynomial(self, terms: &[f64]) -> Self {
        let (square, last) = (self * self, terms.len() - 1);
        let mut total = self.like(terms[last]);
        if last % 2 == 1 {
            total = total.mul_add(self, self.like(terms[last - 1]));
        }
        for pair in (0..last / 2).rev() {
            let (constant, slope) = (self.like(terms[2 * pair]), self.like(terms[2 * pair + 1]));
            total = total.mul_add(square, self.mul_add(slope, constant));
        }
        total
    }

    #[inline(always)]
    pub fn exp(self) -> Self {
        Self(exp(self.0.token(), self.0), exp(self.1.token(), self.1))
    }

    #[inline(always)]
    fn ln(self) -> Self {
        let (first, second) = (T::split::<S>(self.0), T::split::<S>(self.1));
        let (mantissa, exponent) = (Self(first.0, second.0), Self(first.1, second.1));
        let x = (mantissa - 1.0) / (mantissa + 1.0);
        x.mul_add((x * x).polynomial(T::LOG), exponent * LN_2)
    }

    /// Φ(t), Φ(−t) and exp(−t²/2), each to full relative precision.
    #[inline(always)]
    pub fn normal(self) -> (Self, Self, Self) {
        let size = self.abs().min(self.like(LAST_TAIL));
        let bell = (size * size * -0.5).exp();
        let inverse = self.like(1.0) / (size + 4.0);
        let tail = ((size - 4.0) * inverse).polynomial(T::TAIL) * inverse * bell;
        let rest = self.like(1.0) - tail;
        (self.where_negative(tail, rest), self.where_negative(rest, tail), bell)
    }

    /// √(−2 ln p) for the smaller of two tails p, with the sign of their score.
    #[inline(always)]
    pub fn radius(lower: Self, upper: Self) -> Self {
        (lower.min(upper).within(1e-28, 0.5).ln() * -2.0).sqrt().copysign(lower - upper)
    }

    /// The score that has this [`radius`](Self::radius).
    #[inline(always)]
    pub fn score(self) -> Self {
        let radius = self.abs();
        let size = radius - ((radius - 3.0) / (radius + 3.0)).polynomial(T::SCORE);
        size.min(self.like(FARTHEST)).copysign(self)
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;

    #[inline(always)]
    fn there_and_back<T: Real, S: Simd>(simd: S, score: f64) -> (f64, f64) {
        let (lower, upper, _) = Wide::<T, S>::splat(simd, score).normal();
        (lower.range().0, Wide::radius(lower, upper).score().range().0)
    }

    fn check<T: Real>(relative: f64, absolute: f64) {
        for step in -11_000..=11_000 {
            let score: f64 = T::of(f64::from(step) / 1000.0).into();
            let (cdf, back) = dispatch!(Level::new(), simd => there_and_back::<T, _>(simd, score));
            let exact = libm::erfc(-score * FRAC_1_SQRT_2) / 2.0;
            assert!((cdf / exact - 1.0).abs() < relative, "{score}: {cdf} for {exact}");
            assert!((back - score).abs() < absolute, "{score}: {back}");
        }
    }

    #[test]
    fn the_normal_cdf_and_its_inverse_are_accurate_in_both_tails() {
        check::<f32>(1e-5, 3e-6);
        check::<f64>(1e-12, 1e-10);
    }
}
