//! The Indian buffet with three parameters (Teh and Görür 2009). Rows take features.

use super::Spectrum;
use crate::Result;
use crate::error::require;
use crate::numerics::special::ln_rising;

/// Concentration 1 and discount 0 give Griffiths and Ghahramani's buffet.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Buffet {
    /// The mean number of features in a row.
    pub mass: f64,
    pub concentration: f64,
    pub discount: f64,
}

impl Buffet {
    pub fn new(mass: f64, concentration: f64, discount: f64) -> Result<Self> {
        require!(mass > 0.0 && mass.is_finite(), "the mass is {mass}, which is not positive");
        super::PitmanYor::new(discount, concentration)?;
        Ok(Self { mass, concentration, discount })
    }

    /// The chance that the next row takes a feature which `count` of the `rows` before it have.
    #[inline]
    pub fn take(&self, count: f64, rows: f64) -> f64 {
        (count - self.discount) / (rows + self.concentration)
    }

    /// The shapes of the Beta law of such a feature's weight.
    pub fn shapes(&self, count: f64, rows: f64) -> (f64, f64) {
        (count - self.discount, rows - count + (self.concentration + self.discount))
    }

    /// The Poisson mean of the next row's new features, after `rows` others.
    pub fn novelty(&self, rows: f64) -> f64 {
        let (excess, rest) = (self.concentration + self.discount, 1.0 - self.discount);
        self.mass * (ln_rising(excess, rest) - ln_rising(excess + rows, rest)).exp()
    }

    /// The Poisson mean of the new features in `more` rows, after `rows` others.
    pub fn discoveries(&self, rows: f64, more: f64) -> f64 {
        if rows == 0.0 {
            return if more > 0.0 { self.mass + self.discoveries(1.0, more - 1.0) } else { 0.0 };
        }
        // The sum of the novelties telescopes to a ratio of rising factorials, less one.
        let (discount, start) = (self.discount, rows + self.concentration);
        let scaled = |f: fn(f64) -> f64, x: f64| {
            if discount * x > 1e-100 { f(discount * x) / discount } else { x }
        };
        let direct = more.min((100.0 - start).ceil().max(0.0));
        let term = |step: u32| scaled(f64::ln_1p, (start + f64::from(step)).recip());
        let mut log_ratio: f64 = (0..direct as u32).map(term).sum();
        if more > direct {
            let (from, steps) = (start + direct + (discount - 1.0) / 2.0, more - direct);
            let curve = (1.0 - discount * discount) / 24.0;
            log_ratio += (steps / from).ln_1p() + curve * ((from + steps).powi(-2) - from.powi(-2));
        }
        self.novelty(rows) * start * scaled(f64::exp_m1, log_ratio)
    }

    /// The log probability of a matrix whose columns have these sums, up to their order.
    ///
    /// It leaves out −ln Π (the number of columns equal to each pattern)!, which has no parameter.
    pub fn log_probability(&self, rows: f64, sums: &Spectrum) -> f64 {
        let excess = self.concentration + self.discount;
        let absences = |&(count, features): &(f64, f64)| features * ln_rising(excess, rows - count);
        let each = self.mass.ln() - ln_rising(self.concentration + 1.0, (rows - 1.0).max(0.0));
        sums.blocks() * each - self.discoveries(0.0, rows)
            + sums.log_repeats(self.discount)
            + sums.classes().iter().map(absences).sum::<f64>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn discoveries_sum_the_novelties() {
        for (concentration, discount) in [(1.0, 0.0), (-0.3, 0.5), (4.0, 1e-9), (1e6, 0.9)] {
            let buffet = Buffet::new(2.5, concentration, discount).unwrap();
            for (rows, more) in [(0, 1), (0, 500), (7, 3), (150, 2000)] {
                let sum: f64 = (rows..rows + more).map(|row| buffet.novelty(row.into())).sum();
                let found = buffet.discoveries(rows.into(), more.into());
                assert!((found / sum - 1.0).abs() < 1e-9, "{buffet:?} {rows} {more}");
            }
        }
    }

    #[test]
    fn a_matrix_has_the_probability_of_its_rows_in_turn() {
        // The rows [1, 0], [1, 1] and [0, 1].
        let buffet = Buffet::new(2.5, 0.7, 0.3).unwrap();
        let [first, second, third] = [0.0, 1.0, 2.0].map(|rows| buffet.novelty(rows));
        let old = buffet.take(1.0, 1.0) * (1.0 - buffet.take(2.0, 2.0)) * buffet.take(1.0, 2.0);
        let expected = (first * second * old).ln() - first - second - third;
        let found = buffet.log_probability(3.0, &Spectrum::from_sizes([2, 2]));
        assert!((found - expected).abs() < 1e-12 && first == 2.5);
    }
}
