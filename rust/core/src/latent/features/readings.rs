//! What is read from one state of the chain: its features, its futures, and held-out rows.

use std::f64::consts::TAU;

use super::{Features, State};
use crate::Result;
use crate::engine::{Path, Stream};
use crate::latent::partition::largest;
use crate::latent::triangle::{add_scaled, dot};
use crate::latent::{Ask, Query};
use crate::numerics::random;

pub fn read(
    model: &Features,
    state: &State,
    query: Query,
    path: &mut Path,
    out: &mut [f64],
) -> Result<()> {
    let (rows, width, design) = (model.data.rows(), model.data.columns(), &state.design);
    let limit = |rng: &mut Stream| Limit::draw(state, (rows, width), rng);
    out.fill(0.0);
    match query.ask {
        Ask::Fit => out[0] = model.fit(state),
        Ask::Hyperparameters => {
            out.copy_from_slice(&[state.concentration, state.noise.sqrt(), state.spread.sqrt()]);
        }
        Ask::Clusters => out[0] = design.counts().filter(|&n| n >= query.values[0]).count() as f64,
        Ask::Labels => {
            for (name, feature) in matched(state, query.values, rows) {
                let column = out[name * rows..].iter_mut().zip(&design.columns[feature]);
                column.for_each(|(out, &has)| *out = f64::from(has));
            }
        }
        Ask::Parameters => {
            let limit = limit(&mut path.rng);
            for (name, feature) in matched(state, query.values, rows) {
                out[name * width..][..width].copy_from_slice(limit.feature(feature));
            }
        }
        Ask::Signal => {
            let limit = limit(&mut path.rng);
            for (feature, column) in design.columns.iter().enumerate() {
                for (out, _) in out.chunks_mut(width).zip(column).filter(|(_, has)| **has) {
                    add_scaled(out, 1.0, limit.feature(feature));
                }
            }
        }
        Ask::Moments => limit(&mut path.rng).moments(out),
        Ask::Future => {
            for out in out.chunks_mut(query.values[0] as usize * width) {
                limit(&mut path.rng).walk(path, out)?;
            }
        }
        Ask::LogDensity => {
            let guesser = Guesser::new(limit(&mut path.rng));
            for (out, x) in out.iter_mut().zip(query.values.chunks(width)) {
                path.watch.check()?;
                *out = guesser.log_density(x, &mut path.rng);
            }
        }
        Ask::Transform => {
            let known = query.values[0] as usize;
            let (reference, points) = query.values[1..].split_at(known * rows);
            let (guesser, pairs) =
                (Guesser::new(limit(&mut path.rng)), matched(state, reference, rows));
            for (out, x) in out.chunks_mut(known).zip(points.chunks(width)) {
                path.watch.check()?;
                let chances = guesser.chances(&guesser.limit.projected(x));
                pairs.iter().for_each(|&(name, feature)| out[name] = chances[feature]);
            }
        }
        ask => return ask.refuse(),
    }
    Ok(())
}

/// Pairs each column of the `reference` with the feature whose rows are most nearly its own, if
/// the two have more than a third of their rows in common.
fn matched(state: &State, reference: &[f64], rows: usize) -> Vec<(usize, usize)> {
    let closest = |(name, own): (usize, &[f64])| {
        let size: f64 = own.iter().sum();
        let jaccard = |(column, count): (&Vec<bool>, f64)| {
            let shared: f64 = column.iter().zip(own).map(|(&has, own)| f64::from(has) * own).sum();
            shared / (size + count - shared)
        };
        let design = &state.design;
        let scores: Vec<_> = design.columns.iter().zip(design.counts()).map(jaccard).collect();
        let best = largest(scores.iter().copied());
        (*scores.get(best)? > 1.0 / 3.0).then_some((name, best))
    };
    reference.chunks(rows.max(1)).enumerate().filter_map(closest).collect()
}

/// A draw of the features' values, and the buffet that the next row meets.
struct Limit<'a> {
    state: &'a State,
    values: Vec<f64>,
    counts: Vec<f64>,
    /// The number of the next row, counted from one.
    next: f64,
    width: usize,
}

impl<'a> Limit<'a> {
    fn draw(state: &'a State, (rows, width): (usize, usize), rng: &mut Stream) -> Self {
        let counts = state.design.counts().collect();
        Self { state, values: state.values(rng), counts, next: rows as f64 + 1.0, width }
    }

    fn feature(&self, feature: usize) -> &[f64] {
        &self.values[feature * self.width..][..self.width]
    }

    fn projected(&self, x: &[f64]) -> Vec<f64> {
        self.values.chunks(self.width).map(|values| dot(values, x)).collect()
    }

    /// The next row's means, and then its mean squares, so that both can be averaged.
    fn moments(&self, out: &mut [f64]) {
        let State { concentration, noise, spread, .. } = self.state;
        let (means, squares) = out.split_at_mut(self.width);
        for (column, (mean, square)) in means.iter_mut().zip(squares).enumerate() {
            for (feature, count) in self.counts.iter().enumerate() {
                let (chance, value) = (count / self.next, self.feature(feature)[column]);
                *mean += chance * value;
                *square += chance * (1.0 - chance) * value * value;
            }
            *square += *mean * *mean + noise + concentration / self.next * spread;
        }
    }

    fn walk(mut self, path: &mut Path, out: &mut [f64]) -> Result<()> {
        let (State { concentration, noise, spread, .. }, rng) = (self.state, &mut path.rng);
        for x in out.chunks_mut(self.width) {
            path.watch.check()?;
            x.fill_with(|| noise.sqrt() * random::normal(rng));
            let (old, new) = (self.counts.len(), random::poisson(concentration / self.next, rng));
            self.counts.resize(old + new as usize, 0.0);
            let size = self.counts.len() * self.width;
            self.values.resize_with(size, || spread.sqrt() * random::normal(rng));
            for (count, values) in self.counts.iter_mut().zip(self.values.chunks(self.width)) {
                if *count == 0.0 || random::uniform(rng) * self.next < *count {
                    *count += 1.0;
                    add_scaled(x, 1.0, values);
                }
            }
            self.next += 1.0;
        }
        Ok(())
    }
}

/// Guesses a new row's features by annealed mean-field steps.
struct Guesser<'a> {
    limit: Limit<'a>,
    /// The inner products of the features.
    products: Vec<Vec<f64>>,
    log_odds: Vec<f64>,
    /// For each number of new features: the variance then, and the log of its weight.
    novel: Vec<(f64, f64)>,
}

impl<'a> Guesser<'a> {
    fn new(limit: Limit<'a>) -> Self {
        let State { concentration, noise, spread, .. } = limit.state;
        let products = limit.values.chunks(limit.width).map(|own| limit.projected(own)).collect();
        let log_odds =
            limit.counts.iter().map(|count| (count / (limit.next - count)).ln()).collect();
        let rate = concentration / limit.next;
        let mut log_chance = -rate;
        let with_new = |new: u32| {
            let variance = noise + f64::from(new) * spread;
            let log_weight = log_chance - 0.5 * limit.width as f64 * (TAU * variance).ln();
            log_chance += (rate / f64::from(new + 1)).ln();
            (variance, log_weight)
        };
        let novel = (0..(4.0 + rate + 6.0 * rate.sqrt()) as u32).map(with_new).collect();
        Self { limit, products, log_odds, novel }
    }

    /// The chance of each feature, for a row with these inner products with them.
    fn chances(&self, projected: &[f64]) -> Vec<f64> {
        const STEPS: i32 = 12;
        let Limit { state, counts, next, width, .. } = &self.limit;
        let mut chances: Vec<_> = counts.iter().map(|count| count / next).collect();
        let hottest = (*width as f64 * state.spread / state.noise / 4.0).max(1.0);
        for step in (-3..STEPS).rev() {
            let variance = state.noise * hottest.powf(f64::from(step.max(0)) / f64::from(STEPS));
            for (feature, products) in self.products.iter().enumerate() {
                chances[feature] = 0.5;
                let gain = (projected[feature] - dot(products, &chances)) / variance;
                chances[feature] = (1.0 + (-gain - self.log_odds[feature]).exp()).recip();
            }
        }
        chances
    }

    /// The log of an unbiased estimate of the density, by importance sampling.
    ///
    /// Some tries come from the prior, for rows that several sets of features explain.
    fn log_density(&self, x: &[f64], rng: &mut Stream) -> f64 {
        const GUESSED: u32 = 8;
        const BLIND: u32 = 4;
        let Limit { counts, next, .. } = &self.limit;
        let (projected, length) = (self.limit.projected(x), dot(x, x));
        let (guess, doubt) = (self.chances(&projected), 0.5 / (1.0 + counts.len() as f64));
        let (mut terms, mut listed) = (Vec::new(), Vec::new());
        for attempt in 0..GUESSED + BLIND {
            let (mut ratio, mut squares) = (1.0, length);
            listed.clear();
            for (feature, products) in self.products.iter().enumerate() {
                let prior = counts[feature] / next;
                let chance = guess[feature] + doubt * (prior - guess[feature]);
                if random::uniform(rng) < if attempt < GUESSED { chance } else { prior } {
                    let overlap: f64 = listed.iter().map(|&other: &usize| products[other]).sum();
                    squares += products[feature] + 2.0 * (overlap - projected[feature]);
                    ratio *= chance / prior;
                    listed.push(feature);
                } else {
                    ratio *= (1.0 - chance) / (1.0 - prior);
                }
            }
            let log_ratio = -(f64::from(GUESSED) * ratio.min(1e300) + f64::from(BLIND)).ln();
            terms.extend(
                self.novel.iter().map(|(v, weight)| log_ratio + weight - 0.5 * squares / v),
            );
        }
        let top = terms.iter().copied().fold(f64::MIN, f64::max);
        top + terms.iter().map(|term| (term - top).exp()).sum::<f64>().ln()
    }
}
