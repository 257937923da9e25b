//! Forward filtering and backward sampling among finitely many states.
//!
//! Both take a row of transition probabilities for each state, and a last row for first states.
//! Entries past the states are ignored.

use fearless_simd::{Level, dispatch, f64x8, prelude::*};

use crate::Result;
use crate::engine::{Path, Watch};
use crate::error::require;
use crate::latent::components::{Law, TILE, Tile};
use crate::numerics::random;
use crate::population::Table;

/// No transition is rarer than this, so the filter never loses all of its mass to underflow.
const RAREST: f64 = 1e-100;
const MOST_CELLS: usize = 1 << 28;

#[derive(Clone, Copy)]
pub struct Sequences<'a> {
    pub data: Table<'a>,
    pub begins: &'a [bool],
}

/// Eight states' numbers, on a cache line of their own.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Block([f64; 8]);

/// Each time's weights for the states, given the past. The room is kept from sweep to sweep.
#[derive(Default)]
pub struct Filter {
    weights: Vec<Block>,
}

/// What one step of the filter hands to the next.
struct Carry {
    total: f64,
    product: f64,
    log_likelihood: f64,
}

impl Filter {
    /// Returns the log likelihood. Each state's is raised by its handicap.
    pub fn forward(
        &mut self,
        Sequences { data, begins }: Sequences,
        (laws, handicaps): (&[Law], &[f64]),
        rows: &[Vec<f64>],
        watch: &Watch,
    ) -> Result<f64> {
        let (states, times) = (laws.len(), data.rows());
        let blocks = states.div_ceil(8);
        require!(
            times * blocks * 8 <= MOST_CELLS,
            "{times} observations and {states} states are past the limit of {MOST_CELLS} for \
             their product; fit fewer observations, or lower oracle_concentration"
        );
        if self.weights.len() < times * blocks {
            self.weights = Vec::new();
            self.weights.resize(times * blocks, Block::default());
        }
        // Block by block, so that one block's sum runs through adjacent memory.
        let mut matrix = vec![Block::default(); blocks * (states + 1)];
        for (from, row) in rows.iter().enumerate() {
            for (to, chance) in row[..states].iter().enumerate() {
                matrix[to / 8 * (states + 1) + from].0[to % 8] = chance.max(RAREST);
            }
        }
        let mut tile = Tile::new(data.columns());
        let mut carry = Carry { total: 1.0, product: 1.0, log_likelihood: 0.0 };
        for first in (0..times).step_by(TILE) {
            watch.check()?;
            let span = first..times.min(first + TILE);
            tile.weigh((data, span.clone()), laws, handicaps);
            carry.log_likelihood += tile.log_top[..span.len()].iter().sum::<f64>();
            let own = &mut self.weights[first * blocks..span.end * blocks];
            for (state, likelihoods) in tile.relative.iter().enumerate() {
                let cells = own[state / 8..].iter_mut().step_by(blocks);
                cells.zip(likelihoods).for_each(|(cell, &value)| cell.0[state % 8] = value);
            }
            let weights = &mut self.weights[..span.end * blocks];
            dispatch!(Level::new(), simd => {
                steps(simd, weights, (first, begins), (&matrix, states), &mut carry)
            });
        }
        Ok(carry.log_likelihood + carry.product.ln())
    }

    /// Draws the path, given the last call of [`Filter::forward`].
    pub fn backward(
        &self,
        begins: &[bool],
        rows: &[Vec<f64>],
        path: &mut Path,
    ) -> Result<Vec<u32>> {
        dispatch!(Level::new(), simd => self.backward_with(simd, begins, rows, path))
    }

    #[inline(always)]
    fn backward_with<S: Simd>(
        &self,
        simd: S,
        begins: &[bool],
        rows: &[Vec<f64>],
        path: &mut Path,
    ) -> Result<Vec<u32>> {
        let states = rows.len() - 1;
        let blocks = states.div_ceil(8);
        // The chance of going on to each state, and last to the end of the sequence.
        let mut columns = vec![Block::default(); (states + 1) * blocks];
        for (from, row) in rows[..states].iter().enumerate() {
            for (to, chance) in row[..states].iter().chain(&[1.0]).enumerate() {
                columns[to * blocks + from / 8].0[from % 8] = chance.max(RAREST);
            }
        }
        let (mut labels, mut next, mut state) = (vec![0; begins.len()], states, 0);
        for time in (0..begins.len()).rev() {
            if time % 1024 == 0 {
                path.watch.check()?;
            }
            let (own, column) =
                (&self.weights[time * blocks..][..blocks], &columns[next * blocks..]);
            let mut total = f64x8::splat(simd, 0.0);
            for (weight, chance) in own.iter().zip(column) {
                total = load(simd, weight).mul_add(load(simd, chance), total);
            }
            let weight =
                |state: usize| own[state / 8].0[state % 8] * column[state / 8].0[state % 8];
            // Most steps stay, so that is tried first.
            let mut left = random::uniform(&mut path.rng) * total.reduce_sum() - weight(state);
            if left >= 0.0 {
                for other in (0..states).filter(move |&other| other != state) {
                    left -= weight(other);
                    if left < 0.0 {
                        state = other;
                        break;
                    }
                }
            }
            labels[time] = state as u32;
            next = if begins[time] { states } else { state };
        }
        Ok(labels)
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, block: &Block) -> f64x8<S> {
    f64x8::load_array_ref(simd, &block.0)
}

/// Turns the likelihoods in `weights`, from time `first` on, into the filter's weights.
#[inline(always)]
fn steps<S: Simd>(
    simd: S,
    weights: &mut [Block],
    (first, begins): (usize, &[bool]),
    (matrix, states): (&[Block], usize),
    carry: &mut Carry,
) {
    let (blocks, zero) = (states.div_ceil(8), f64x8::splat(simd, 0.0));
    for (time, &begins) in begins[..weights.len() / blocks].iter().enumerate().skip(first) {
        let (past, own) = weights[..(time + 1) * blocks].split_at_mut(time * blocks);
        // Dividing by the last total here keeps the division out of the chain of sums.
        let (scale, mut total) = (carry.total.recip(), zero);
        for (cell, column) in own.iter_mut().zip(matrix.chunks_exact(states + 1)) {
            let mut predicted = load(simd, &column[states]);
            if !begins {
                let mut sums = [zero; 4];
                let (whole, rest) = column[..states].as_chunks::<8>();
                let before = &past[past.len() - blocks..];
                for (chances, weights) in whole.iter().zip(before) {
                    for (index, chances) in chances.iter().enumerate() {
                        sums[index % 4] =
                            load(simd, chances).mul_add(weights.0[index], sums[index % 4]);
                    }
                }
                let mut last = zero;
                for (chances, &weight) in rest.iter().zip(&before[blocks - 1].0) {
                    last = load(simd, chances).mul_add(weight, last);
                }
                predicted = ((sums[0] + sums[1]) + (sums[2] + sums[3]) + last) * scale;
            }
            let joint = predicted * load(simd, cell);
            joint.store_slice(&mut cell.0);
            total += joint;
        }
        carry.total = total.reduce_sum();
        carry.product *= carry.total;
        if carry.product < 1e-150 {
            carry.log_likelihood += carry.product.ln();
            carry.product = 1.0;
        }
    }
}
