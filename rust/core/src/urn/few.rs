//! Pólya's urn with a few colours, whose steps need neither a list of balls nor a branch.

use crate::engine::{Rule, Stream};
use crate::numerics::random;

const COLOURS: usize = 5;

#[derive(Clone, Copy)]
pub struct Few {
    /// Running totals of the balls over the colours.
    bounds: [f64; COLOURS - 1],
    /// The total is kept as a start and a count, so that no draw waits for the one before.
    start: f64,
    steps: i64,
}

impl Few {
    /// `None` if there are too many colours.
    pub fn new(balls: impl Iterator<Item = f64>) -> Option<Self> {
        let mut totals = [0.0; COLOURS];
        for (colour, balls) in balls.enumerate() {
            totals.get(colour)?;
            totals[colour..].iter_mut().for_each(|total| *total += balls);
        }
        let [bounds @ .., start] = totals;
        Some(Self { bounds, start, steps: 0 })
    }

    /// The balls of each colour that this urn has gained since it was `before`.
    pub fn gains(self, before: Self) -> [f64; COLOURS] {
        let up_to = |colour: usize| match self.bounds.get(colour) {
            Some(bound) => (bound - before.bounds[colour]).round(),
            None => self.steps as f64,
        };
        std::array::from_fn(|colour| up_to(colour) - colour.checked_sub(1).map_or(0.0, up_to))
    }
}

impl Rule for Few {
    type State = Self;
    /// Where the ball lies among all of them, which tells its colour.
    type Observation = f64;

    fn start(&self, _: usize) -> Self {
        *self
    }

    #[inline]
    fn draw(&self, state: &Self, rng: &mut Stream) -> f64 {
        random::uniform(rng) * (state.start + state.steps as f64)
    }

    #[inline]
    fn observe(&self, state: &mut Self, position: f64) {
        state.steps += 1;
        for bound in &mut state.bounds {
            // A mask keeps the compiler from choosing a branch, which would be mispredicted.
            *bound += f64::from_bits(1f64.to_bits() & u64::from(position < *bound).wrapping_neg());
        }
    }
}
