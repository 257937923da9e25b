//! The prediction at a set of points, and the update that every copula rule is made of.

use fearless_simd::{Level as Instructions, Simd, dispatch};

use super::wide::{PADDING, Real, Wide};
use super::{Copula, FARTHEST, FARTHEST_OBSERVED};
use crate::population::Table;

/// Tails and ratios stay above this, and ratios below its inverse.
pub const TINY: f64 = 1e-33;

/// One response's prediction at one point, given the covariates and the responses before it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Level {
    /// The cdf, or the probability of class 0.
    pub lower: f64,
    /// Its complement, kept apart so that both tails have all their digits.
    pub upper: f64,
    pub score: f64,
    pub ratio: f64,
}

/// The [`Level`]s of one response.
#[derive(Clone)]
pub struct Column<T> {
    pub lower: Vec<T>,
    pub upper: Vec<T>,
    pub score: Vec<T>,
    pub ratio: Vec<T>,
}

impl<T: Real> Column<T> {
    /// A prediction with these scores, and ratios of one.
    pub fn at(scores: impl Iterator<Item = f64>) -> Self {
        let score = padded(scores.map(|score| score.clamp(-FARTHEST, FARTHEST)));
        let ones = vec![T::of(1.0); score.len()];
        let mut column = Self { lower: ones.clone(), upper: ones.clone(), score, ratio: ones };
        dispatch!(Instructions::new(), simd => column.find_tails(simd));
        column
    }

    pub fn get(&self, index: usize) -> Level {
        Level {
            lower: self.lower[index].into(),
            upper: self.upper[index].into(),
            score: self.score[index].into(),
            ratio: self.ratio[index].into(),
        }
    }

    /// Brings the scores in line with the tails.
    pub fn rescore(&mut self) {
        dispatch!(Instructions::new(), simd => self.find_scores(simd, 0));
    }

    #[inline(always)]
    fn find_tails<S: Simd>(&mut self, simd: S) {
        for at in (0..self.score.len()).step_by(Wide::<T, S>::WIDTH) {
            let (lower, upper, _) = Wide::load(simd, &self.score, at).normal();
            lower.store(&mut self.lower, at);
            upper.store(&mut self.upper, at);
        }
    }

    // Two short loops overlap their iterations better than one long one.
    #[inline(always)]
    fn find_scores<S: Simd>(&mut self, simd: S, first: usize) {
        let blocks = (first..self.score.len()).step_by(Wide::<T, S>::WIDTH);
        for at in blocks.clone() {
            let lower = Wide::load(simd, &self.lower, at);
            Wide::radius(lower, Wide::load(simd, &self.upper, at)).store(&mut self.score, at);
        }
        for at in blocks {
            Wide::load(simd, &self.score, at).score().store(&mut self.score, at);
        }
    }

    /// Scales the tails by `keep` and adds to them, and multiplies the ratios by `factor`.
    #[inline(always)]
    pub fn blend<S: Simd>(&mut self, simd: S, at: usize, change: [Wide<T, S>; 4]) {
        let [keep, below, above, factor] = change;
        let tiny = keep.like(TINY);
        Wide::load(simd, &self.lower, at).mul_add(keep, below).max(tiny).store(&mut self.lower, at);
        Wide::load(simd, &self.upper, at).mul_add(keep, above).max(tiny).store(&mut self.upper, at);
        let ratio = Wide::load(simd, &self.ratio, at) * factor;
        ratio.within(TINY, 1.0 / TINY).store(&mut self.ratio, at);
    }

    /// Moves a `share` of the way to the prediction that an event with this class `score` implies.
    #[inline(always)]
    pub fn classify<S: Simd>(&mut self, simd: S, at: usize, share: Wide<T, S>, score: f64) {
        let (own, other) = match score > 0.0 {
            true => (&mut self.upper, &mut self.lower),
            false => (&mut self.lower, &mut self.upper),
        };
        let (one, tiny) = (share.like(1.0), share.like(TINY));
        let chance = Wide::load(simd, own, at);
        let implied = (chance * score.abs().recip()).min(one);
        let keep = one - share;
        chance.mul_add(keep, share * implied).max(tiny).store(own, at);
        let rest = Wide::load(simd, other, at).mul_add(keep, share * (one - implied));
        rest.max(tiny).store(other, at);
    }
}

pub fn padded<T: Real>(values: impl Iterator<Item = f64>) -> Vec<T> {
    let mut padded: Vec<_> = values.map(T::of).collect();
    let last = padded.last().copied().unwrap_or_default();
    padded.resize(padded.len().next_multiple_of(PADDING), last);
    padded
}

/// The covariates of some points, in the form that gives an event's nearness to each.
#[derive(Clone)]
pub struct Places<T> {
    /// Each covariate over its kernel's spread.
    scaled: Vec<Vec<T>>,
    /// The part of the log copula density that does not depend on the event.
    own: Vec<T>,
}

impl<T: Real> Places<T> {
    pub fn new(copula: &Copula, rows: Table) -> Self {
        let mut own = vec![0.0; if copula.covariates.is_empty() { 0 } else { rows.rows() }];
        let mut scaled = Vec::new();
        for (index, kernel) in copula.covariates.iter().enumerate() {
            let (values, log_spread) = (|| rows.column(index).map(observed), kernel.spread.ln());
            own.iter_mut().zip(values()).for_each(|(own, x)| *own += x * x / 2.0 - log_spread);
            scaled.push(padded(values().map(|x| x / kernel.spread)));
        }
        Self { scaled, own: padded(own.into_iter()) }
    }

    /// The covariates' copula density between each point and the one at these `covariates`.
    pub fn nearness(&self, copula: &Copula, covariates: &[f64]) -> Vec<T> {
        let mut out = self.own.clone();
        let centres = centres(copula, covariates);
        dispatch!(Instructions::new(), simd => self.fill_nearness(simd, &centres, &mut out));
        out
    }

    #[inline(always)]
    fn fill_nearness<S: Simd>(&self, simd: S, centres: &[f64], out: &mut [T]) {
        for at in (0..out.len()).step_by(Wide::<T, S>::WIDTH) {
            self.log_nearness(simd, at, centres).exp().store(out, at);
        }
    }

    #[inline(always)]
    fn log_nearness<S: Simd>(&self, simd: S, at: usize, centres: &[f64]) -> Wide<T, S> {
        let mut squares = Wide::splat(simd, 0.0);
        for (scaled, &centre) in self.scaled.iter().zip(centres) {
            let gap = Wide::load(simd, scaled, at) - centre;
            squares = gap.mul_add(gap, squares);
        }
        squares.mul_add(squares.like(-0.5), Wide::load(simd, &self.own, at))
    }
}

pub fn observed(score: f64) -> f64 {
    score.clamp(-FARTHEST_OBSERVED, FARTHEST_OBSERVED)
}

/// Where each kernel of an event lies, in units of its spread.
fn centres(copula: &Copula, event: &[f64]) -> Vec<f64> {
    let kernels = copula.covariates.iter().chain(&copula.responses);
    kernels
        .zip(event)
        .map(|(kernel, &x)| kernel.correlation * observed(x) / kernel.spread)
        .collect()
}

#[derive(Clone)]
pub struct Points<T> {
    pub places: Places<T>,
    pub columns: Vec<Column<T>>,
    instructions: Instructions,
}

impl<T: Real> Points<T> {
    /// The first prediction at `rows`, which may have more columns than the copula.
    pub fn new(copula: &Copula, rows: Table) -> Self {
        let column = |index| Column::at(rows.column(index).map(|x| x * f64::from(!copula.classes)));
        let columns = (copula.covariates.len()..copula.width()).map(column).collect();
        Self { places: Places::new(copula, rows), columns, instructions: Instructions::new() }
    }

    pub fn on_line(column: Column<T>) -> Self {
        let places = Places { scaled: Vec::new(), own: Vec::new() };
        Self { places, columns: vec![column], instructions: Instructions::new() }
    }

    /// Updates the points from index `first` on, and perhaps a few before it.
    pub fn observe(&mut self, copula: &Copula, weight: f64, event: &[f64], first: usize) {
        let (first, centres) = (first - first % (2 * T::LANES), centres(copula, event));
        if copula.classes {
            let score = event[copula.covariates.len()];
            dispatch!(self.instructions, simd => {
                self.update_classes(simd, copula, weight, &centres, score, first)
            });
        } else {
            dispatch!(self.instructions, simd => self.update(simd, copula, weight, &centres, first));
        }
    }

    #[inline(always)]
    fn update<S: Simd>(
        &mut self,
        simd: S,
        copula: &Copula,
        weight: f64,
        centres: &[f64],
        first: usize,
    ) {
        let (covariates, responses) = centres.split_at(copula.covariates.len());
        let last = responses.len() - 1;
        for at in (first..self.columns[0].score.len()).step_by(Wide::<T, S>::WIDTH) {
            let (mut keep, mut share) = self.shares(simd, at, weight, covariates);
            for (index, column) in self.columns.iter_mut().enumerate() {
                let sharpness = copula.responses[index].spread.recip();
                let score = Wide::load(simd, &column.score, at);
                let gap = score.mul_add(score.like(sharpness), score.like(-responses[index]));
                let (below, above, _) = gap.normal();
                let gained = ((score - gap) * (score + gap) * 0.5).exp() * (share * sharpness);
                let factor = keep + gained;
                column.blend(simd, at, [keep, share * below, share * above, factor]);
                if index < last {
                    // The next response is weighted by how well this one matched the event.
                    let inverse = keep.like(1.0) / factor;
                    (keep, share) = (keep * inverse, gained * inverse);
                }
            }
        }
        for column in &mut self.columns {
            column.find_scores(simd, first);
        }
    }

    #[inline(always)]
    fn update_classes<S: Simd>(
        &mut self,
        simd: S,
        copula: &Copula,
        weight: f64,
        centres: &[f64],
        score: f64,
        first: usize,
    ) {
        for at in (first..self.columns[0].score.len()).step_by(Wide::<T, S>::WIDTH) {
            let (_, share) = self.shares(simd, at, weight, &centres[..copula.covariates.len()]);
            self.columns[0].classify(simd, at, share * copula.responses[0].correlation, score);
        }
    }

    /// What each point keeps of its prediction, and what it takes from the event.
    #[inline(always)]
    fn shares<S: Simd>(
        &self,
        simd: S,
        at: usize,
        weight: f64,
        centres: &[f64],
    ) -> (Wide<T, S>, Wide<T, S>) {
        let keep = Wide::splat(simd, (1.0 - weight).max(TINY));
        if centres.is_empty() {
            return (keep, keep.like(weight));
        }
        let gained = self.places.log_nearness(simd, at, centres).exp() * weight;
        let inverse = keep.like(1.0) / (keep + gained);
        (keep * inverse, gained * inverse)
    }
}
