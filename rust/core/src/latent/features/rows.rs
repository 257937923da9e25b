//! The Gibbs scan: each row leaves the regression, draws its features, and joins it again.

use rand::seq::SliceRandom;

use super::{Design, State};
use crate::Result;
use crate::engine::{Path, Stream};
use crate::error::require;
use crate::latent::triangle::add_scaled;
use crate::numerics::random;
use crate::population::Table;

const MOST_FEATURES: usize = 300;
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
        listed.iter().for_each(|&feature| self.toggle(feature, 1.0));
        listed.iter().map(|&feature| self.pull[feature]).sum()
    }

    fn toggle(&mut self, feature: usize, sign: f64) {
        let (count, width) = (self.pull.len(), self.residual.len());
        add_scaled(&mut self.pull, sign, &self.inverse[feature * count..]);
        add_scaled(&mut self.residual, -sign, &self.means[feature * width..]);
    }

    /// Adds the row at hand if `gain` is 1/(1 + zMz'), and removes it if that is −1/(1 − zMz').
    fn shift(&mut self, gain: f64) {
        let (count, width) = (self.pull.len(), self.residual.len());
        for (feature, &pull) in self.pull.iter().enumerate() {
            add_scaled(&mut self.means[feature * width..], gain * pull, &self.residual);
            add_scaled(&mut self.inverse[feature * count..], -gain * pull, &self.pull);
        }
    }
}

/// The squared length of `residual` less `sign` times the start of `values`.
fn misfit(residual: &[f64], sign: f64, values: &[f64]) -> f64 {
    let ((blocks, rest), mut sums) = (residual.as_chunks::<4>(), [0.0; 4]);
    for (own, other) in blocks.iter().zip(values.as_chunks::<4>().0) {
        sums = std::array::from_fn(|lane| sums[lane] + (own[lane] - sign * other[lane]).powi(2));
    }
    let tail = rest.iter().zip(&values[4 * blocks.len()..]);
    tail.fold(sums.iter().sum(), |total, (own, other)| total + (own - sign * other).powi(2))
}

pub fn scan(data: Table, state: &mut State, path: &mut Path) -> Result<()> {
    let (rows, width, ridge) = (data.rows(), data.columns(), state.ridge());
    let State { ref mut design, concentration, noise, spread } = *state;
    let log_likelihood = |leverage: f64, alone: usize, squares: f64| {
        let variance = noise * (1.0 + leverage.max(0.0)) + alone as f64 * spread;
        -0.5 * (width as f64 * variance.ln() + squares / variance)
    };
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
        let mut squares = misfit(&fit.residual, 0.0, x);
        let mut current = log_likelihood(leverage, alone, squares);
        // The order in which features are stored depends on their history, so it must not be used.
        order.clear();
        order.extend(0..design.len());
        order.shuffle(&mut path.rng);
        for &feature in &order {
            let place = listed.iter().position(|&other| other == feature);
            let sign = if place.is_some() { -1.0 } else { 1.0 };
            let own = fit.inverse[feature * (design.len() + 1)];
            let flipped = leverage + 2.0 * sign * fit.pull[feature] + own;
            let left = misfit(&fit.residual, sign, &fit.means[feature * width..]);
            let proposed = log_likelihood(flipped, alone, left);
            let (with, without) = (design.count(feature), rows as f64 - design.count(feature));
            let against = (current - proposed).exp()
                * if sign > 0.0 { without / with } else { with / without };
            if random::uniform(&mut path.rng) * (1.0 + against) < 1.0 {
                fit.toggle(feature, sign);
                (leverage, squares, current) = (flipped, left, proposed);
                match place {
                    Some(place) => drop(listed.swap_remove(place)),
                    None => listed.push(feature),
                }
            }
        }

        let likelihood = |alone| log_likelihood(leverage, alone, squares);
        let rate = concentration / rows as f64;
        alone = own_features(alone, rate, likelihood, &mut weights, &mut path.rng);
        listed.extend(design.len()..design.len() + alone);
        for _ in 0..alone {
            design.push_empty(rows);
            fit.push_empty(ridge);
        }
        if alone > 0 {
            leverage = fit.focus(x, &listed);
        }
        require!(
            design.len() <= MOST_FEATURES,
            "the model reached its limit of {MOST_FEATURES} features; these data are far from sums \
             of a few features, or the concentration is too large"
        );
        design.set((index, x), &listed, true);
        if leverage < STEEPEST {
            fit.shift((1.0 + leverage).recip());
        } else {
            fit.solve(design, ridge);
        }
    }
    Ok(())
}

/// Draws how many features a row has to itself, among small numbers. Births and deaths of columns
/// reach the larger ones, which stay as they are here.
fn own_features(
    before: usize,
    rate: f64,
    log_likelihood: impl Fn(usize) -> f64,
    weights: &mut Vec<f64>,
    rng: &mut Stream,
) -> usize {
    let most = if rate > 0.0 { 2 + (4.0 * rate) as usize } else { 0 };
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
