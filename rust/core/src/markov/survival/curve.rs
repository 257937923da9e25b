//! Draws of the limiting survival curve, a run of cells at a time.

use fearless_simd::{Level, dispatch};

use crate::Result;
use crate::error::require;
use crate::numerics::dirichlet::{self, RUN, Run};
use crate::numerics::lanes::Key;
use crate::numerics::random;

/// With one ball for dying and at least this many for outliving, a short series gives the chance.
const MANY: f64 = 256.0;
/// Each run has these many sets of streams.
const STREAMS: u32 = 4;

pub struct Hazards<'a> {
    /// When each cell's deaths happen, ascending.
    pub(super) times: &'a [f64],
    pub(super) dying: &'a [f64],
    pub(super) outliving: &'a [f64],
    runs: Vec<Plan>,
}

/// How a run's cells draw their chance of being outlived.
#[derive(Default)]
struct Plan {
    /// One over the outliving balls, for cells that draw exp(−E/balls). Empty if none does.
    inverses: Vec<f64>,
    /// The cells that draw a ratio of gammas, and their pairs of shapes.
    paired: Vec<usize>,
    shapes: Vec<f64>,
    /// The cells whose gammas could both underflow.
    tiny: Vec<usize>,
}

impl<'a> Hazards<'a> {
    pub fn new(times: &'a [f64], dying: &'a [f64], outliving: &'a [f64]) -> Result<Self> {
        require!(
            times.len() == dying.len() && times.len() == outliving.len() && times.is_sorted(),
            "each cell needs a time, in ascending order, and two numbers of balls"
        );
        require!(
            dying.iter().zip(outliving).all(|(&a, &b)| a >= 0.0 && b >= 0.0 && a + b > 0.0),
            "each cell's urn needs some balls"
        );
        let plan = |(dying, outliving): (&[f64], &[f64])| {
            let mut plan = Plan::default();
            for (cell, (&dying, &outliving)) in dying.iter().zip(outliving).enumerate() {
                if dying == 1.0 && outliving >= MANY {
                    plan.inverses.resize(RUN, 0.0);
                    plan.inverses[cell] = outliving.recip();
                } else if dying.max(outliving) >= 1.0 {
                    plan.paired.push(cell);
                    plan.shapes.extend([dying, outliving]);
                } else {
                    plan.tiny.push(cell);
                }
            }
            plan
        };
        let runs = dying.chunks(RUN).zip(outliving.chunks(RUN)).map(plan).collect();
        Ok(Self { times, dying, outliving, runs })
    }

    /// Rough nanoseconds for one curve.
    pub(super) fn cost(&self) -> f64 {
        let run = |plan: &Plan| 250 + 10 * plan.paired.len() + 80 * plan.tiny.len();
        self.runs.iter().map(run).sum::<usize>() as f64
    }

    /// Stores the chance of outliving each cell of a run, given that it is reached.
    pub(super) fn chances(&self, key: &Key, run: usize, out: &mut [f64]) {
        let (plan, stream) = (&self.runs[run], run as u32 * STREAMS);
        if !plan.inverses.is_empty() {
            dirichlet::flat(key, stream, out);
            dispatch!(Level::new(), _ => decays(out, &plan.inverses));
        }
        let pairs = plan.paired.chunks(RUN / 2).zip(plan.shapes.chunks(RUN));
        for (half, (cells, shapes)) in pairs.enumerate() {
            let mut gammas = Run::default();
            dirichlet::shaped(key, stream + 1 + half as u32, shapes, &mut gammas.0[..shapes.len()]);
            for (&cell, &[dying, outliving]) in cells.iter().zip(gammas.0.as_chunks().0) {
                out[cell] = outliving / (dying + outliving);
            }
        }
        if !plan.tiny.is_empty() {
            let mut rng = key.stream(stream + 3);
            for &cell in &plan.tiny {
                let at = run * RUN + cell;
                out[cell] = random::beta(self.outliving[at], self.dying[at], &mut rng).0;
            }
        }
    }
}

/// Replaces each exponential E by exp(−E·inverse). The series is off by under 10⁻⁹ of the hazard.
#[inline(always)]
fn decays(exponentials: &mut [f64], inverses: &[f64]) {
    const TERMS: [f64; 6] = [-1.0 / 120.0, 1.0 / 24.0, -1.0 / 6.0, 0.5, -1.0, 1.0];
    for (value, inverse) in exponentials.iter_mut().zip(inverses) {
        let rate = *value * inverse;
        *value = TERMS.iter().fold(1.0 / 720.0, |total, term| total * rate + term);
    }
}

/// Replaces `chances` by `alive` times their running products.
pub(super) fn compound(mut alive: f64, chances: &mut [f64]) {
    // Only one product in four waits for the one before.
    let (blocks, rest) = chances.as_chunks_mut();
    for [a, b, c, d] in blocks {
        let two = *a * *b;
        let three = two * *c;
        [*a, *b, *c, *d] = [alive * *a, alive * two, alive * three, alive * (three * *d)];
        alive = *d;
    }
    for chance in rest {
        alive *= *chance;
        *chance = alive;
    }
}
