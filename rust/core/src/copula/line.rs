//! The rule in one dimension, kept on a grid: linear in time, and bounded in memory.
//!
//! An update is smooth on the scale of its kernel's spread in score, so knots are added wherever
//! the prediction has pulled their scores further apart than that.

use super::curve::{Curve, Knot, interval};
use super::futures::{Stride, absorb};
use super::history::Orders;
use super::points::{Column, Points};
use super::{Copula, FARTHEST, Kernel};
use crate::Result;
use crate::engine::{Engine, Purpose, Watch};

/// The gap in score, as a share of the spread, that sets off refining and that it leaves.
const WIDEST: f64 = 0.55;
const REFINED: f64 = 0.35;
/// Beyond this many knots, they are dropped whatever it costs in accuracy.
const MOST_KNOTS: usize = 8192;

#[derive(Clone)]
pub struct Line {
    copula: Copula,
    places: Vec<f64>,
    points: Points<f64>,
    /// The number of knots at which to try to drop some.
    crowded: usize,
    /// The steps since the gaps were last looked at.
    unchecked: u32,
}

impl Line {
    pub fn start(kernel: Kernel) -> Curve {
        Curve::identity(WIDEST * kernel.spread)
    }

    /// Updates a `curve` that has `seen` observations by more `values`, and averages over orders.
    ///
    /// Also returns the mean of their summed log ratios.
    pub fn learn(
        engine: &mut Engine,
        (kernel, curve, seen): (Kernel, &Curve, u64),
        values: &[f64],
        orders: Orders,
    ) -> Result<(Curve, f64)> {
        let stride = if orders.shuffled { Stride::FIT } else { Stride::LITERAL };
        // The last kernel may have been a wider one.
        let curve = &curve.refined(|x, z| coarse(x, z, WIDEST * kernel.spread));
        let (seed, cost) = (engine.seed, 1000.0 * values.len() as f64);
        let fits = engine.map(Purpose::Jump, cost, orders.count, |path| {
            let mut values = values.to_vec();
            orders.arrange(seed, path.slot, &mut values, path.watch)?;
            let mut line = Self::new(kernel, curve);
            let total = line.follow(seen, &mut values, stride, path.watch)?;
            Ok((line.curve(), total))
        })?;
        let (mut curves, totals): (Vec<_>, Vec<_>) = fits.into_iter().unzip();
        let mean = if orders.count > 1 { Curve::mean(&curves) } else { curves.remove(0) };
        let thin = values.len() > 1 || mean.0.len() > MOST_KNOTS;
        let mean = if thin { thinned(mean, kernel) } else { mean };
        Ok((mean, totals.iter().sum::<f64>() / orders.count as f64))
    }

    pub(super) fn new(kernel: Kernel, curve: &Curve) -> Self {
        let mut column = Column::at(curve.0.iter().map(|knot| knot.score));
        column.ratio.iter_mut().zip(&curve.0).for_each(|(ratio, knot)| *ratio = knot.ratio());
        Self {
            copula: Copula::on_line(kernel),
            places: curve.0.iter().map(|knot| knot.x).collect(),
            points: Points::on_line(column),
            crowded: 2 * curve.0.len() + 512,
            unchecked: 0,
        }
    }

    /// Replaces `values` by their scores, and returns the sum of their log ratios.
    fn follow(
        &mut self,
        seen: u64,
        values: &mut [f64],
        stride: Stride,
        watch: &Watch,
    ) -> Result<f64> {
        let (mut total, mut done) = (0.0, 0);
        for (count, weight) in stride.blocks(seen, values.len() as u64) {
            watch.check()?;
            let (block, curve) =
                (&mut values[done..done + count], (count > 1).then(|| self.curve()));
            for value in block.iter_mut() {
                let knot = curve.as_ref().map_or_else(|| self.at(*value), |curve| curve.at(*value));
                (*value, total) = (knot.score, total + knot.log_ratio());
            }
            self.absorb(block, weight);
            done += count;
        }
        Ok(total)
    }

    /// Stores the values that have these `scores` now.
    pub(super) fn invert(&self, scores: &[f64], out: &mut [f64]) {
        if let [score] = *scores {
            let index = interval(self.scores(), |&known| known <= score);
            out[0] = self.knot(index).reach(self.knot(index + 1), score);
        } else {
            let curve = self.curve();
            out.iter_mut().zip(scores).for_each(|(x, &score)| *x = curve.invert(score));
        }
    }

    pub(super) fn absorb(&mut self, scores: &[f64], weight: f64) {
        absorb(&mut self.points, &self.copula, scores, weight);
        self.unchecked += 1;
        if weight < 0.05 && scores.len() == 1 && self.unchecked % 4 != 1 {
            return;
        }
        let kernel = self.copula.responses[0];
        let mut pairs = self.places.windows(2).zip(self.scores().windows(2));
        if pairs.any(|(x, z)| coarse([x[0], x[1]], [z[0], z[1]], WIDEST * kernel.spread)) {
            let curve = self.curve().refined(|x, z| coarse(x, z, REFINED * kernel.spread));
            *self = match curve.0.len() > self.crowded {
                true => Self::new(kernel, &thinned(curve, kernel)),
                false => Self { crowded: self.crowded, ..Self::new(kernel, &curve) },
            };
        }
    }

    fn scores(&self) -> &[f64] {
        &self.points.columns[0].score[..self.places.len()]
    }

    fn knot(&self, index: usize) -> Knot {
        Knot::new(self.places[index], self.points.columns[0].get(index))
    }

    fn at(&self, x: f64) -> Knot {
        let x = x.clamp(-FARTHEST, FARTHEST);
        let index = interval(&self.places, |&place| place <= x);
        self.knot(index).toward(self.knot(index + 1), x)
    }

    fn curve(&self) -> Curve {
        Curve((0..self.places.len()).map(|index| self.knot(index)).collect())
    }
}

/// Whether an interval is too wide in score, can be halved, and is where a kernel can reach.
#[inline]
fn coarse(places: [f64; 2], scores: [f64; 2], gap: f64) -> bool {
    scores[1] - scores[0] > gap
        && scores[1] > -9.0
        && scores[0] < 9.0
        && places[1] - places[0] > 1e-11
}

fn thinned(curve: Curve, kernel: Kernel) -> Curve {
    let (mut curve, mut tolerance) = (curve, 1e-4);
    loop {
        curve = curve.thinned(REFINED * kernel.spread, tolerance);
        if curve.0.len() <= MOST_KNOTS || tolerance > 1e6 {
            return curve;
        }
        tolerance *= 4.0;
    }
}
