//! Which rows have which features, and the regression of the data on that.

use crate::latent::triangle::{self, add_outer, add_rows, add_scaled, dot, row};
use crate::population::Table;

/// The binary matrix Z by columns, with Z'Z and Z'X.
#[derive(Clone, Debug)]
pub struct Design {
    pub columns: Vec<Vec<bool>>,
    gram: Vec<Vec<f64>>,
    cross: Vec<f64>,
    width: usize,
}

impl Design {
    /// No features yet, for rows of `width` numbers.
    pub fn new(width: usize) -> Self {
        Self { columns: Vec::new(), gram: Vec::new(), cross: Vec::new(), width }
    }

    pub fn len(&self) -> usize {
        self.columns.len()
    }

    /// How many rows have the feature.
    pub fn count(&self, feature: usize) -> f64 {
        self.gram[feature][feature]
    }

    pub fn counts(&self) -> impl Iterator<Item = f64> {
        (0..self.len()).map(|feature| self.count(feature))
    }

    pub fn push(&mut self, column: Vec<bool>, data: Table) {
        let mut sums = vec![0.0; self.width];
        let members = (0..column.len()).filter(|&row| column[row]).map(|row| (row, 1.0));
        add_rows(&mut sums, (data.slice(0, data.rows()), self.width), members);
        self.cross.extend(sums);
        let shared = |other: &Vec<bool>| {
            f64::from(column.iter().zip(other).map(|(a, b)| u32::from(a & b)).sum::<u32>())
        };
        let own: Vec<_> = self.columns.iter().chain([&column]).map(shared).collect();
        self.gram.iter_mut().zip(&own).for_each(|(row, &count)| row.push(count));
        self.gram.push(own);
        self.columns.push(column);
    }

    /// Adds a feature that no row has yet.
    pub fn push_empty(&mut self, rows: usize) {
        self.gram.iter_mut().for_each(|row| row.push(0.0));
        self.columns.push(vec![false; rows]);
        self.gram.push(vec![0.0; self.len()]);
        self.cross.resize(self.len() * self.width, 0.0);
    }

    pub fn remove(&mut self, feature: usize) {
        self.columns.remove(feature);
        self.gram.remove(feature);
        for row in &mut self.gram {
            row.remove(feature);
        }
        self.cross.drain(feature * self.width..(feature + 1) * self.width);
    }

    /// Gives row `index`, which is `x` and has no features, the `listed` ones; or takes them away.
    pub fn set(&mut self, (index, x): (usize, &[f64]), listed: &[usize], has: bool) {
        let sign = if has { 1.0 } else { -1.0 };
        for &feature in listed {
            self.columns[feature][index] = has;
            let shared = &mut self.gram[feature][..];
            listed.iter().for_each(|&other| shared[other] += sign);
            add_scaled(&mut self.cross[feature * self.width..], sign, x);
        }
    }

    /// Cholesky's factor L of Z'Z + `ridge`, and L⁻¹Z'X.
    fn solved(&self, ridge: f64) -> (Vec<f64>, Vec<f64>) {
        let entry = |i: usize, j: usize| self.gram[i][j] + if i == j { ridge } else { 0.0 };
        let (lower, mut white) =
            (triangle::factor(self.len(), entry, |_| ridge), self.cross.clone());
        triangle::solve(&lower, &mut white, self.width);
        (lower, white)
    }

    pub fn log_evidence(&self, ridge: f64, noise: f64) -> f64 {
        let (lower, white) = self.solved(ridge);
        let volume =
            0.5 * self.len() as f64 * ridge.ln() - triangle::log_determinant(&lower, self.len());
        self.width as f64 * volume + 0.5 * dot(&white, &white) / noise
    }

    /// The features' posterior mean values, moved by whitened errors from `error`.
    pub fn values(&self, ridge: f64, mut error: impl FnMut() -> f64) -> Vec<f64> {
        let (lower, mut values) = self.solved(ridge);
        values.iter_mut().for_each(|value| *value += error());
        for i in (0..self.len()).rev() {
            let (earlier, own) = values[..(i + 1) * self.width].split_at_mut(i * self.width);
            let entries = row(&lower, i);
            own.iter_mut().for_each(|value| *value /= entries[i]);
            add_outer((earlier, self.width), -1.0, &entries[..i], own);
        }
        values
    }

    /// The inverse of Z'Z + `ridge`, row after row.
    pub fn inverse(&self, ridge: f64) -> Vec<f64> {
        let count = self.len();
        let root = triangle::inverse(&self.solved(ridge).0, count);
        let mut inverse = vec![0.0; count * count];
        for entries in (0..count).map(|i| row(&root, i)) {
            add_outer((&mut inverse, count), 1.0, entries, entries);
        }
        inverse
    }

    /// By how much features with these `values` lower the data's sum of squares.
    pub fn explained(&self, values: &[f64]) -> f64 {
        let rows = || values.chunks(self.width);
        let overlap = |(own, shared): (&[f64], &Vec<f64>)| {
            rows().zip(shared).map(|(other, count)| count * dot(own, other)).sum::<f64>()
        };
        2.0 * dot(values, &self.cross) - rows().zip(&self.gram).map(overlap).sum::<f64>()
    }
}
