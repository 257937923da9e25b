//! Relaxation timescales, from the eigenvalues of a transition matrix.

use faer::{Mat, MatRef, Side, c64};

use super::Solver;
use super::matrix::add_scaled;
use crate::numerics::vector::dot;
use crate::{Error, Result};

/// Up to this many rows, every eigenvalue is computed.
const MOST_DIRECT: usize = 256;
const MOST_KRYLOV_VECTORS: usize = 320;
const MOST_KRYLOV_NUMBERS: usize = 1 << 25;
/// Keeps the inverted matrix regular.
const LEAK: f64 = 1e-6;
/// A modulus this near 1 cannot be told from it.
const ROUNDING: f64 = 2e-14;

impl Solver<'_> {
    /// −1/ln|λ| for the `count` eigenvalues of largest modulus after the first, slowest first.
    pub fn timescales(&self, count: usize) -> Result<Vec<f64>> {
        let moduli = if self.matrix.rows() <= MOST_DIRECT {
            self.all_moduli()?
        } else {
            self.leading_moduli(count + 1)?
        };
        let timescale = |&modulus: &f64| {
            if modulus > 1.0 - ROUNDING { f64::INFINITY } else { -modulus.ln().recip() }
        };
        Ok(moduli
            .iter()
            .skip(1)
            .chain([&0.0; 1].into_iter().cycle())
            .take(count)
            .map(timescale)
            .collect())
    }

    fn all_moduli(&self) -> Result<Vec<f64>> {
        let (matrix, size) = (self.matrix, self.matrix.rows());
        let mut chances = vec![0.0; size * size];
        for (row, out) in chances.chunks_mut(size).enumerate() {
            matrix.add_row(row, 1.0, &mut out[matrix.shift(row)..]);
        }
        let chances = MatRef::from_row_major_slice(&chances, size, size);
        if !matrix.reversible {
            return moduli(chances, &|value| value);
        }
        let similar = Mat::from_fn(size, size, |i, j| (chances[(i, j)] * chances[(j, i)]).sqrt());
        let values = similar.self_adjoint_eigenvalues(Side::Lower).map_err(|_| unsettled())?;
        Ok(descending(values.iter().map(|value| value.abs()).collect()))
    }

    /// A diffusive chain's eigenvalues crowd near 1, where only an inverse tells them apart.
    fn leading_moduli(&self, count: usize) -> Result<Vec<f64>> {
        let inverted = || {
            let band = self.band(&[], LEAK)?;
            let solve = |values: &[f64]| self.solve_with(&band, values);
            self.arnoldi(count, &solve, &|value| 1.0 + LEAK - value.inv())
        };
        // Gershgorin's discs bound the negative eigenvalues, which the inverse would overlook.
        if self.matrix.reversible && self.cheap() {
            let stay = |row| self.matrix.listed.entries(row).find(|&(state, _)| state == row);
            let stays = (0..self.matrix.rows()).map(|row| stay(row).map_or(0.0, |stay| stay.1));
            let bound = 1.0 - 2.0 * stays.fold(1.0, f64::min);
            if let Some(found) = inverted()?.filter(|found| found[found.len() - 1] >= bound) {
                return Ok(found);
            }
        }
        match self.arnoldi(count, &|values| self.matrix.expect(values), &|value| value)? {
            Some(found) => Ok(found),
            None => inverted()?.ok_or_else(unsettled),
        }
    }

    /// Grows a Krylov space of `apply` until the leading moduli of `undo`(eigenvalue) stop moving.
    fn arnoldi(
        &self,
        count: usize,
        apply: &dyn Fn(&[f64]) -> Vec<f64>,
        undo: &dyn Fn(c64) -> c64,
    ) -> Result<Option<Vec<f64>>> {
        let size = self.matrix.rows();
        let most = MOST_KRYLOV_VECTORS.min(size).min((MOST_KRYLOV_NUMBERS / size).max(32));
        let mut next: Vec<_> = (0..size).map(|row| (row as f64).powi(2).sin() + 0.3).collect();
        let mut length = dot(&next, &next).sqrt();
        let mut basis: Vec<Vec<f64>> = Vec::new();
        let mut projection = Mat::<f64>::zeros(most + 1, most);
        let (mut checkpoint, mut previous) = (count + 10, Vec::new());
        for step in 0..most {
            self.watch.check()?;
            basis.push(next.iter().map(|value| value / length).collect());
            next = apply(&basis[step]);
            let before = dot(&next, &next).sqrt();
            // One pass leaves too much behind when the result is nearly in the space.
            for (index, vector) in basis.iter().enumerate().cycle().take(2 * basis.len()) {
                let overlap = dot(vector, &next);
                add_scaled(&mut next, -overlap, vector);
                projection[(index, step)] += overlap;
            }
            length = dot(&next, &next).sqrt();
            projection[(step + 1, step)] = length;
            let complete = length <= 1e-13 * before || step + 1 == size;
            if complete || step + 1 == checkpoint.min(most) {
                let mut found = moduli(projection.get(..step + 1, ..step + 1), undo)?;
                found.truncate(count);
                let near = |(a, b): (&f64, &f64)| (a - b).abs() <= 1e-6 * (1.0 - a).abs() + 1e-11;
                if complete || (!previous.is_empty() && found.iter().zip(&previous).all(near)) {
                    return Ok(Some(found));
                }
                (checkpoint, previous) = (checkpoint * 7 / 5, found);
            }
        }
        Ok(None)
    }
}

fn moduli(matrix: MatRef<f64>, undo: &dyn Fn(c64) -> c64) -> Result<Vec<f64>> {
    let values = matrix.eigenvalues().map_err(|_| unsettled())?;
    Ok(descending(values.into_iter().map(undo).map(|value| value.re.hypot(value.im)).collect()))
}

fn descending(mut values: Vec<f64>) -> Vec<f64> {
    values.sort_by(|a, b| b.total_cmp(a));
    values
}

fn unsettled() -> Error {
    Error::Invalid(
        "the eigenvalues of a drawn matrix are too close to tell apart; ask for fewer timescales, \
         or merge some states"
            .into(),
    )
}
