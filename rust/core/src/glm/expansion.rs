//! A log likelihood to second order around some coefficients, and the Newton step that it gives.

use faer::{Mat, Side};

use super::tile::{Fit, Tile};
use crate::numerics::vector::{dot, sum};
use crate::{Error, Result};

/// Information that is granted to every standardised coefficient, so that a step always exists.
/// It damps steps and leaves their fixed point alone.
const DAMPING: f64 = 1e-9;

/// The share of a diagonal entry that rounding may have lost.
const ROUNDING: f64 = 1e-13;

#[derive(Clone)]
pub struct Expansion {
    pub value: f64,
    pub gradient: Vec<f64>,
    /// Minus the Hessian, as a square.
    pub information: Vec<f64>,
    /// The rows' total weight, and their squared residuals' total.
    pub weight: f64,
    pub squares: f64,
}

impl Expansion {
    pub fn new(terms: usize) -> Self {
        let (gradient, information) = (vec![0.0; terms], vec![0.0; terms * terms]);
        Self { value: 0.0, gradient, information, weight: 0.0, squares: 0.0 }
    }

    pub fn add(&mut self, tile: &Tile, fit: &Fit) {
        self.value += fit.log_likelihood;
        self.weight += sum(&fit.weight.0);
        self.squares += dot(&fit.residual.0, &fit.residual.0);
        for (slope, column) in self.gradient.iter_mut().zip(&tile.design) {
            *slope += dot(&column.0, &fit.residual.0);
        }
        tile.add_products(&fit.weight, &mut self.information);
    }

    /// The same quadratic, around coefficients that are `shift` further on.
    pub fn moved(&self, shift: &[f64]) -> Self {
        let pull = times(&self.information, shift);
        let gradient = self.gradient.iter().zip(&pull).map(|(slope, pull)| slope - pull).collect();
        let value = self.value + dot(&self.gradient, shift) - dot(&pull, shift) / 2.0;
        Self { value, gradient, information: self.information.clone(), ..*self }
    }

    /// What is added to each diagonal entry. `scales` are the columns' mean squares.
    pub fn damping(&self, scales: &[f64]) -> Vec<f64> {
        let diagonal = self.information.iter().step_by(scales.len() + 1);
        let floor = |scale: f64| DAMPING * if scale > 0.0 { scale } else { 1.0 };
        scales.iter().zip(diagonal).map(|(&scale, entry)| floor(scale) + ROUNDING * entry).collect()
    }

    /// The lower triangle R, as a square, for which RᵀR inverts the damped information.
    pub fn root(&self, scales: &[f64]) -> Result<Vec<f64>> {
        let (terms, damping) = (scales.len(), self.damping(scales));
        let damped = Mat::from_fn(terms, terms, |i, j| {
            self.information[i * terms + j] + if i == j { damping[i] } else { 0.0 }
        });
        let factor = damped.llt(Side::Lower).map_err(|_| {
            Error::Invalid("X or y holds values that are too large to work with; rescale it".into())
        })?;
        let mut root = Mat::<f64>::identity(terms, terms);
        factor.L().solve_lower_triangular_in_place(&mut root);
        Ok((0..terms * terms).map(|index| root[(index / terms, index % terms)]).collect())
    }

    /// Newton's step, and twice the gain that it promises.
    pub fn step(&self, root: &[f64]) -> (Vec<f64>, f64) {
        let whitened = times(root, &self.gradient);
        let mut step = vec![0.0; whitened.len()];
        for (row, &factor) in root.chunks_exact(whitened.len()).zip(&whitened) {
            add_scaled(&mut step, factor, row);
        }
        (step, dot(&whitened, &whitened))
    }
}

pub fn times(square: &[f64], vector: &[f64]) -> Vec<f64> {
    square.chunks_exact(vector.len()).map(|row| dot(row, vector)).collect()
}

#[inline]
pub fn add_scaled(total: &mut [f64], factor: f64, values: &[f64]) {
    for (total, value) in total.iter_mut().zip(values) {
        *total += factor * value;
    }
}
