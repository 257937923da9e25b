//! Fisher scoring on a stream, in bounded memory.
//!
//! A row is held, and refitted in batch, until the rows so far fix its linear predictor closely.
//! Then it retires into a quadratic. So rare events and rare categories stay exact for as long as
//! that matters. Nothing depends on how the rows were cut into calls.

use std::sync::Arc;

use super::Family;
use super::expansion::{Expansion, add_scaled, times};
use super::tile::{Column, ROWS, Tile};
use crate::Result;
use crate::engine::Watch;
use crate::error::require;
use crate::numerics::special::ln_gamma;
use crate::numerics::vector::dot;
use crate::population::Table;

mod solve;
mod stored;

pub use solve::Estimate;
use solve::Solution;
pub use stored::Stored;

/// The fewest rows between two steps.
const BLOCK: usize = 16 * ROWS;

/// The largest mean square of a column or of y, such that the scores' squares stay finite.
const LARGEST_SQUARE: f64 = 1e140;

/// The variance at which rows retire when memory is short.
const BARELY_SETTLED: f64 = 0.25;

/// A row with more leverage than this stays, since its residual understates its noise.
const LEVERAGE: f64 = 0.02;

/// The held rows that survive a step have at most this many numbers.
const MOST_HELD: usize = 1 << 22;

#[derive(Clone)]
pub struct Fisher {
    family: Family,
    intercept: bool,
    rows: usize,
    /// The row count at which the next step is taken.
    due: usize,
    /// With an intercept, columns are measured from the first row, which keeps their digits.
    origin: Vec<f64>,
    /// Each term's sum of squares.
    spread: Vec<f64>,
    log_factorials: f64,
    coefficients: Vec<f64>,
    /// The root of the coefficients' inverse information at the last step; empty before one.
    root: Vec<f64>,
    dispersion: f64,
    retired: Retired,
    held: Vec<Arc<Tile>>,
    filling: Tile,
}

/// What is left of the retired rows, around the current coefficients.
#[derive(Clone)]
struct Retired {
    likelihood: Expansion,
    /// The sum of the scores' outer products.
    scatter: Vec<f64>,
    /// The weighted sum of squares of how far the predictors have moved since, and half its slope.
    drift: f64,
    drift_slope: Vec<f64>,
}

impl Fisher {
    pub fn new(family: Family, intercept: bool, columns: usize) -> Self {
        let terms = columns + usize::from(intercept);
        let (likelihood, scatter) = (Expansion::new(terms), vec![0.0; terms * terms]);
        Self {
            family,
            intercept,
            rows: 0,
            due: BLOCK,
            origin: vec![0.0; columns],
            spread: vec![0.0; terms],
            log_factorials: 0.0,
            coefficients: vec![0.0; terms],
            root: Vec::new(),
            dispersion: 1.0,
            retired: Retired { likelihood, scatter, drift: 0.0, drift_slope: vec![0.0; terms] },
            held: Vec::new(),
            filling: Tile::new(terms),
        }
    }

    /// Adds rows, none of which retires before all are solved for. Their order cannot matter.
    pub fn learn_in_batch(&mut self, x: Table, y: &[f64], watch: &Watch) -> Result<()> {
        self.due = usize::MAX;
        self.learn(x, y, watch)?;
        self.advance(true, watch)
    }

    /// Rough nanoseconds to learn more `rows`, or to estimate.
    pub fn cost(&self, rows: usize) -> usize {
        let terms = self.spread.len();
        (rows + 8 * (self.held.len() + 1) * ROWS + 8 * terms) * (20 + terms * terms / 8)
    }

    /// Adds rows. After an error the state is of no use.
    pub fn learn(&mut self, x: Table, y: &[f64], watch: &Watch) -> Result<()> {
        let columns = self.origin.len();
        require!(x.columns() == columns && x.rows() == y.len(), "X and y do not fit this rule");
        if self.rows == 0 && self.intercept && !y.is_empty() {
            self.origin = x.row(0).to_vec();
        }
        let mut first = 0;
        while first < y.len() {
            watch.check()?;
            let count = (ROWS - self.filling.rows).min(y.len() - first);
            self.gather(x.slice(first, count), &y[first..][..count]);
            first += count;
            if self.filling.rows == ROWS {
                self.flush();
                if self.rows >= self.due {
                    self.advance(false, watch)?;
                    self.make_room(watch)?;
                }
            }
        }
        self.check_size(y)
    }

    /// The predictor's variance at which a row retires. It keeps the quadratic's bias near a tenth
    /// of a standard error, and the row's information within a tenth of its final value.
    fn settled(&self) -> f64 {
        0.1 / self.spread.len().max(10) as f64
    }

    fn check_size(&self, y: &[f64]) -> Result<()> {
        require!(
            self.scales().iter().sum::<f64>() + dot(y, y) < LARGEST_SQUARE,
            "X or y holds values that are too large to work with; rescale it"
        );
        Ok(())
    }

    fn gather(&mut self, x: &[f64], y: &[f64]) {
        let tile = &mut self.filling;
        let place = tile.rows..tile.rows + y.len();
        let (ones, columns) = tile.design.split_at_mut(usize::from(self.intercept));
        ones.iter_mut().for_each(|column| column.0[place.clone()].fill(1.0));
        let eights = y.len() / 8 * 8;
        let (most, rest) = x.split_at(eights * self.origin.len());
        transpose::<8>(most, &self.origin, columns, place.start);
        transpose::<1>(rest, &self.origin, columns, place.start + eights);
        tile.y.0[place].copy_from_slice(y);
        tile.rows += y.len();
        self.rows += y.len();
        if self.family == Family::Poisson {
            let large = y.iter().filter(|&&count| count > 1.0);
            self.log_factorials = large.fold(self.log_factorials, |sum, y| sum + ln_gamma(y + 1.0));
        }
    }

    fn flush(&mut self) {
        let terms = self.spread.len();
        let tile = std::mem::replace(&mut self.filling, Tile::new(terms));
        for (spread, column) in self.spread.iter_mut().zip(&tile.design) {
            *spread += dot(&column.0, &column.0);
        }
        // While most rows are held, new ones would be too.
        if 2 * self.held.len() * ROWS > self.rows {
            return self.hold_all(Arc::new(tile));
        }
        self.sift(Arc::new(tile), self.settled(), false);
    }

    /// Retires the rows whose predictors have a variance below `limit`, and holds the others.
    /// Unless it must be `thrifty` with memory, it may hold some that could retire.
    fn sift(&mut self, tile: Arc<Tile>, limit: f64, thrifty: bool) {
        if self.root.is_empty() {
            return self.held.push(tile);
        }
        let variances = tile.norms(&self.root);
        // A Gaussian likelihood is its own quadratic.
        let curved = if self.family == Family::Gaussian { 0.0 } else { self.dispersion };
        let mut settled = tile.present();
        let mut doubtful = settled.clear(|row| curved * variances.0[row] > limit);
        // Copying the others would cost more than a few retired rows save.
        if 2 * doubtful > tile.rows && tile.rows == ROWS && !thrifty {
            return self.hold_all(tile);
        }
        let mut fit = tile.fit(self.family, &self.coefficients, &settled);
        let leveraged = settled.clear(|row| fit.weight.0[row] * variances.0[row] > LEVERAGE);
        if leveraged > 0 {
            fit = tile.fit(self.family, &self.coefficients, &settled);
            doubtful += leveraged;
        }
        if doubtful > 0 {
            self.hold(&tile, &settled);
        }
        self.retired.likelihood.add(&tile, &fit);
        if self.family != Family::Logistic {
            let squares = Column(fit.residual.0.map(|residual| residual * residual));
            tile.add_products(&squares, &mut self.retired.scatter);
        }
    }

    /// Only the last of the held tiles may have room.
    fn hold_all(&mut self, tile: Arc<Tile>) {
        let partial = self.held.pop_if(|last| last.rows < ROWS);
        self.held.extend([tile].into_iter().chain(partial));
    }

    fn hold(&mut self, tile: &Tile, settled: &Column) {
        let (mut rows, mut count) = ([0; ROWS], 0);
        for row in 0..tile.rows {
            rows[count] = row;
            count += usize::from(settled.0[row] == 0.0);
        }
        let mut rows = &rows[..count];
        while !rows.is_empty() {
            let last = self.held.pop_if(|last| last.rows < ROWS);
            let mut last = last.unwrap_or_else(|| Arc::new(Tile::new(self.spread.len())));
            rows = Arc::make_mut(&mut last).append(tile, rows);
            self.held.push(last);
        }
    }

    fn sift_held(&mut self, limit: f64, thrifty: bool, watch: &Watch) -> Result<()> {
        for tile in std::mem::take(&mut self.held) {
            watch.check()?;
            self.sift(tile, limit, thrifty);
        }
        // Waiting for as many rows as are held keeps the total work linear.
        self.due = self.rows + BLOCK.max(self.held.len() * ROWS);
        Ok(())
    }

    /// Moves the coefficients, and retires the rows that this settles.
    fn advance(&mut self, converge: bool, watch: &Watch) -> Result<()> {
        let Solution { coefficients, root, total } = self.solve(converge, watch)?;
        self.retired = self.retired_at(&coefficients);
        (self.coefficients, self.root) = (coefficients, root);
        self.dispersion = self.dispersion_of(&total);
        self.sift_held(self.settled(), false, watch)
    }

    fn make_room(&mut self, watch: &Watch) -> Result<()> {
        let terms = self.spread.len();
        let mut limit = self.settled() / 2.0;
        while self.held.len() * ROWS > (MOST_HELD / terms).max(64 * terms) {
            require!(
                limit < BARELY_SETTLED,
                "after {} rows the coefficients are still far from known, and partial_fit can hold \
                 no more: the rows are sorted by outcome, the classes are separable, or events are \
                 very rare; shuffle the rows, or pass them all to fit",
                self.rows
            );
            limit = BARELY_SETTLED.min(2.0 * limit);
            self.sift_held(limit, true, watch)?;
        }
        Ok(())
    }

    fn retired_at(&self, coefficients: &[f64]) -> Retired {
        let shift = self.shift_to(coefficients);
        let mut retired = self.retired.clone();
        let pull = times(&retired.likelihood.information, &shift);
        retired.drift += 2.0 * dot(&retired.drift_slope, &shift) + dot(&pull, &shift);
        add_scaled(&mut retired.drift_slope, 1.0, &pull);
        retired.likelihood = retired.likelihood.moved(&shift);
        retired
    }

    fn shift_to(&self, coefficients: &[f64]) -> Vec<f64> {
        coefficients.iter().zip(&self.coefficients).map(|(to, from)| to - from).collect()
    }
}

/// Stores the rows of `x`, less the `origin`, in `columns` from the row `first` on, `N` at a time.
fn transpose<const N: usize>(x: &[f64], origin: &[f64], columns: &mut [Column], first: usize) {
    let width = origin.len();
    for (top, block) in (first..).step_by(N).zip(x.chunks_exact(N * width)) {
        let rows: [_; N] = std::array::from_fn(|row| &block[row * width..][..width]);
        for (index, column) in (0..width).zip(columns.iter_mut()) {
            let values: [_; N] = std::array::from_fn(|row| rows[row][index] - origin[index]);
            column.0[top..][..N].copy_from_slice(&values);
        }
    }
}
