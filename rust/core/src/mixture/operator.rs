//! Products with a sparse matrix of likelihoods, for sixteen paths at once.
//!
//! Each path has a lane of its own, so its result does not depend on its neighbours. Single
//! precision errs by about 10⁻⁶, where a path's own spread is one over the root of the sample size.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};

pub const PATHS: usize = 16;

/// Rows that share one pass over the input.
const STRIP: usize = 8;

/// One number for each path.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Across(pub [f32; PATHS]);

impl Across {
    /// At least `count` zeros, in whole strips.
    pub fn zeros(count: usize) -> Vec<Self> {
        vec![Self([0.0; PATHS]); count.next_multiple_of(STRIP)]
    }

    #[inline(always)]
    pub fn get<S: Simd>(&self, simd: S) -> f32x16<S> {
        f32x16::load_array_ref(simd, &self.0)
    }
}

/// For each strip of rows, the columns in which it has an entry, and those entries.
struct Strips(Vec<Vec<(u32, [f32; STRIP])>>);

impl Strips {
    fn new(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> f32) -> Self {
        let strip = |top: usize| {
            let entries = |column: usize| {
                std::array::from_fn(
                    |row| if top + row < rows { entry(top + row, column) } else { 0.0 },
                )
            };
            let all = (0..columns).map(|column| (column as u32, entries(column)));
            all.filter(|(_, entries)| *entries != [0.0; STRIP]).collect()
        };
        Self((0..rows).step_by(STRIP).map(strip).collect())
    }

    #[inline(always)]
    fn times<S: Simd>(&self, simd: S, input: &[Across], out: &mut [Across]) {
        for (strip, out) in self.0.iter().zip(out.as_chunks_mut::<STRIP>().0) {
            // Narrower registers cannot hold the totals of a whole strip.
            if size_of::<S::f32s>() == size_of::<Across>() {
                rows::<S, STRIP>(simd, strip, 0, input, out);
            } else {
                rows::<S, { STRIP / 2 }>(simd, strip, 0, input, out);
                rows::<S, { STRIP / 2 }>(simd, strip, STRIP / 2, input, out);
            }
        }
    }
}

/// Stores the products of `N` rows of a `strip`, from the `first` on.
#[inline(always)]
fn rows<S: Simd, const N: usize>(
    simd: S,
    strip: &[(u32, [f32; STRIP])],
    first: usize,
    input: &[Across],
    out: &mut [Across; STRIP],
) {
    let mut totals = [f32x16::splat(simd, 0.0); N];
    for (column, entries) in strip {
        let values = input[*column as usize].get(simd);
        for row in 0..N {
            totals[row] = values.mul_add(entries[first + row], totals[row]);
        }
    }
    for row in 0..N {
        totals[row].store_array(&mut out[first + row].0);
    }
}

/// The likelihood of each cell of the data at each point of the grid.
pub struct Operator {
    by_cell: Strips,
    by_point: Strips,
}

impl Operator {
    /// Likelihoods below `negligible` count as zero.
    pub fn new(
        (cells, points): (usize, usize),
        negligible: f64,
        likelihood: impl Fn(usize, usize) -> f64,
    ) -> Self {
        let entry = |cell, point| match likelihood(cell, point) {
            value if value >= negligible => value as f32,
            _ => 0.0,
        };
        let by_point = Strips::new(points, cells, |point, cell| entry(cell, point));
        Self { by_cell: Strips::new(cells, points, entry), by_point }
    }

    /// Rough nanoseconds, for each path, to predict and then to pull.
    pub fn cost(&self) -> f64 {
        self.by_cell.0.iter().map(Vec::len).sum::<usize>() as f64 / 5.0
    }

    /// Each cell's likelihood under the `mixing` distribution.
    pub fn predict(&self, mixing: &[Across], out: &mut [Across]) {
        dispatch!(Level::new(), simd => self.by_cell.times(simd, mixing, out));
    }

    /// The factors that turn a mixing distribution into its posterior, averaged over cells with
    /// these `shares`. It takes what `predict` gave, and overwrites that.
    pub fn pull(&self, shares: &[Across], predicted: &mut [Across], out: &mut [Across]) {
        dispatch!(Level::new(), simd => self.pull_with(simd, shares, predicted, out));
    }

    #[inline(always)]
    fn pull_with<S: Simd>(
        &self,
        simd: S,
        shares: &[Across],
        ratios: &mut [Across],
        out: &mut [Across],
    ) {
        for (ratio, share) in ratios.iter_mut().zip(shares) {
            (share.get(simd) / ratio.get(simd).max(1e-30)).store_array(&mut ratio.0);
        }
        self.by_point.times(simd, ratios, out);
    }
}
