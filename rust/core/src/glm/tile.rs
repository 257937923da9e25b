//! A few rows stored by column, and the vector kernels that read them.

use fearless_simd::{Level, dispatch, f64x8, prelude::*};

use super::Family;

/// A tile of ten columns stays in the first cache, and its columns fall on different sets.
pub const ROWS: usize = 224;
const VECTORS: usize = ROWS / 8;

#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Column(pub [f64; ROWS]);

impl Column {
    pub const ZERO: Self = Self([0.0; ROWS]);

    /// Clears the rows of a mask that are `chosen`, and counts them.
    #[inline]
    pub fn clear(&mut self, chosen: impl Fn(usize) -> bool) -> usize {
        let count = (0..ROWS).filter(|&row| chosen(row)).count();
        if count > 0 {
            self.0 = std::array::from_fn(|row| self.0[row] * f64::from(!chosen(row)));
        }
        count
    }

    #[inline(always)]
    fn get<S: Simd>(&self, simd: S, vector: usize) -> f64x8<S> {
        f64x8::load_array_ref(simd, &self.0.as_chunks().0[vector])
    }

    #[inline(always)]
    fn set<S: Simd>(&mut self, vector: usize, values: f64x8<S>) {
        values.store_array(&mut self.0.as_chunks_mut().0[vector]);
    }
}

/// The rows past `rows` are zero.
#[derive(Clone)]
pub struct Tile {
    pub design: Vec<Column>,
    pub y: Column,
    pub rows: usize,
}

/// How a tile's rows fit some coefficients. Rows that were left out are zero.
pub struct Fit {
    pub residual: Column,
    pub weight: Column,
    pub log_likelihood: f64,
}

impl Tile {
    pub fn new(terms: usize) -> Self {
        Self { design: vec![Column::ZERO; terms], y: Column::ZERO, rows: 0 }
    }

    /// Appends as many of these `rows` of `source` as there is room for, and returns the others.
    pub fn append<'a>(&mut self, source: &Self, rows: &'a [usize]) -> &'a [usize] {
        let (taken, rest) = rows.split_at(rows.len().min(ROWS - self.rows));
        let columns = self.design.iter_mut().zip(&source.design);
        for (to, from) in columns.chain([(&mut self.y, &source.y)]) {
            to.0[self.rows..].iter_mut().zip(taken).for_each(|(to, &row)| *to = from.0[row]);
        }
        self.rows += taken.len();
        rest
    }

    /// One for each row, and zero past them.
    pub fn present(&self) -> Column {
        let mut mask = Column::ZERO;
        mask.0[..self.rows].fill(1.0);
        mask
    }

    /// The fit of the rows whose `mask` is one.
    pub fn fit(&self, family: Family, coefficients: &[f64], mask: &Column) -> Fit {
        dispatch!(Level::new(), simd => self.fit_with(simd, family, coefficients, mask))
    }

    #[inline(always)]
    fn fit_with<S: Simd>(&self, simd: S, family: Family, beta: &[f64], mask: &Column) -> Fit {
        let mut eta = Column::ZERO;
        for first in (0..VECTORS).step_by(4) {
            for (offset, values) in self.combine(simd, beta, first).into_iter().enumerate() {
                eta.set(first + offset, values);
            }
        }
        let (mut residual, mut weight) = (Column::ZERO, Column::ZERO);
        let (mut terms, mut divisors) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 1.0));
        for vector in 0..VECTORS {
            let kept = mask.get(simd, vector);
            let response = family.respond(simd, self.y.get(simd, vector), eta.get(simd, vector));
            residual.set(vector, response.residual * kept);
            weight.set(vector, response.weight * kept);
            terms = response.term.mul_add(kept, terms);
            divisors *= kept.simd_gt(0.0).select(response.divisor, f64x8::splat(simd, 1.0));
        }
        Fit {
            residual,
            weight,
            log_likelihood: terms.reduce_sum() - divisors.reduce_product().ln(),
        }
    }

    /// Four vectors of the leading columns' sum, weighted by `factors`.
    #[inline(always)]
    fn combine<S: Simd>(&self, simd: S, factors: &[f64], first: usize) -> [f64x8<S>; 4] {
        let mut totals = [f64x8::splat(simd, 0.0); 4];
        for (column, &factor) in self.design.iter().zip(factors) {
            for (offset, total) in totals.iter_mut().enumerate() {
                *total = column.get(simd, first + offset).mul_add(factor, *total);
            }
        }
        totals
    }

    /// |Rx|² for each row x. `root` holds the lower triangle R as a square, row by row.
    pub fn norms(&self, root: &[f64]) -> Column {
        dispatch!(Level::new(), simd => self.norms_with(simd, root))
    }

    #[inline(always)]
    fn norms_with<S: Simd>(&self, simd: S, root: &[f64]) -> Column {
        let mut norms = Column::ZERO;
        for first in (0..VECTORS).step_by(4) {
            let mut totals = [f64x8::splat(simd, 0.0); 4];
            for (index, row) in root.chunks_exact(self.design.len()).enumerate() {
                let values = self.combine(simd, &row[..=index], first);
                for offset in 0..4 {
                    totals[offset] = values[offset].mul_add(values[offset], totals[offset]);
                }
            }
            for (offset, total) in totals.into_iter().enumerate() {
                norms.set(first + offset, total);
            }
        }
        norms
    }

    /// Adds the sum of weight·xxᵀ over the rows to the square `out`.
    pub fn add_products(&self, weights: &Column, out: &mut [f64]) {
        dispatch!(Level::new(), simd => self.add_products_with(simd, weights, out));
    }

    #[inline(always)]
    fn add_products_with<S: Simd>(&self, simd: S, weights: &Column, out: &mut [f64]) {
        // A block's sums must fit in the registers.
        if size_of::<S::f64s>() == size_of::<f64x8<S>>() {
            self.add_blocks::<S, 4>(simd, weights, out);
        } else {
            self.add_blocks::<S, 2>(simd, weights, out);
        }
    }

    #[inline(always)]
    fn add_blocks<S: Simd, const N: usize>(&self, simd: S, weights: &Column, out: &mut [f64]) {
        let terms = self.design.len();
        let from = |first: usize| -> [_; N] {
            std::array::from_fn(|k| &self.design[(first + k).min(terms - 1)])
        };
        for top in (0..terms).step_by(N) {
            for left in (0..=top).step_by(N) {
                let (rows, columns) = (from(top), from(left));
                let mut sums = [[f64x8::splat(simd, 0.0); N]; N];
                for vector in 0..VECTORS {
                    let weight = weights.get(simd, vector);
                    for i in 0..N {
                        let weighted = rows[i].get(simd, vector) * weight;
                        for j in 0..N {
                            sums[i][j] = weighted.mul_add(columns[j].get(simd, vector), sums[i][j]);
                        }
                    }
                }
                for (row, sums) in (top..).zip(sums) {
                    for (column, sum) in (left..).zip(sums) {
                        if column <= row && row < terms {
                            out[row * terms + column] += sum.reduce_sum();
                            out[column * terms + row] = out[row * terms + column];
                        }
                    }
                }
            }
        }
    }
}
