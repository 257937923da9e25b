//! Lower triangular matrices, stored row after row without their zeros.
//!
//! They are mostly of order 1 to 10, where a general library's set-up would cost more than the work.

use fearless_simd::{Level, dispatch};

use crate::numerics::vector;

/// From this length on, a loop repays the choice of the CPU's widest instructions.
const LONG: usize = 16;

/// Runs `work`, which must be inlined, as compiled for the widest vectors if its loops are long.
#[inline(always)]
fn vectorised<R>(length: usize, work: impl FnOnce() -> R) -> R {
    if length < LONG { work() } else { dispatch!(Level::new(), _simd => work()) }
}

/// The position of the first entry of `row`, which is also the length of a triangle of that order.
#[inline(always)]
pub fn offset(row: usize) -> usize {
    row * (row + 1) / 2
}

#[inline(always)]
pub fn row(triangle: &[f64], index: usize) -> &[f64] {
    &triangle[offset(index)..][..=index]
}

#[inline(always)]
pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    match left.len().min(right.len()) {
        ..LONG => left.iter().zip(right).map(|(a, b)| a * b).sum(),
        length => vector::dot(&left[..length], &right[..length]),
    }
}

/// Adds `factor` times `source` to `target`.
#[inline(always)]
pub fn add_scaled(target: &mut [f64], factor: f64, source: &[f64]) {
    target.iter_mut().zip(source).for_each(|(total, value)| *total += factor * value);
}

/// Adds each row of `rows`, times its factor, to `target`. Rows are `stride` apart.
#[inline(always)]
pub fn add_rows(
    target: &mut [f64],
    (rows, stride): (&[f64], usize),
    factors: impl Iterator<Item = (usize, f64)>,
) {
    vectorised(
        target.len(),
        #[inline(always)]
        || {
            for (row, factor) in factors {
                add_scaled(target, factor, &rows[row * stride..]);
            }
        },
    );
}

/// Adds `scale` times the outer product of `left` and `right` to rows that are `stride` apart.
#[inline(always)]
pub fn add_outer((rows, stride): (&mut [f64], usize), scale: f64, left: &[f64], right: &[f64]) {
    vectorised(
        right.len(),
        #[inline(always)]
        || {
            for (row, factor) in left.iter().enumerate() {
                add_scaled(&mut rows[row * stride..], scale * factor, right);
            }
        },
    );
}

/// Cholesky's factor of a symmetric matrix whose pivots are known to be at least `floor`.
pub fn factor(
    order: usize,
    entry: impl Fn(usize, usize) -> f64,
    floor: impl Fn(usize) -> f64,
) -> Vec<f64> {
    let mut lower = Vec::with_capacity(offset(order));
    for i in 0..order {
        for j in 0..=i {
            let rest = entry(i, j) - dot(&lower[offset(i)..], &lower[offset(j)..][..j]);
            lower.push(if j < i { rest / lower[offset(j) + j] } else { rest.max(floor(i)).sqrt() });
        }
    }
    lower
}

pub fn log_determinant(lower: &[f64], order: usize) -> f64 {
    (0..order).map(|i| lower[offset(i) + i].ln()).sum()
}

pub fn inverse(lower: &[f64], order: usize) -> Vec<f64> {
    let mut inverse = vec![0.0; offset(order)];
    for i in 0..order {
        let (done, own) = inverse.split_at_mut(offset(i));
        let entries = row(lower, i);
        (0..i).for_each(|j| add_scaled(own, -entries[j] / entries[i], row(done, j)));
        own[i] = entries[i].recip();
    }
    inverse
}

/// Replaces the rows of `width` numbers in `values` by L⁻¹ times them.
pub fn solve(lower: &[f64], values: &mut [f64], width: usize) {
    for i in 0..values.len() / width {
        let (done, rest) = values.split_at_mut(i * width);
        let (own, entries) = (&mut rest[..width], row(lower, i));
        add_rows(own, (done, width), entries[..i].iter().map(|entry| -entry).enumerate());
        own.iter_mut().for_each(|value| *value /= entries[i]);
    }
}
