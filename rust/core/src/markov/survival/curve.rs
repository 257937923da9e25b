//! Draws of the limiting survival curve, a run of cells at a time.

use fearless_simd::{Level, dispatch, f64x8, prelude::*};

use crate::Result;
use crate::engine::Stream;
use crate::error::require;
use crate::numerics::dirichlet::{self, RUN, Run};
use crate::numerics::exp::exp;
use crate::numerics::lanes::Key;
use crate::numerics::random;

/// With at least this many balls for outliving, a short series does for the exponential.
const MANY: f64 = 256.0;
/// With fewer balls than this for dying, a cell's hazard is mostly too small to matter...
const FEW: f64 = 0.01;
/// ...that is, below e⁻³⁷, which rounding would lose.
const NEGLIGIBLE: f64 = 37.0;
/// Each run has these many sets of streams.
const STREAMS: u32 = 3;

pub struct Hazards<'a> {
    /// When each cell's deaths happen, ascending.
    pub(super) times: &'a [f64],
    pub(super) dying: &'a [f64],
    pub(super) outliving: &'a [f64],
    runs: Vec<Plan>,
}

/// How a run's cells draw their chance of being outlived, which is Beta(b, a) for a balls for dying
/// and b for outliving.
#[derive(Default)]
struct Plan {
    /// 1/b for the cells with a = 1, which draw exp(−E/b). Empty if none does.
    inverses: Vec<f64>,
    steep: bool,
    /// The cells that draw a ratio of gammas, and their pairs of shapes.
    paired: Vec<usize>,
    shapes: Vec<f64>,
    /// Rare events. Each has a stretch of a Poisson process, and happens if that holds a point.
    events: Vec<(usize, Event)>,
    ends: Vec<f64>,
}

#[derive(Clone, Copy)]
enum Event {
    /// In Gamma(a) = Gamma(a + 1)·exp(−E/a), the second factor is not negligible.
    Hazard { a: f64, b: f64 },
    /// Beta(b, a) is Beta(b + 1, a) times, with chance a / (a + b), a factor exp(−E/b).
    Collapse { b: f64 },
}

impl Plan {
    fn add(&mut self, cell: usize, a: f64, mut b: f64) {
        // A shape of at least one keeps the sum of two gammas above zero.
        if b < 1.0 {
            self.add_event(cell, Event::Collapse { b }, (a / b).ln_1p().min(NEGLIGIBLE));
            b += 1.0;
        }
        if a == 1.0 {
            self.inverses.resize(RUN, 0.0);
            self.inverses[cell] = b.recip();
            self.steep |= b < MANY;
        } else if a < FEW {
            self.add_event(cell, Event::Hazard { a, b }, NEGLIGIBLE * a);
        } else {
            self.paired.push(cell);
            self.shapes.extend([a, b]);
        }
    }

    fn add_event(&mut self, cell: usize, event: Event, rate: f64) {
        self.events.push((cell, event));
        self.ends.push(self.rate() + rate);
    }

    fn rate(&self) -> f64 {
        self.ends.last().copied().unwrap_or(0.0)
    }

    fn strike(&self, chances: &mut [f64], rng: &mut Stream) {
        let mut point = random::exponential(rng);
        while point < self.rate() {
            let index = random::locate(&self.ends, point);
            let (cell, event) = self.events[index];
            chances[cell] *= match event {
                Event::Hazard { a, b } => {
                    let wait = point - index.checked_sub(1).map_or(0.0, |last| self.ends[last]);
                    let dying = random::gamma(a + 1.0, rng) * (-wait / a).exp();
                    (1.0 + dying / random::gamma(b, rng)).recip()
                }
                Event::Collapse { b } => (-random::exponential(rng) / b).exp(),
            };
            point = self.ends[index] + random::exponential(rng);
        }
    }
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
                plan.add(cell, dying, outliving);
            }
            plan
        };
        let runs = dying.chunks(RUN).zip(outliving.chunks(RUN)).map(plan).collect();
        Ok(Self { times, dying, outliving, runs })
    }

    /// Rough nanoseconds for one curve.
    pub(super) fn cost(&self) -> f64 {
        let run = |plan: &Plan| (150 + 10 * plan.paired.len()) as f64 + 60.0 * plan.rate();
        self.runs.iter().map(run).sum()
    }

    /// Stores the chance of outliving each cell of a run, given that it is reached.
    pub(super) fn chances(&self, key: &Key, run: usize, out: &mut [f64], rng: &mut Stream) {
        let (plan, stream) = (&self.runs[run], run as u32 * STREAMS);
        if plan.inverses.is_empty() {
            out.fill(1.0);
        } else {
            dirichlet::flat(key, stream, out);
            dispatch!(Level::new(), simd => decays(simd, out, plan));
        }
        let pairs = plan.paired.chunks(RUN / 2).zip(plan.shapes.chunks(RUN));
        for (half, (cells, shapes)) in pairs.enumerate() {
            let mut gammas = Run::default();
            dirichlet::shaped(key, stream + 1 + half as u32, shapes, &mut gammas.0[..shapes.len()]);
            for (&cell, &[dying, outliving]) in cells.iter().zip(gammas.0.as_chunks().0) {
                out[cell] = outliving / (dying + outliving);
            }
        }
        plan.strike(out, rng);
    }
}

/// Replaces each exponential E by exp(−E/b). The series is off by under 10⁻⁹ of the hazard.
#[inline(always)]
fn decays<S: Simd>(simd: S, exponentials: &mut [f64], plan: &Plan) {
    const TERMS: [f64; 6] = [-1.0 / 120.0, 1.0 / 24.0, -1.0 / 6.0, 0.5, -1.0, 1.0];
    if plan.steep {
        let (blocks, rest) = exponentials.as_chunks_mut::<8>();
        for (block, inverses) in blocks.iter_mut().zip(plan.inverses.as_chunks::<8>().0) {
            let rates = f64x8::load_array_ref(simd, block) * f64x8::load_array_ref(simd, inverses);
            exp(simd, -rates).store_slice(block);
        }
        for (value, inverse) in rest.iter_mut().zip(&plan.inverses[8 * blocks.len()..]) {
            *value = (-*value * inverse).exp();
        }
    } else {
        for (value, inverse) in exponentials.iter_mut().zip(&plan.inverses) {
            let rate = *value * inverse;
            *value = TERMS.iter().fold(1.0 / 720.0, |total, term| total * rate + term);
        }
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
