//! Targets that are smooth functions of a population's first two moments.

use faer::prelude::Solve;
use faer::{Col, Mat, Side};

/// A variance below this share of the second moment is rounding error.
const ROUNDING: f64 = 1e-13;

/// A predictor is collinear if the earlier ones leave less than this share of its variance.
const COLLINEAR: f64 = 1e-11;

/// A column, or a product of two, whose mean is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Term {
    first: usize,
    second: Option<usize>,
    /// Whether the columns are measured from a typical value, which keeps digits.
    centred: bool,
}

impl Term {
    #[inline]
    pub fn of(self, row: &[f64], centre: &[f64]) -> f64 {
        let value = |column: usize| row[column] - if self.centred { centre[column] } else { 0.0 };
        value(self.first) * self.second.map_or(1.0, value)
    }
}

/// The numbers are columns. A target that a population leaves undefined is NaN.
#[derive(Clone, Debug)]
pub enum Smooth {
    Mean(usize),
    Variance(usize),
    Ratio { numerator: usize, denominator: usize },
    Correlation(usize, usize),
    LeastSquares { response: usize, predictors: Vec<usize>, intercept: bool },
}

impl Smooth {
    pub(super) fn width(&self) -> usize {
        match self {
            Self::LeastSquares { predictors, intercept, .. } => {
                predictors.len() + usize::from(*intercept)
            }
            _ => 1,
        }
    }

    pub(super) fn columns(&self) -> Vec<usize> {
        match *self {
            Self::Mean(column) | Self::Variance(column) => vec![column],
            Self::Ratio { numerator, denominator } => vec![numerator, denominator],
            Self::Correlation(first, second) => vec![first, second],
            Self::LeastSquares { response, ref predictors, .. } => {
                [predictors, &[response][..]].concat()
            }
        }
    }

    /// Each column, and then if need be their products, as a lower triangle row by row.
    pub(super) fn terms(&self) -> Vec<Term> {
        let columns = self.columns();
        let centred =
            !matches!(self, Self::Ratio { .. } | Self::LeastSquares { intercept: false, .. });
        let mut terms: Vec<_> =
            columns.iter().map(|&first| Term { first, second: None, centred }).collect();
        if !matches!(self, Self::Mean(_) | Self::Ratio { .. }) {
            for (row, &a) in columns.iter().enumerate() {
                let product =
                    |&b: &usize| Term { first: a.min(b), second: Some(a.max(b)), centred };
                terms.extend(columns[..=row].iter().map(product));
            }
        }
        terms
    }

    /// Computes the target from the `means` of its [`terms`](Self::terms).
    pub(super) fn finish(&self, means: &[f64], centre: &[f64], out: &mut [f64]) {
        match *self {
            Self::Mean(column) => out[0] = centre[column] + means[0],
            Self::Variance(_) => out[0] = Covariance::new(means, 1, true).get(0, 0),
            Self::Ratio { .. } => out[0] = means[0] / means[1],
            Self::Correlation(..) => {
                let covariance = Covariance::new(means, 2, true);
                let spread = covariance.get(0, 0).sqrt() * covariance.get(1, 1).sqrt();
                out[0] = if spread > 0.0 {
                    (covariance.get(1, 0) / spread).clamp(-1.0, 1.0)
                } else {
                    f64::NAN
                };
            }
            Self::LeastSquares { response, ref predictors, intercept } => {
                let count = predictors.len();
                let covariance = Covariance::new(means, count + 1, intercept);
                let Some(slopes) = covariance.solve(|j| covariance.get(count, j)) else {
                    return out.fill(f64::NAN);
                };
                if intercept {
                    let fitted = (0..count).map(|j| slopes[j] * (centre[predictors[j]] + means[j]));
                    out[0] = centre[response] + means[count] - fitted.sum::<f64>();
                }
                out[usize::from(intercept)..].copy_from_slice(&slopes);
            }
        }
    }

    /// How fast the target changes as the `means` of its terms move in `direction`.
    pub(super) fn derivative(
        &self,
        means: &[f64],
        centre: &[f64],
        direction: &[f64],
        out: &mut [f64],
    ) {
        let mut value = vec![0.0; out.len()];
        self.finish(means, centre, &mut value);
        match *self {
            Self::Mean(_) => out[0] = direction[0],
            Self::Variance(_) => {
                out[0] = Covariance::new(means, 1, true).derivative(direction, 0, 0)
            }
            Self::Ratio { .. } => out[0] = (direction[0] - value[0] * direction[1]) / means[1],
            Self::Correlation(..) => {
                let covariance = Covariance::new(means, 2, true);
                let spread = |a| covariance.get(a, a).sqrt();
                let relative =
                    |a, b| covariance.derivative(direction, a, b) / spread(a) / spread(b);
                out[0] = relative(1, 0) - value[0] * (relative(0, 0) + relative(1, 1)) / 2.0;
            }
            Self::LeastSquares { ref predictors, intercept, .. } => {
                let (count, slopes) = (predictors.len(), &value[usize::from(intercept)..]);
                let covariance = Covariance::new(means, count + 1, intercept);
                let change = |a, b| covariance.derivative(direction, a, b);
                let imbalance = |j| {
                    change(count, j) - (0..count).map(|k| change(j, k) * slopes[k]).sum::<f64>()
                };
                let Some(rates) = covariance.solve(imbalance) else {
                    return out.fill(f64::NAN);
                };
                if intercept {
                    let fitted = |j: usize| {
                        rates[j] * (centre[predictors[j]] + means[j]) + slopes[j] * direction[j]
                    };
                    out[0] = direction[count] - (0..count).map(fitted).sum::<f64>();
                }
                out[usize::from(intercept)..].copy_from_slice(&rates);
            }
        }
    }
}

/// Second moments, about the means or about zero.
struct Covariance<'a> {
    means: &'a [f64],
    products: &'a [f64],
    about_means: bool,
}

impl<'a> Covariance<'a> {
    fn new(moments: &'a [f64], columns: usize, about_means: bool) -> Self {
        let (means, products) = moments.split_at(columns);
        Self { means, products, about_means }
    }

    fn position(a: usize, b: usize) -> usize {
        let (row, column) = (a.max(b), a.min(b));
        row * (row + 1) / 2 + column
    }

    fn get(&self, a: usize, b: usize) -> f64 {
        let product = self.products[Self::position(a, b)];
        let value = product - if self.about_means { self.means[a] * self.means[b] } else { 0.0 };
        if a == b && value < ROUNDING * product { 0.0 } else { value }
    }

    fn derivative(&self, direction: &[f64], a: usize, b: usize) -> f64 {
        let (means, products) = direction.split_at(self.means.len());
        let shift = means[a] * self.means[b] + self.means[a] * means[b];
        products[Self::position(a, b)] - if self.about_means { shift } else { 0.0 }
    }

    /// Solves the normal equations of all columns but the last, unless those are collinear.
    fn solve(&self, right_side: impl FnMut(usize) -> f64) -> Option<Vec<f64>> {
        let count = self.means.len() - 1;
        let gram = Mat::from_fn(count, count, |a, b| self.get(a, b));
        let factor = gram.llt(Side::Lower).ok()?;
        let independent = (0..count).all(|j| factor.L()[(j, j)].powi(2) > COLLINEAR * gram[(j, j)]);
        independent.then(|| factor.solve(Col::from_fn(count, right_side)).iter().copied().collect())
    }
}
