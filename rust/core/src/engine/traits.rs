//! Two ways to reach a posterior: step a rule, or draw its end at once.

use super::{Path, Purpose, Stream};
use crate::Result;

/// A predictive rule that can be stepped into the future.
pub trait Rule: Sync {
    type State;
    type Observation: Copy;

    /// The state after the observed data, at the start of the path in `slot`.
    fn start(&self, slot: usize) -> Self::State;

    /// Draws the next observation from the current prediction.
    fn draw(&self, state: &Self::State, rng: &mut Stream) -> Self::Observation;

    fn observe(&self, state: &mut Self::State, observation: Self::Observation);
}

/// Draws where a path ends: its limit, or its population at a horizon.
pub trait Sampler: Sync {
    type Draw;

    fn purpose(&self) -> Purpose {
        Purpose::Jump
    }

    /// Rough nanoseconds for one draw.
    fn cost(&self) -> f64;

    fn draw(&self, path: &mut Path) -> Result<Self::Draw>;
}

const STEPS_BETWEEN_CHECKS: u64 = 4096;

/// Steps `rule` along `path`, shows each observation to `visit`, and returns the last state.
pub fn walk<R: Rule>(
    rule: &R,
    path: &mut Path,
    steps: u64,
    mut visit: impl FnMut(R::Observation),
) -> Result<R::State> {
    let mut state = rule.start(path.slot);
    // A local copy stays in registers.
    let mut rng = path.rng.clone();
    let mut left = steps;
    while left > 0 {
        path.watch.check()?;
        let stretch = left.min(STEPS_BETWEEN_CHECKS);
        for _ in 0..stretch {
            let observation = rule.draw(&state, &mut rng);
            rule.observe(&mut state, observation);
            visit(observation);
        }
        left -= stretch;
    }
    path.rng = rng;
    Ok(state)
}
