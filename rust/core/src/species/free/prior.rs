//! What is believed of an abundance curve before the counts are seen.
//!
//! The log curve is a spline in the log rate. Its curvature wanders, and goes on wandering where no
//! count shows it. An [`Outline`] then says whether and how the species end.

use std::array::from_fn;

use super::curve::{NODES, Nodes, STEP, combine, exponentials, log_rate};

/// The level, slope, curvature and upper cut-off of the log curve, and then its bends.
pub const TERMS: usize = 16;
const KNOT_SPACING: f64 = 0.75;
/// The standard deviations of the curvature, the cut-off and each bend, in the smoothest prior.
/// They were set by simulation. A lognormal of spread σ has the curvature 1/σ².
const CURVATURE: f64 = 0.15;
const CUT_OFF: f64 = 0.3;
const BEND: f64 = 0.16;
/// The mean and the standard deviation of the slope below a knee. The log-series has slope 0.
const TAIL_SLOPE: (f64, f64) = (0.3, 0.9);

/// The log curve is `mean` plus a standard normal multiple of each of the `terms`.
pub struct Prior {
    pub mean: Nodes,
    pub terms: [Nodes; TERMS],
}

impl Prior {
    /// For data that show the curve from about the log rate `origin` up.
    pub fn new(origin: f64) -> Self {
        let x: Nodes = from_fn(|node| log_rate(node) - origin);
        // Far below the data the curve straightens into a power law.
        let fading = switch_on(x, -4.5, 1.5);
        let anchor = x.partition_point(|&x| x < STEP / 2.0);
        let bent = |curvature: Nodes| {
            integrate_twice(from_fn(|node| curvature[node] * fading[node]), anchor)
        };
        let terms = from_fn(|term| match term {
            0 => [10.0; NODES],
            1 => x.map(|x| 5.0 * x),
            2 => bent([-CURVATURE; NODES]),
            3 => bent(exponentials(x).map(|rate| CUT_OFF * rate)),
            _ => {
                // A bend sets in just above its knot, and dies away towards the rare end.
                let below = x.map(|x| 2.8 - KNOT_SPACING * (term - 4) as f64 - x);
                let decay = exponentials(below.map(|below| -below / 2.0));
                let onset = below.map(|below| (1.0 + below / KNOT_SPACING).max(0.0));
                bent(from_fn(|node| BEND * decay[node].min(onset[node])))
            }
        });
        Self { mean: x.map(|x| -0.3 * x), terms }
    }

    /// With `factor` times the curvature and the bends. A strongly curved community is most likely
    /// humped, so the mean leans that way.
    pub fn roughened(&self, factor: f64) -> Self {
        let lean = 0.7 * (factor - 1.0);
        let mut terms = self.terms;
        terms[2..].as_flattened_mut().iter_mut().for_each(|height| *height *= factor);
        Self { mean: from_fn(|node| self.mean[node] + lean * self.terms[2][node]), terms }
    }

    pub fn outlined(&self, outline: Outline) -> Self {
        let x: Nodes = from_fn(log_rate);
        let losses = match outline {
            Outline::Open => [0.0; NODES],
            Outline::Floor { log_rate, steepness } => {
                exponentials(x.map(|x| steepness * (log_rate - x)))
            }
            Outline::Bell { centre, spread } => x.map(|x| ((x - centre) / spread).powi(2) / 2.0),
            Outline::Knee { log_rate } => return self.with_tail(switch_on(x, log_rate, 4.0)),
        };
        Self { mean: combine(self.mean, [-1.0], &[losses]), terms: self.terms }
    }

    /// Keeps so much of the slope at each rate. A power law of its own makes up the rest, and takes
    /// the place of the lowest bend.
    fn with_tail(&self, kept: Nodes) -> Self {
        let blend = |mut heights: Nodes, slope: f64| {
            let before = heights;
            for node in (1..NODES).rev() {
                let rise = before[node] - before[node - 1];
                heights[node - 1] =
                    heights[node] - kept[node] * rise - (1.0 - kept[node]) * slope * STEP;
            }
            heights
        };
        let mut terms = self.terms.map(|term| blend(term, 0.0));
        terms[TERMS - 1] = blend([0.0; NODES], TAIL_SLOPE.1);
        Self { mean: blend(self.mean, TAIL_SLOPE.0), terms }
    }
}

/// A logistic step from 0 to 1 at `middle`.
fn switch_on(x: Nodes, middle: f64, steepness: f64) -> Nodes {
    exponentials(x.map(|x| steepness * (middle - x))).map(|odds| 1.0 / (1.0 + odds))
}

/// The function with this second derivative that is zero and flat at the `anchor`.
fn integrate_twice(curvature: Nodes, anchor: usize) -> Nodes {
    let mut heights = [0.0; NODES];
    for node in anchor..NODES - 1 {
        heights[node + 1] = 2.0 * heights[node] - heights[node - 1] + STEP * STEP * curvature[node];
    }
    for node in (1..anchor).rev() {
        heights[node - 1] = 2.0 * heights[node] - heights[node + 1] + STEP * STEP * curvature[node];
    }
    heights
}

/// How the wandering curve ends.
#[derive(Clone, Copy)]
pub enum Outline {
    Open,
    /// The species run out below this log rate.
    Floor {
        log_rate: f64,
        steepness: f64,
    },
    /// Below this log rate the curve turns into a power law, whatever it did above.
    Knee {
        log_rate: f64,
    },
    /// The species are nearly alike.
    Bell {
        centre: f64,
        spread: f64,
    },
}

impl Outline {
    /// Each kind of outline, from the mildest on, with each one's prior weight. The open curve is
    /// first. `origin` is as for the [`Prior`], and bells stand at the log rate `centre`.
    pub fn series(origin: f64, centre: f64) -> [Vec<(Self, f64)>; 5] {
        let spaced = |count: u32, weight: f64, outline: &dyn Fn(f64) -> Self| {
            (0..count).map(|step| (outline(step.into()), weight / f64::from(count))).collect()
        };
        let floor = |offset, steepness| Self::Floor { log_rate: origin + offset, steepness };
        [
            spaced(1, 0.27, &|_| Self::Open),
            spaced(4, 0.14, &|step| floor(1.2 * step - 3.1, 1.3)),
            spaced(7, 0.27, &|step| floor(0.6 * step - 4.3, 6.0)),
            spaced(4, 0.24, &|step| Self::Knee { log_rate: origin + 0.7 * step - 1.2 }),
            spaced(3, 0.08, &|step| Self::Bell { centre, spread: 0.4 / step.exp2() }),
        ]
    }
}
