//! Online gradient descent on the loss in bits: (5.6) of Fortini and Petrone.

use std::f64::consts::LN_2;

use super::Family;
use super::expansion::add_scaled;
use crate::Result;
use crate::engine::Watch;
use crate::error::require;
use crate::population::Table;

#[derive(Clone, Debug)]
pub struct Gradient {
    pub rows: u64,
    pub coefficients: Vec<f64>,
    /// Σ k²(β_k − β_{k−1})(β_k − β_{k−1})ᵀ, which is n·V_n, as a square.
    pub scatter: Vec<f64>,
    /// A Gaussian's variance. It starts at one, and forgets the large errors of the first steps.
    pub dispersion: f64,
    pub log_evidence: f64,
}

impl Gradient {
    /// Step k adds `GAIN`·(y − mean)·x/k.
    pub const GAIN: f64 = 1.0 / LN_2;

    /// An intercept is implied if there is one more coefficient than `x` has columns.
    pub fn learn(&mut self, family: Family, x: Table, y: &[f64], watch: &Watch) -> Result<()> {
        let mut terms = vec![1.0; self.coefficients.len()];
        require!(x.columns() <= terms.len() && x.rows() == y.len(), "X and y do not fit this rule");
        let first = terms.len() - x.columns();
        for (row, &y) in y.iter().enumerate() {
            watch.check()?;
            terms[first..].copy_from_slice(x.row(row));
            let eta = terms.iter().zip(&self.coefficients).map(|(x, beta)| x * beta).sum();
            let residual = y - family.mean(eta);
            self.log_evidence += family.log_density(y, eta, self.dispersion);
            self.rows += 1;
            let (push, count) = (Self::GAIN * residual, self.rows as f64);
            add_scaled(&mut self.coefficients, push / count, &terms);
            for (sums, term) in self.scatter.chunks_exact_mut(terms.len()).zip(&terms) {
                add_scaled(sums, push * push * term, &terms);
            }
            if family == Family::Gaussian {
                self.dispersion += (residual * residual - self.dispersion) * 2.0 / (count + 2.0);
            }
        }
        require!(
            (self.log_evidence + self.scatter.iter().sum::<f64>()).is_finite(),
            "the gradient rule diverged, as its steps ignore the scale of X and y; standardise \
             them, or use step='fisher'"
        );
        Ok(())
    }
}
