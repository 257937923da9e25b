//! The Gibbs scan: each row leaves the regression, draws its features, and joins it again.

use rand::seq::SliceRandom;

use super::{Design, Features, State};
use crate::Result;
use crate::engine::{Path, Stream};
use crate::latent::triangle::{add_outer, add_rows, dot};
use crate::numerics::{random, vector};

/// A rank-one update that scales anything by more than this would lose digits.
const STEEPEST: f64 = 1e4;

/// With M = (Z'Z + ridge)⁻¹ and H = MZ'X, a row with features z is N(zH, noise·(1 + zMz')).
#[derive(Default)]
struct Regression {
    inverse: Vec<f64>,
    means: Vec<f64>,
    /// For the row at hand: Mz', and x − zH.
    pull: Vec<f64>,
    residual: Vec<f64>,
}

impl Regression {
    fn solve(&mut self, design: &Design, ridge: f64) {
        (self.inverse, self.means) = (design.inverse(ridge), design.values(ridge, || 0.0));
        self.pull.resize(design.len(), 0.0);
    }

    /// Adds a feature that no row has, and which is therefore independent of the others.
    fn push_empty(&mut self, ridge: f64) {
        let count = self.pull.len();
        let rows = self.inverse.chunks(count.max(1)).flat_map(|row| row.iter().chain(&[0.0]));
        self.inverse = rows.copied().chain(vec![0.0; count]).chain([ridge.recip()]).collect();
        self.means.resize((count + 1) * self.residual.len(), 0.0);
        self.pull.push(0.0);
    }

    fn remove_empty(&mut self, feature: usize) {
        let (count, width) = (self.pull.len(), self.residual.len());
        self.inverse.drain(feature * count..(feature + 1) * count);
        let mut columns = (0..count).cycle();
        self.inverse.retain(|_| columns.next() != Some(feature));
        self.means.drain(feature * width..(feature + 1) * width);
        self.pull.pop();
    }

    /// Takes up the row `x` with the `listed` features, and returns zMz'.
    fn focus(&mut self, x: &[f64], listed: &[usize]) -> f64 {
        self.pull.fill(0.0);
        self.residual.clear();
        self.residual.extend(x);
        self.toggle(listed, 1.0);
        listed.iter().map(|&feature| self.pull[feature]).sum()
    }

    fn toggle(&mut self, features: &[usize], sign: f64) {
        let (count, width) = (self.pull.len(), self.residual.len());
        add_rows(&mut self.pull, (&self.inverse, count), features.iter().map(|&k| (k, sign)));
        add_rows(&mut self.residual, (&self.means, width), features.iter().map(|&k| (k, -sign)));
    }

    /// Adds the row at hand if `gain` is 1/(1 + zMz'), and removes it if that is −1/(1 − zMz').
    fn shift(&mut self, gain: f64) {
        add_outer((&mut self.means, self.residual.len()), gain, &self.pull, &self.residual);
        add_outer((&mut self.inverse, self.pull.len()), -gain, &self.pull, &self.pull);
    }

    /// By how much the residual's squared length would change if the feature were toggled.
    fn change(&self, feature: usize, sign: f64) -> f64 {
        let values = &self.means[feature * self.residual.len()..][..self.residual.len()];
        let [along, length] = vector::dots([&self.residual, values], values);
        length - 2.0 * sign * along
    }
}

pub fn scan(model: &Features, state: &mut State, path: &mut Path) -> Result<()> {
    let data = model.data;
    let (rows, width, ridge) = (data.rows(), data.columns(), state.ridge());
    let State { ref mut design, concentration, noise, spread } = *state;
    let variance_at =
        |leverage: f64, alone: usize| noise * (1.0 + leverage.max(0.0)) + alone as f64 * spread;
    let mut fit = Regression::default();
    fit.solve(design, ridge);
    let (mut listed, mut order, mut weights) = (Vec::new(), Vec::new(), Vec::new());
    for index in 0..rows {
        path.watch.check()?;
        let x = data.row(index);
        listed.clear();
        listed.extend((0..design.len()).filter(|&feature| design.columns[feature][index]));
        design.set((index, x), &listed, false);
        let room = 1.0 - fit.focus(x, &listed);
        if room * STEEPEST > 1.0 {
            fit.shift(-room.recip());
        } else {
            fit.solve(design, ridge);
        }
        let mut alone = 0;
        for place in (0..listed.len()).rev() {
            if design.count(listed[place]) == 0.0 {
                let feature = listed.remove(place);
                listed[place..].iter_mut().for_each(|later| *later -= 1);
                design.remove(feature);
                fit.remove_empty(feature);
                alone += 1;
            }
        }

        let mut leverage = fit.focus(x, &listed);
        let mut squares = dot(&fit.residual, &fit.residual);
        // The order in which features are stored depends on their history, so it must not be used.
        order.clear();
        order.extend((0..design.len()).map(|feature| (feature, 1.0)));
        listed.iter().for_each(|&feature| order[feature].1 = -1.0);
        order.shuffle(&mut path.rng);
        for &(feature, sign) in &order {
            let own = fit.inverse[feature * (design.len() + 1)];
            let flipped = leverage + 2.0 * sign * fit.pull[feature] + own;
            let left = squares + fit.change(feature, sign);
            let [before, after] = [leverage, flipped].map(|each| variance_at(each, alone));
            let (with, without) = (design.count(feature), rows as f64 - design.count(feature));
            let odds = if sign > 0.0 { without / with } else { with / without };
            let loss = 0.5 * (left / after - squares / before);
            if flips(odds, loss, (0.5 * width as f64, before / after), &mut path.rng) {
                fit.toggle(&[feature], sign);
                (leverage, squares) = (flipped, dot(&fit.residual, &fit.residual));
                match sign > 0.0 {
                    true => listed.push(feature),
                    false => listed.retain(|&other| other != feature),
                }
            }
        }

        let likelihood = |alone| {
            let variance = variance_at(leverage, alone);
            -0.5 * (width as f64 * variance.ln() + squares / variance)
        };
        let rate = concentration / rows as f64;
        let room = model.most.saturating_sub(design.len());
        alone = own_features((alone, room), rate, likelihood, &mut weights, &mut path.rng);
        listed.extend(design.len()..design.len() + alone);
        for _ in 0..alone {
            design.push_empty(rows);
            fit.push_empty(ridge);
        }
        if alone > 0 {
            leverage = fit.focus(x, &listed);
        }
        design.set((index, x), &listed, true);
        if leverage < STEEPEST {
            fit.shift((1.0 + leverage).recip());
        } else {
            fit.solve(design, ridge);
        }
    }
    Ok(())
}

/// Tosses a coin whose odds against are `odds` × exp(`loss`) / `ratio`^`power`.
#[inline]
fn flips(odds: f64, loss: f64, (power, ratio): (f64, f64), rng: &mut Stream) -> bool {
    let position = random::uniform(rng);
    // Most flips are hopeless, which bounds on the logarithm and the exponential show at once.
    let least = (1.0 + (loss - power * (ratio - 1.0)) / 16.0).max(0.0).powi(16);
    position * odds * least < 1.0
        && position * (1.0 + odds * (loss - power * ratio.ln()).exp()) < 1.0
}

/// Draws how many features a row has to itself, among small numbers. Births and deaths of columns
/// reach the larger ones, which stay as they are here.
fn own_features(
    (before, room): (usize, usize),
    rate: f64,
    log_likelihood: impl Fn(usize) -> f64,
    weights: &mut Vec<f64>,
    rng: &mut Stream,
) -> usize {
    let most = if rate > 0.0 { room.min(2 + (4.0 * rate) as usize) } else { 0 };
    if before > most {
        return before;
    }
    weights.clear();
    weights.extend((0..=most).map(log_likelihood));
    let (top, mut prior) = (weights.iter().copied().fold(f64::MIN, f64::max), 1.0);
    for (count, weight) in weights.iter_mut().enumerate() {
        *weight = prior * (*weight - top).exp();
        prior *= rate / (count + 1) as f64;
    }
    random::pick(weights, random::uniform(rng) * weights.iter().sum::<f64>())
}
