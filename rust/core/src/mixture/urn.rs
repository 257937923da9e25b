//! Pólya's urn over cells.

use crate::engine::Stream;
use crate::numerics::dirichlet::{RUN, shaped};
use crate::numerics::lanes::Key;
use crate::numerics::{random, vector};

/// Stores each cell's share of an urn that starts with `balls`, at the `horizon` or in the limit.
pub fn shares(balls: &[f64], horizon: Option<u64>, rng: &mut Stream, out: &mut [f64]) {
    limit(balls, rng, out);
    if let Some(steps) = horizon {
        random::multinomial(steps as f64, out, rng);
        out.iter_mut().zip(balls).for_each(|(drawn, balls)| *drawn += balls);
        normalise(out);
    }
}

/// Stores a Dirichlet(`balls`) draw.
pub fn limit(balls: &[f64], rng: &mut Stream, out: &mut [f64]) {
    let key = Key::new(rng);
    let logs: Vec<_> =
        balls.chunks(RUN).map(|run| random::log_gamma(vector::sum(run), rng)).collect();
    let highest = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    for (index, (run, out)) in balls.chunks(RUN).zip(out.chunks_mut(RUN)).enumerate() {
        match (logs[index] - highest).exp() {
            0.0 => out.fill(0.0),
            share => {
                let total = shaped(&key, index as u32, run, out);
                scale(out, share / total);
            }
        }
    }
    normalise(out);
}

pub fn normalise(values: &mut [f64]) {
    scale(values, vector::sum(values).recip());
}

fn scale(values: &mut [f64], factor: f64) {
    values.iter_mut().for_each(|value| *value *= factor);
}
