//! A prediction on the line, as a rising curve from the standard scale to the score.

use super::FARTHEST;
use super::points::{Column, Level, TINY};
use crate::Result;
use crate::error::require;

/// Below this, the rise between two knots is rounding error.
const FLAT: f64 = 1e-9;

#[derive(Clone, Copy, Debug)]
pub struct Knot {
    pub x: f64,
    pub score: f64,
    pub slope: f64,
}

impl Knot {
    pub(super) fn new(x: f64, level: Level) -> Self {
        let slope = level.ratio * ((level.score.powi(2) - x * x) / 2.0).exp();
        Self { x, score: level.score, slope }
    }

    pub(super) fn ratio(self) -> f64 {
        (self.slope * ((self.x.powi(2) - self.score.powi(2)) / 2.0).exp()).clamp(TINY, 1.0 / TINY)
    }

    pub(super) fn log_ratio(self) -> f64 {
        self.slope.ln() + (self.x.powi(2) - self.score.powi(2)) / 2.0
    }

    /// Gregory and Delbourgo's rational spline, which rises wherever its knots do.
    #[inline]
    pub(super) fn toward(self, next: Self, x: f64) -> Self {
        let (density, rise) = ((next.x - self.x).recip(), next.score - self.score);
        let along = (x - self.x) * density;
        if rise < FLAT {
            let slope = self.slope * (next.slope / self.slope).powf(along);
            return Self { x, score: self.score + along * rise, slope };
        }
        let (secant, both) = (rise * density, along * (1.0 - along));
        let inverse = (secant + (self.slope + next.slope - 2.0 * secant) * both).recip();
        let share = (secant * along * along + self.slope * both) * inverse;
        let slopes =
            next.slope * along * along + 2.0 * secant * both + self.slope * (1.0 - along).powi(2);
        Self { x, score: self.score + rise * share, slope: slopes * (secant * inverse).powi(2) }
    }

    /// Where the spline reaches `score`.
    pub(super) fn reach(self, next: Self, score: f64) -> f64 {
        let (width, rise) = (next.x - self.x, next.score - self.score);
        if rise < FLAT {
            return self.x;
        }
        let (secant, share) = (rise / width, ((score - self.score) / rise).clamp(0.0, 1.0));
        let linear = self.slope - share * (self.slope + next.slope - 2.0 * secant);
        let root = (linear * linear + 4.0 * (secant - linear) * secant * share).max(0.0).sqrt();
        self.x + width * (2.0 * secant * share / (linear + root).max(1e-300)).min(1.0)
    }
}

/// The index of the interval between `knots` in which `passed` turns false.
#[inline]
pub(super) fn interval<T>(knots: &[T], passed: impl FnMut(&T) -> bool) -> usize {
    knots[1..knots.len() - 1].partition_point(passed)
}

/// Knots that ascend from −11 to 11.
#[derive(Clone, Debug)]
pub struct Curve(pub(super) Vec<Knot>);

impl Curve {
    pub fn new(knots: Vec<Knot>) -> Result<Self> {
        require!(knots.len() > 1 && knots.is_sorted_by(|a, b| a.x < b.x), "knots must ascend");
        Ok(Self(knots))
    }

    /// The first prediction, with knots at multiples of a power of two of at most `spacing`.
    pub(super) fn identity(spacing: f64) -> Self {
        let spacing = spacing.log2().floor().exp2();
        let half = (FARTHEST / spacing) as i32;
        let knot = |x| Knot { x, score: x, slope: 1.0 };
        Self((-half..=half).map(|step| knot(f64::from(step) * spacing)).collect())
    }

    pub fn knots(&self) -> &[Knot] {
        &self.0
    }

    #[inline]
    pub(super) fn at(&self, x: f64) -> Knot {
        let x = x.clamp(-FARTHEST, FARTHEST);
        let index = interval(&self.0, |knot| knot.x <= x);
        self.0[index].toward(self.0[index + 1], x)
    }

    pub fn levels(&self, points: &[f64]) -> Vec<Level> {
        let knots: Vec<_> = points.iter().map(|&x| self.at(x)).collect();
        let column = Column::<f64>::at(knots.iter().map(|knot| knot.score));
        let level =
            |(index, knot): (usize, &Knot)| Level { ratio: knot.ratio(), ..column.get(index) };
        knots.iter().enumerate().map(level).collect()
    }

    pub fn invert(&self, score: f64) -> f64 {
        let index = interval(&self.0, |knot| knot.score <= score);
        self.0[index].reach(self.0[index + 1], score)
    }

    /// The equal mixture of some predictions, on all of their knots.
    pub(super) fn mean(curves: &[Self]) -> Self {
        let mut places: Vec<_> =
            curves.iter().flat_map(|curve| &curve.0).map(|knot| knot.x).collect();
        places.sort_by(f64::total_cmp);
        places.dedup();
        let mut mean = Column::<f64>::at(places.iter().copied());
        for sums in [&mut mean.lower, &mut mean.upper, &mut mean.ratio] {
            sums.fill(0.0);
        }
        let share = 1.0 / curves.len() as f64;
        for (index, level) in
            curves.iter().flat_map(|each| each.levels(&places).into_iter().enumerate())
        {
            mean.lower[index] += share * level.lower;
            mean.upper[index] += share * level.upper;
            mean.ratio[index] += share * level.ratio;
        }
        mean.rescore();
        Self(places.iter().enumerate().map(|(index, &x)| Knot::new(x, mean.get(index))).collect())
    }

    /// Halves the intervals that `coarse` picks, until it picks none.
    pub(super) fn refined(&self, coarse: impl Fn([f64; 2], [f64; 2]) -> bool) -> Self {
        let (mut knots, mut ahead) = (vec![self.0[0]], Vec::new());
        for pair in self.0.windows(2) {
            ahead.push(pair[1]);
            while let Some(&next) = ahead.last() {
                let last = knots[knots.len() - 1];
                if coarse([last.x, next.x], [last.score, next.score]) {
                    ahead.push(pair[0].toward(pair[1], (last.x + next.x) / 2.0));
                } else {
                    knots.extend(ahead.pop());
                }
            }
        }
        Self(knots)
    }

    /// Drops up to every other knot: those whose neighbours are within `gap` in score, and give
    /// their slope to within a relative `tolerance`.
    pub(super) fn thinned(&self, gap: f64, tolerance: f64) -> Self {
        let (mut knots, mut index) = (vec![self.0[0]], 1);
        while index < self.0.len() {
            let (last, knot) = (knots[knots.len() - 1], self.0[index]);
            let spare = self.0.get(index + 1).is_some_and(|&next| {
                let guess = last.toward(next, knot.x);
                next.score - last.score < gap
                    && (guess.slope / knot.slope - 1.0).abs() < tolerance
                    && (guess.score - knot.score).abs() < tolerance / 100.0
            });
            index += usize::from(spare);
            knots.push(self.0[index]);
            index += 1;
        }
        Self(knots)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn the_spline_rises_at_its_slope_and_inverts(
            logs in [-6.0..3.0f64, -6.0..3.0f64, -6.0..1.0f64],
            x in 0.01..0.99f64,
        ) {
            let first = Knot { x: 0.0, score: 1.0, slope: logs[0].exp() };
            let next = Knot { x: 1.0, score: 1.0 + logs[2].exp(), slope: logs[1].exp() };
            let [before, here, after] = [x - 1e-5, x, x + 1e-5].map(|x| first.toward(next, x));
            prop_assert!(((after.score - before.score) / 2e-5 / here.slope - 1.0).abs() < 1e-3);
            prop_assert!(here.slope > 0.0 && (first.reach(next, here.score) - x).abs() < 1e-6);
        }
    }
}
