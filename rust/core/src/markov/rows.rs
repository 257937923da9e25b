//! Gamma variates and Dirichlet rows in bulk.

use super::matrix::normalise;
use crate::engine::Stream;
use crate::numerics::dirichlet::{self, RUN};
use crate::numerics::lanes::Key;

/// A positive shape never gives less than e⁻³⁴⁵ = 10⁻¹⁵⁰, so no permitted move gets chance zero.
const LARGEST_DECAY: f64 = 345.0;

/// Replaces each shape by a Gamma(shape) variate.
pub fn gammas(shapes: &mut [f64], rng: &mut Stream) {
    let decays = raised_gammas(shapes, rng);
    decay(shapes, &decays, 0.0);
}

/// Replaces each row of shapes by a Dirichlet draw. Row `i` starts at `starts[i]`, and ends where
/// the next one starts. Each needs a positive shape, however small. Shapes of zero give zero.
pub fn dirichlet_rows(shapes: &mut [f64], starts: &[usize], rng: &mut Stream) {
    let decays = raised_gammas(shapes, rng);
    for ends in starts.windows(2) {
        let row = &mut shapes[ends[0]..ends[1]];
        if !decays.is_empty() {
            let decays = &decays[ends[0]..ends[1]];
            decay(row, decays, decays.iter().copied().fold(f64::INFINITY, f64::min));
        }
        normalise(row);
    }
}

/// Gamma(a) = Gamma(a + 1)·exp(−E/a). Draws the first factor for shapes below one, and returns the
/// exponents E/a, or none if there is no such shape.
fn raised_gammas(shapes: &mut [f64], rng: &mut Stream) -> Vec<f64> {
    let key = Key::new(rng);
    let small = shapes.iter().fold(false, |small, &shape| small | (shape < 1.0));
    let mut decays = vec![0.0; if small { shapes.len() } else { 0 }];
    let mut raised = [0.0; RUN];
    for (index, run) in shapes.chunks_mut(RUN).enumerate() {
        if small {
            let decays = &mut decays[index * RUN..][..run.len()];
            dirichlet::flat(&key, 2 * index as u32 + 1, decays);
            for (decay, &shape) in decays.iter_mut().zip(&*run) {
                *decay = if shape < 1.0 { *decay / shape } else { 0.0 };
            }
        }
        for (raised, &shape) in raised.iter_mut().zip(&*run) {
            *raised = if shape < 1.0 { shape + 1.0 } else { shape };
        }
        dirichlet::shaped(&key, 2 * index as u32, &raised[..run.len()], run);
    }
    decays
}

fn decay(values: &mut [f64], decays: &[f64], least: f64) {
    let smallest = (-LARGEST_DECAY).exp();
    for (value, &decay) in values.iter_mut().zip(decays).filter(|(_, decay)| **decay > least) {
        *value *= match decay - least {
            f64::INFINITY => 0.0,
            LARGEST_DECAY.. => smallest,
            gap => (-gap).exp(),
        };
    }
}
