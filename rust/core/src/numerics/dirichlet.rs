//! Dirichlet weights for a short run of atoms, left unnormalised.

use fearless_simd::{Level, dispatch, f64x8, prelude::*};
use rand::RngExt;
use rand_distr::Exp1;

use super::lanes::{Key, LANES, Lanes, store_wide};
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
    let mut lanes = Lanes::new(simd, key, index);
    let (blocks, rest) = out.as_chunks_mut();
    let mut total = f64x8::splat(simd, 0.0);
    for block in blocks {
        total += store_wide(lanes.exponential(), block);
    }
    let mut total = total.reduce_sum();
    if !rest.is_empty() {
        for (slot, value) in rest.iter_mut().zip(lanes.exponential().to_array()) {
            *slot = f64::from(value);
            total += *slot;
        }
    }
    total
}

/// Fills `out` with weights proportional to a Dirichlet(`shapes`) draw, and returns their sum.
///
/// The sum is positive however small the shapes are, provided that one of them is positive.
pub fn shaped(key: &Key, index: u32, shapes: &[f64], out: &mut [f64]) -> f64 {
    let mut rng = key.stream(index);
    let blocks = shapes.chunks(LANES).zip(out.chunks_mut(LANES));
    dispatch!(Level::new(), simd => gammas(Lanes::new(simd, key, index), &mut rng, blocks));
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

/// Marsaglia and Tsang's method, with shapes below one raised by one.
#[inline(always)]
fn gammas<'a, S: Simd>(
    mut lanes: Lanes<S>,
    rng: &mut Stream,
    blocks: impl Iterator<Item = (&'a [f64], &'a mut [f64])>,
) {
    for (given, out) in blocks {
        let (mut normals, mut slack) = ([0.0; LANES], [0.0; LANES]);
        store_wide(lanes.normal(), &mut normals);
        store_wide(lanes.exponential(), &mut slack);
        let mut unsure = false;
        for (((slot, &shape), &z), &slack) in out.iter_mut().zip(given).zip(&normals).zip(&slack) {
            let (d, t) = proposal(shape, z);
            let root = 1.0 + t;
            // A bound on the log of the acceptance ratio, which needs no logarithm.
            let sure = slack * if t < 0.0 { root } else { 1.0 } > 0.75 * d * (t * t) * (t * t);
            let gamma = if sure { d * root * root * root } else { -1.0 };
            *slot = if shape == 1.0 { slack } else { gamma };
            unsure |= *slot < 0.0;
        }
        if unsure {
            for lane in 0..out.len() {
                if out[lane] < 0.0 {
                    out[lane] = settle(given[lane], normals[lane], slack[lane], rng);
                }
            }
        }
    }
}

/// The scale `d` and the offset `t` of the proposal d·(1 + t)³.
#[inline(always)]
fn proposal(shape: f64, normal: f64) -> (f64, f64) {
    let d = shape + if shape < 1.0 { 2.0 / 3.0 } else { -1.0 / 3.0 };
    (d, normal / (9.0 * d).sqrt())
}

/// Puts a proposal that the bound left open to the exact test, and starts afresh if it fails.
#[cold]
fn settle(shape: f64, normal: f64, slack: f64, rng: &mut Stream) -> f64 {
    let (d, t) = proposal(shape, normal);
    if t > -1.0 && slack > -3.0 * d * (t.ln_1p() - t + t * t / 2.0 - t * t * t / 3.0) {
        d * (1.0 + t).powi(3)
    } else {
        random::gamma(d + 1.0 / 3.0, rng)
    }
}
