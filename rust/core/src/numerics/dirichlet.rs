//! Dirichlet weights for a short run of atoms, left unnormalised.

use fearless_simd::{Level, dispatch, f32x16, f64x8, prelude::*};
use rand::RngExt;
use rand_distr::Exp1;

use super::lanes::{Key, LANES, Lanes, minus_log, store_wide};
use super::{random, vector};
use crate::engine::Stream;

/// The longest run of atoms.
pub const RUN: usize = 256;

/// Room for one run, aligned so that no vector straddles a cache line.
#[derive(Clone)]
#[repr(align(64))]
pub struct Run(pub [f64; RUN]);

impl Default for Run {
    fn default() -> Self {
        Self([0.0; RUN])
    }
}

/// Fills `out` with standard exponentials from the streams of `index`, and returns their sum.
pub fn flat(key: &Key, index: u32, out: &mut [f64]) -> f64 {
    dispatch!(Level::new(), simd => exponentials(simd, key, index, out))
}

#[inline(always)]
fn exponentials<S: Simd>(simd: S, key: &Key, index: u32, out: &mut [f64]) -> f64 {
    // Three short loops overlap their iterations far better than one long one.
    let mut lanes = Lanes::new(simd, key, index);
    let mut singles = [f32x16::splat(simd, 0.0); RUN / LANES];
    let singles = &mut singles[..out.len().div_ceil(LANES)];
    for block in singles.iter_mut() {
        *block = lanes.whole();
    }
    for block in singles.iter_mut() {
        *block = minus_log(simd, *block);
    }
    let (blocks, rest) = out.as_chunks_mut();
    let mut total = f64x8::splat(simd, 0.0);
    for (block, values) in blocks.iter_mut().zip(singles.iter()) {
        total += store_wide(*values, block);
    }
    let mut total = total.reduce_sum();
    for (slot, &value) in
        rest.iter_mut().zip(singles.last().map_or(&[][..], |last| last.as_slice()))
    {
        *slot = f64::from(value);
        total += *slot;
    }
    total
}

/// Fills `out` with weights proportional to a Dirichlet(`shapes`) draw, and returns their sum.
///
/// The sum is positive however small the shapes are, provided that one of them is positive.
pub fn shaped(key: &Key, index: u32, shapes: &[f64], out: &mut [f64]) -> f64 {
    let mut rng = key.stream(index);
    dispatch!(Level::new(), simd => gammas(simd, Lanes::new(simd, key, index), &mut rng, shapes, out));
    if shapes.iter().fold(false, |small, &shape| small | (shape < 1.0)) {
        // Gamma(a) = Gamma(a + 1)·exp(−E/a). Dividing by the largest factor avoids underflow.
        let mut decays = [0.0; RUN];
        let decays = &mut decays[..shapes.len()];
        for (decay, &shape) in decays.iter_mut().zip(shapes).filter(|(_, shape)| **shape < 1.0) {
            *decay = if shape > 0.0 { rng.sample::<f64, _>(Exp1) / shape } else { f64::INFINITY };
        }
        let least = decays.iter().copied().fold(f64::INFINITY, f64::min);
        for (weight, &decay) in out.iter_mut().zip(&*decays).filter(|(_, decay)| **decay > least) {
            *weight *= (least - decay).exp();
        }
    }
    vector::sum(out)
}

/// Marsaglia and Tsang's method, which proposes d·(1 + t)³. Shapes below one are raised by one.
#[inline(always)]
fn gammas<S: Simd>(
    simd: S,
    mut lanes: Lanes<S>,
    rng: &mut Stream,
    shapes: &[f64],
    out: &mut [f64],
) {
    let mut noise = [[f32x16::splat(simd, 0.0); 2]; RUN / LANES];
    let noise = &mut noise[..shapes.len().div_ceil(LANES)];
    for [normal, _] in noise.iter_mut() {
        *normal = lanes.normal();
    }
    for [_, slack] in noise.iter_mut() {
        *slack = lanes.exponential();
    }
    let mut run = Run([1.0; RUN]);
    run.0[..shapes.len()].copy_from_slice(shapes);
    for (block, &[normal, slack]) in run.0.as_chunks_mut::<LANES>().0.iter_mut().zip(&*noise) {
        let shape = [f64x8::from_slice(simd, &block[..8]), f64x8::from_slice(simd, &block[8..])];
        let d = [scale(simd, shape[0]), scale(simd, shape[1])];
        let t = normal / (d[0].narrow(d[1]) * 9.0).sqrt();
        // A bound on the log of the acceptance ratio, which needs no logarithm.
        let sure = ((t + 1.0).min(1.0) * slack * 12.0).simd_gt((normal * t) * (normal * t));
        let (t, slack) = (sure.select(t, f32x16::splat(simd, UNSURE)).widen(), slack.widen());
        for (half, t, slack) in [(0, t.0, slack.0), (1, t.1, slack.1)] {
            let gamma = d[half] * (t + 1.0) * ((t + 1.0) * (t + 1.0));
            shape[half].simd_eq(1.0).select(slack, gamma).store_slice(&mut block[8 * half..][..8]);
        }
    }
    for (block, [normal, slack]) in noise.iter().enumerate() {
        let values = &mut run.0[block * LANES..][..LANES];
        let negative = |half: &[f64]| f64x8::from_slice(simd, half).simd_lt(0.0).to_bitmask();
        let mut unsure = negative(&values[..8]) | negative(&values[8..]) << 8;
        while unsure != 0 {
            let lane = unsure.trailing_zeros() as usize;
            values[lane] = settle(-values[lane], normal[lane].into(), slack[lane].into(), rng);
            unsure &= unsure - 1;
        }
    }
    out.copy_from_slice(&run.0[..shapes.len()]);
}

/// The t that marks a proposal as open, by making it −d.
const UNSURE: f32 = -2.0;

#[inline(always)]
fn scale<S: Simd>(simd: S, shape: f64x8<S>) -> f64x8<S> {
    shape + shape.simd_lt(1.0).select(f64x8::splat(simd, 2.0 / 3.0), f64x8::splat(simd, -1.0 / 3.0))
}

/// Puts a proposal that the bound left open to the exact test, and starts afresh if it fails.
#[cold]
fn settle(d: f64, normal: f64, slack: f64, rng: &mut Stream) -> f64 {
    let t = normal / (9.0 * d).sqrt();
    if t > -1.0 && slack > -3.0 * d * (t.ln_1p() - t + t * t / 2.0 - t * t * t / 3.0) {
        d * (1.0 + t).powi(3)
    } else {
        random::gamma(d + 1.0 / 3.0, rng)
    }
}
