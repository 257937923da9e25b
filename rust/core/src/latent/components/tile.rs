//! The likelihood of a few dozen observations under every component: where the samplers' time goes.

use std::f64::consts::LN_2;
use std::sync::LazyLock;

use fearless_simd::{Level, dispatch, f32x16, f64x8, prelude::*};

use super::Law;
use super::normal::{Bell, FREEDOM};
use crate::latent::triangle::row;
use crate::numerics::exp::exp;
use crate::numerics::lanes::{LANES, minus_log};
use crate::numerics::special::ln_gamma;
use crate::population::Table;

pub const TILE: usize = 32;
const VECTORS: usize = TILE / 8;

/// A number for each observation of a tile.
pub type Lane = [f64; TILE];

/// Observations column by column, and their weights. Lanes past the last observation are stale.
pub struct Tile {
    columns: Vec<Lane>,
    centred: Vec<Lane>,
    /// Each component's weight times its likelihood, over the largest such product.
    pub relative: Vec<Lane>,
    /// The logarithm of that largest product.
    pub log_top: Lane,
}

impl Tile {
    pub fn new(columns: usize) -> Self {
        let zeros = vec![[0.0; TILE]; columns];
        Self { columns: zeros.clone(), centred: zeros, relative: Vec::new(), log_top: [0.0; TILE] }
    }

    /// Weighs up to [`TILE`] `rows` of the `data`.
    #[inline]
    pub fn weigh(
        &mut self,
        (data, rows): (Table, impl Iterator<Item = usize> + Clone),
        laws: &[Law],
        log_weights: &[f64],
    ) {
        let (values, width) = (data.slice(0, data.rows()), data.columns());
        for (index, column) in self.columns.iter_mut().enumerate() {
            column
                .iter_mut()
                .zip(rows.clone())
                .for_each(|(x, row)| *x = values[row * width + index]);
        }
        self.weigh_loaded(laws, log_weights);
    }

    fn weigh_loaded(&mut self, laws: &[Law], log_weights: &[f64]) {
        self.relative.resize(laws.len(), [0.0; TILE]);
        dispatch!(Level::new(), simd => self.weigh_with(simd, laws, log_weights));
    }

    #[inline(always)]
    fn weigh_with<S: Simd>(&mut self, simd: S, laws: &[Law], log_weights: &[f64]) {
        let x = self.columns[0];
        let mut factorials = [0.0; TILE];
        if matches!(laws.first(), Some(Law::Poisson(_))) {
            factorials = x.map(log_factorial);
        }
        let mut top = [f64x8::splat(simd, f64::MIN); VECTORS];
        for ((law, &weight), out) in laws.iter().zip(log_weights).zip(&mut self.relative) {
            match law {
                Law::Normal(bell) => {
                    let squares = distances(simd, bell, &self.columns, &mut self.centred);
                    let peak = weight + bell.log_peak();
                    for part in 0..VECTORS {
                        squares[part].mul_add(-0.5, peak).store_slice(&mut out[8 * part..][..8]);
                    }
                }
                Law::Student(bell) => {
                    let squares = distances(simd, bell, &self.columns, &mut self.centred);
                    let peak = weight + bell.log_student_peak();
                    let power = (FREEDOM + bell.mean.len() as f64) / 2.0;
                    for part in 0..TILE / LANES {
                        let low = squares[2 * part].mul_add(FREEDOM.recip(), 1.0).min(1e38);
                        let high = squares[2 * part + 1].mul_add(FREEDOM.recip(), 1.0).min(1e38);
                        let singles: f32x16<S> = low.narrow(high);
                        let (low, high) = minus_log(simd, singles).widen();
                        let (out, peak) = (&mut out[LANES * part..], peak - power * 31.0 * LN_2);
                        low.mul_add(power, peak).store_slice(&mut out[..8]);
                        high.mul_add(power, peak).store_slice(&mut out[8..LANES]);
                    }
                }
                Law::Poisson(rate) => {
                    let log = rate.ln();
                    for lane in 0..TILE {
                        out[lane] = x[lane] * log - rate - factorials[lane] + weight;
                    }
                }
                Law::Geometric(mean) => {
                    let (first, fall) = (weight - mean.ln_1p(), mean.recip().ln_1p());
                    for lane in 0..TILE {
                        out[lane] = first - fall * x[lane];
                    }
                }
                Law::Categorical(_, logs) => {
                    for lane in 0..TILE {
                        out[lane] = weight + logs[x[lane] as u32 as usize];
                    }
                }
            }
            for (part, top) in top.iter_mut().enumerate() {
                *top = top.max(load(simd, out, part));
            }
        }
        for out in &mut self.relative {
            for (part, &top) in top.iter().enumerate() {
                exp(simd, load(simd, out, part) - top).store_slice(&mut out[8 * part..][..8]);
            }
        }
        for (part, top) in top.iter().enumerate() {
            top.store_slice(&mut self.log_top[8 * part..][..8]);
        }
    }

    /// Replaces each lane's uniform `position` by the component there, and returns the totals.
    pub fn choose(&mut self, positions: &mut Lane) -> Lane {
        dispatch!(Level::new(), simd => self.choose_with(simd, positions))
    }

    #[inline(always)]
    fn choose_with<S: Simd>(&mut self, simd: S, positions: &mut Lane) -> Lane {
        let mut totals = [0.0; TILE];
        for part in 0..VECTORS {
            let zero = f64x8::splat(simd, 0.0);
            let mut total = zero;
            for weights in &self.relative {
                total += load(simd, weights, part);
            }
            let (mut left, mut index) = (load(simd, positions, part) * total, zero);
            for weights in &self.relative[..self.relative.len() - 1] {
                left -= load(simd, weights, part);
                index = left.simd_lt(0.0).select(index, index + 1.0);
            }
            index.store_slice(&mut positions[8 * part..][..8]);
            total.store_slice(&mut totals[8 * part..][..8]);
        }
        totals
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, lane: &Lane, part: usize) -> f64x8<S> {
    f64x8::load_array_ref(simd, &lane.as_chunks().0[part])
}

/// The squared Mahalanobis distances.
#[inline(always)]
fn distances<S: Simd>(
    simd: S,
    bell: &Bell,
    columns: &[Lane],
    centred: &mut [Lane],
) -> [f64x8<S>; VECTORS] {
    let zeros = [f64x8::splat(simd, 0.0); VECTORS];
    let mut squares = zeros;
    for (i, (column, &mean)) in columns.iter().zip(&bell.mean).enumerate() {
        let (entries, mut white) = (row(&bell.whiten, i), zeros);
        for (earlier, &entry) in centred[..i].iter().zip(entries) {
            for (part, white) in white.iter_mut().enumerate() {
                *white = load(simd, earlier, part).mul_add(entry, *white);
            }
        }
        for part in 0..VECTORS {
            let own = load(simd, column, part) - mean;
            own.store_slice(&mut centred[i][8 * part..][..8]);
            let white = own.mul_add(entries[i], white[part]);
            squares[part] = white.mul_add(white, squares[part]);
        }
    }
    squares
}

fn log_factorial(count: f64) -> f64 {
    static SMALL: LazyLock<Vec<f64>> =
        LazyLock::new(|| (1..=1024).map(|next| ln_gamma(f64::from(next))).collect());
    SMALL.get(count as usize).copied().unwrap_or_else(|| ln_gamma(count + 1.0))
}
