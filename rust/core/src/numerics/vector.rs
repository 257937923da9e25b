//! Sums and dot products. The logical width is fixed, so every CPU adds in the same order.

use fearless_simd::{Level, dispatch, f64x8, prelude::*};

/// The instruction set that the kernels use on this CPU.
pub fn instruction_set() -> String {
    let level = format!("{:?}", Level::new());
    level.split('(').next().unwrap_or_default().to_uppercase()
}

pub fn sum(values: &[f64]) -> f64 {
    let (blocks, rest) = values.as_chunks::<8>();
    let mut lanes = [0.0; 8];
    for block in blocks {
        lanes = std::array::from_fn(|lane| lanes[lane] + block[lane]);
    }
    let pairs: [f64; 4] = std::array::from_fn(|lane| lanes[lane] + lanes[lane + 4]);
    (pairs[0] + pairs[2]) + (pairs[1] + pairs[3]) + rest.iter().sum::<f64>()
}

pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    dots([left], right)[0]
}

/// The dot product of each row with `column`, which is loaded once for all of them.
pub fn dots<const N: usize>(rows: [&[f64]; N], column: &[f64]) -> [f64; N] {
    dispatch!(Level::new(), simd => dots_with(simd, rows, column))
}

#[inline(always)]
fn dots_with<S: Simd, const N: usize>(simd: S, rows: [&[f64]; N], column: &[f64]) -> [f64; N] {
    let (blocks, rest) = column.as_chunks::<8>();
    let mut row_blocks = [blocks; N];
    for row in 0..N {
        row_blocks[row] = &rows[row].as_chunks().0[..blocks.len()];
    }
    let mut lanes = [f64x8::splat(simd, 0.0); N];
    for (index, block) in blocks.iter().enumerate() {
        let block = f64x8::load_array_ref(simd, block);
        for row in 0..N {
            let weights = f64x8::load_array_ref(simd, &row_blocks[row][index]);
            lanes[row] = weights.mul_add(block, lanes[row]);
        }
    }
    let mut totals = [0.0; N];
    for row in 0..N {
        let tail = rows[row][blocks.len() * 8..].iter().zip(rest);
        totals[row] = tail.fold(lanes[row].reduce_sum(), |total, (a, b)| total + a * b);
    }
    totals
}

/// Replaces `values` by their running totals.
pub fn accumulate(values: &mut [f64]) {
    let mut total = 0.0;
    for value in values {
        total += *value;
        *value = total;
    }
}
