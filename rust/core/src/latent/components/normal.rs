//! Normal components under a normal-inverse-Wishart prior, for data that are centred and scaled.

use std::f64::consts::{PI, TAU};

use crate::engine::Stream;
use crate::latent::triangle::{self, add_scaled, dot, offset, row};
use crate::numerics::random;
use crate::numerics::special::ln_rising;

/// The degrees of freedom of a new component's Student law. They give it a variance.
pub const FREEDOM: f64 = 4.0;

/// The shape of the gamma priors of κ and of each ψ.
const PRIOR_SHAPE: f64 = 0.5;

/// A centre and a spread: `whiten` is a lower triangle that makes x − `mean` standard.
#[derive(Clone, Debug)]
pub struct Bell {
    pub mean: Vec<f64>,
    pub whiten: Vec<f64>,
    pub(super) log_determinant: f64,
}

impl Bell {
    pub fn new(mean: Vec<f64>, whiten: Vec<f64>) -> Self {
        Self { log_determinant: triangle::log_determinant(&whiten, mean.len()), mean, whiten }
    }

    /// The normal's log density at its centre.
    pub(super) fn log_peak(&self) -> f64 {
        self.log_determinant - 0.5 * self.mean.len() as f64 * TAU.ln()
    }

    pub(super) fn log_student_peak(&self) -> f64 {
        let half = 0.5 * self.mean.len() as f64;
        self.log_determinant + ln_rising(FREEDOM / 2.0, half) - half * (FREEDOM * PI).ln()
    }

    pub(super) fn variances(&self) -> Vec<f64> {
        let colour = triangle::inverse(&self.whiten, self.mean.len());
        (0..self.mean.len()).map(|i| dot(row(&colour, i), row(&colour, i))).collect()
    }

    /// Draws from the normal whose spread is `stretch` times this one's.
    pub(super) fn sample(&self, stretch: f64, rng: &mut Stream, out: &mut [f64]) {
        out.fill_with(|| stretch * random::normal(rng));
        triangle::solve(&self.whiten, out, 1);
        add_scaled(out, 1.0, &self.mean);
    }

    /// A diagonal entry of the precision matrix.
    fn precision(&self, column: usize) -> f64 {
        (column..self.mean.len()).map(|i| row(&self.whiten, i)[column].powi(2)).sum()
    }
}

/// Σ is inverse Wishart with scale diag(ψ) and d + 3 degrees of freedom, and μ is N(0, Σ/κ).
///
/// Each observation adds `blur` to the diagonal of its component's scatter. That is the variance
/// of its rounding error, and it keeps a component from collapsing on tied values.
#[derive(Clone, Debug)]
pub struct Wishart {
    /// κ, and then each ψ.
    pub learned: Vec<f64>,
    blur: Vec<f64>,
    /// The rates of the gamma priors of κ and of each ψ.
    rates: [f64; 2],
}

/// Adds `x` to the sums and the triangle of products that follows them.
#[inline(always)]
pub fn add(sums: &mut [f64], x: &[f64]) {
    match (sums, x) {
        ([sum, square], &[x]) => (*sum, *square) = (*sum + x, *square + x * x),
        (sums, &[x, y]) => add_scaled(&mut sums[..5], 1.0, &[x, y, x * x, x * y, y * y]),
        (sums, x) => {
            let (sums, products) = sums.split_at_mut(x.len());
            add_scaled(sums, 1.0, x);
            for (i, &value) in x.iter().enumerate() {
                add_scaled(&mut products[offset(i)..], value, &x[..=i]);
            }
        }
    }
}

impl Wishart {
    pub fn new(blur: Vec<f64>) -> Self {
        Self { learned: vec![0.1; 1 + blur.len()], blur, rates: [2.0, 1.0] }
    }

    /// Leans to narrower components, the more so the more `rows` there are.
    ///
    /// The width that predicts best leaves a bias as large as the posterior's spread wherever a
    /// density bends sharply, so that intervals miss there.
    pub fn undersmoothing(self, rows: usize) -> Self {
        let lean = (rows.max(1) as f64).sqrt();
        Self { rates: [self.rates[0] * lean.sqrt(), self.rates[1] * lean], ..self }
    }

    pub fn columns(&self) -> usize {
        self.blur.len()
    }

    fn freedom(&self) -> f64 {
        FREEDOM - 1.0 + self.columns() as f64
    }

    fn scales(&self) -> &[f64] {
        &self.learned[1..]
    }

    /// Cholesky's factor of the posterior's scale matrix.
    fn factor(&self, count: f64, sums: &[f64]) -> Vec<f64> {
        let (sums, products) = sums.split_at(self.columns());
        let floor = |i: usize| self.scales()[i] + count * self.blur[i];
        let share = (self.learned[0] + count).recip();
        let entry = |i: usize, j: usize| {
            let scatter = products[offset(i) + j] - sums[i] * sums[j] * share;
            if i == j { scatter + floor(i) } else { scatter }
        };
        triangle::factor(self.columns(), entry, floor)
    }

    fn centre(&self, count: f64, sums: &[f64]) -> Vec<f64> {
        sums[..self.columns()].iter().map(|sum| sum / (self.learned[0] + count)).collect()
    }

    pub(super) fn log_evidence(&self, count: f64, sums: &[f64]) -> f64 {
        let (columns, freedom) = (self.columns(), self.freedom());
        let before: f64 = self.scales().iter().map(|scale| 0.5 * scale.ln()).sum();
        let after = triangle::log_determinant(&self.factor(count, sums), columns);
        let gammas = (0..columns).map(|i| ln_rising((FREEDOM + i as f64) / 2.0, count / 2.0));
        gammas.sum::<f64>() + freedom * before
            - (freedom + count) * after
            - 0.5 * columns as f64 * (count / self.learned[0]).ln_1p()
    }

    pub(super) fn draw(&self, count: f64, sums: &[f64], rng: &mut Stream) -> Bell {
        let columns = self.columns();
        let inverse = triangle::inverse(&self.factor(count, sums), columns);
        // Bartlett's decomposition, from the last row up so that the product stays lower.
        let mut whiten = vec![0.0; inverse.len()];
        for i in 0..columns {
            let own = &mut whiten[offset(i)..];
            let chi = (2.0 * random::gamma((FREEDOM + count + i as f64) / 2.0, rng)).sqrt();
            add_scaled(own, chi, row(&inverse, i));
            (0..i).for_each(|j| add_scaled(own, random::normal(rng), row(&inverse, j)));
        }
        let centred = Bell::new(self.centre(count, sums), whiten);
        let mut mean = vec![0.0; columns];
        centred.sample((self.learned[0] + count).sqrt().recip(), rng, &mut mean);
        Bell { mean, ..centred }
    }

    /// The centre and scale of the prediction.
    pub(super) fn typical(&self, count: f64, sums: &[f64]) -> Bell {
        let mut whiten = triangle::inverse(&self.factor(count, sums), self.columns());
        let sharpen = ((FREEDOM + count) / (1.0 + (self.learned[0] + count).recip())).sqrt();
        whiten.iter_mut().for_each(|entry| *entry *= sharpen);
        Bell::new(self.centre(count, sums), whiten)
    }

    pub(super) fn fresh(&self) -> Bell {
        let mut whiten = vec![0.0; offset(self.columns())];
        let widen = (1.0 + self.learned[0].recip()) / FREEDOM;
        for (i, (scale, blur)) in self.scales().iter().zip(&self.blur).enumerate() {
            whiten[offset(i) + i] = (widen * (scale + blur)).sqrt().recip();
        }
        Bell::new(vec![0.0; self.columns()], whiten)
    }

    pub(super) fn handicap(&self, bell: &Bell) -> f64 {
        self.blur.iter().enumerate().map(|(i, blur)| -0.5 * blur * bell.precision(i)).sum()
    }

    pub(super) fn fresh_handicap(&self) -> f64 {
        let losses = self.scales().iter().zip(&self.blur).map(|(s, blur)| (blur / s).ln_1p());
        -0.5 * self.freedom() * losses.sum::<f64>()
    }

    /// Draws κ and ψ given the components.
    pub(super) fn update<'a>(&mut self, bells: impl Iterator<Item = &'a Bell>, rng: &mut Stream) {
        let mut posteriors = vec![(PRIOR_SHAPE, self.rates[1]); self.learned.len()];
        posteriors[0].1 = self.rates[0];
        for bell in bells {
            for i in 0..self.columns() {
                posteriors[0].0 += 0.5;
                posteriors[0].1 += 0.5 * dot(row(&bell.whiten, i), &bell.mean).powi(2);
                posteriors[1 + i].0 += 0.5 * self.freedom();
                posteriors[1 + i].1 += 0.5 * bell.precision(i);
            }
        }
        for (value, (shape, rate)) in self.learned.iter_mut().zip(posteriors) {
            *value = (random::gamma(shape, rng) / rate).max(1e-60);
        }
    }
}
