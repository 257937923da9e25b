//! A first state, by a search on a sample of the rows, which then grows.
//!
//! Left to itself at low noise, the sampler gives every combination of true features a feature of
//! its own, and never recovers. So here features are added only one at a time, and only if they pay.

use super::{Design, Features, State, rows};
use crate::Result;
use crate::engine::{Chain, Path, Stream};
use crate::latent::partition::shuffled;
use crate::latent::triangle::{add_scaled, dot};
use crate::numerics::random;
use crate::population::Table;

const SAMPLE: usize = 200;
/// Each search's hottest noise variance, as a share of a feature's squared length.
const HEATS: [f64; 3] = [0.08, 0.0, 0.03];
const MOST_TRIALS: usize = 80;
/// Past this many features, a second search would cost much and find no one best answer.
const MANY: usize = 16;
/// A gain in log probability below this may be chance.
const CLEAR_GAIN: f64 = 5.0;

pub fn start(model: &Features, path: &mut Path) -> Result<State> {
    let (values, order) = shuffled(model.data, &mut path.rng);
    let (rows, columns) = (model.data.rows(), model.data.columns());
    let first = |size: usize, concentration: Option<f64>| {
        Table::new(&values[..size * columns], columns)
            .map(|x| Features::new(x, concentration, model.most))
    };
    let mut size = rows.min(SAMPLE);
    // At concentration zero, a scan opens no feature.
    let closed = first(size, Some(0.0))?;
    let blank = State { design: Design::new(columns), concentration: 0.0, noise: 1.0, spread: 0.3 };
    let mut state = blank.clone();
    for heat in HEATS.into_iter().filter(|_| rows > 0) {
        let found = search(&closed, blank.clone(), heat, path)?;
        if closed.fit(&found) > closed.fit(&state) {
            state = found;
        }
        if state.design.len() > MANY {
            break;
        }
    }
    state.concentration = model.concentration.unwrap_or(1.0);
    while size < rows {
        size = rows.min(2 * size);
        state.design.columns.iter_mut().for_each(|column| column.resize(size, false));
        let part = first(size, Some(0.0))?;
        let concentration = std::mem::take(&mut state.concentration);
        settle(&part, &mut state, HEATS[2], path)?;
        state.concentration = concentration;
        if size < rows {
            let part = first(size, model.concentration)?;
            (0..10).try_for_each(|_| part.sweep(&mut state, path))?;
        }
    }
    for column in &mut state.design.columns {
        order.iter().zip(column.clone()).for_each(|(&row, has)| column[row] = has);
    }
    Ok(state)
}

/// Adds features while that pays, then tries deleting each, and so on until nothing pays.
fn search(model: &Features, mut state: State, heat: f64, path: &mut Path) -> Result<State> {
    const MOST_REFUSALS: usize = 2;
    model.update_hyperparameters(&mut state, &mut path.rng);
    let (mut refusals, mut deleted) = (0, 0);
    for _ in 0..MOST_TRIALS {
        let mut trial = state.clone();
        if state.design.len() >= model.most {
            refusals = MOST_REFUSALS;
        }
        if refusals < MOST_REFUSALS {
            let column = like_a_misfit(model.data, &state, &mut path.rng);
            trial.design.push(column, model.data);
        } else if deleted < state.design.len() {
            trial.design.remove(state.design.len() - 1 - deleted);
        } else {
            break;
        }
        settle(model, &mut trial, heat, path)?;
        let better = model.fit(&trial) > model.fit(&state) + CLEAR_GAIN;
        match (better, refusals < MOST_REFUSALS) {
            (true, _) => (state, refusals, deleted) = (trial, 0, 0),
            (false, true) => refusals += 1,
            (false, false) => deleted += 1,
        }
    }
    Ok(state)
}

/// Scans while the noise cools from a level at which rows can change several features at once.
fn settle(model: &Features, state: &mut State, heat: f64, path: &mut Path) -> Result<()> {
    let hot = heat * model.data.columns() as f64 * state.spread;
    for step in 0..7 {
        state.noise = state.noise.max(if step < 5 { hot / f64::from(1 << step) } else { 0.0 });
        rows::scan(model, state, path)?;
        model.move_columns(state, 0, path)?;
        model.update_hyperparameters(state, &mut path.rng);
    }
    Ok(())
}

/// Draws a row by its misfit, and marks the rows whose residuals point most nearly its way.
fn like_a_misfit(data: Table, state: &State, rng: &mut Stream) -> Vec<bool> {
    let (rows, width) = (data.rows(), data.columns());
    let mut residuals = data.slice(0, rows).to_vec();
    for (column, values) in state.design.columns.iter().zip(state.values(rng).chunks(width)) {
        for (residual, &has) in residuals.chunks_mut(width).zip(column) {
            add_scaled(residual, -f64::from(has), values);
        }
    }
    let misfits: Vec<_> = residuals.chunks(width).map(|own| dot(own, own)).collect();
    let chosen = random::pick(&misfits, random::uniform(rng) * misfits.iter().sum::<f64>());
    let seed = &residuals[chosen * width..][..width];
    let mut column: Vec<_> =
        residuals.chunks(width).map(|own| dot(own, seed) > 0.2 * misfits[chosen]).collect();
    column[chosen] = true;
    column
}
