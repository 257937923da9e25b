//! What is believed of an abundance curve before the counts are seen.
//!
//! The log curve is a spline in the log rate. Its curvature wanders, and goes on wandering where no
//! count shows it. An [`Outline`] then says whether and how the species end.

use std::array::from_fn;

use super::curve::{NODES, Nodes, STEP, exponentials, log_rate};

/// The level, slope, curvature and upper cut-off of the log curve, and then its bends.
pub const TERMS: usize = 16;
const KNOT_SPACING: f64 = 0.75;
/// The standard deviations of the curvature, the cut-off and each bend, in the smoothest prior.
/// They were set by simulation. A lognormal of spread σ has the curvature 1/σ².
const CURVATURE: f64 = 0.15;
const CUT_OFF: f64 = 0.3;
const BEND: f64 = 0.16;

/// The log curve is `mean` plus a standard normal multiple of each of the `terms`.
#[derive(Clone)]
pub struct Prior {
    pub mean: Nodes,
    pub terms: [Nodes; TERMS],
}

impl Prior {
    /// For data that show the curve from about the log rate `origin` up.
    pub fn new(origin: f64) -> Self {
        let x: Nodes = from_fn(|node| log_rate(node) - origin);
        // Far below the data the curve straightens into a power law.
        let fading = exponentials(x.map(|x| -1.5 * (x + 4.5))).map(|odds| 1.0 / (1.0 + odds));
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

/// What the wandering curve is multiplied by.
#[derive(Clone, Copy)]
pub enum Outline {
    Open,
    /// The species run out below this log rate.
    Floor {
        log_rate: f64,
        steepness: f64,
    },
    /// The species are nearly alike.
    Bell {
        centre: f64,
        spread: f64,
    },
}

impl Outline {
    /// The open curve, gradual floors, sharp floors and bells, with their prior weights. Each series
    /// is in order of how much it asks of the data.
    pub fn series(origin: f64, centre: f64) -> [Vec<(Self, f64)>; 4] {
        let floors = |lowest: f64, spacing: f64, count: u32, steepness, weight: f64| {
            let floor = |step| Self::Floor {
                log_rate: origin + lowest + spacing * f64::from(step),
                steepness,
            };
            (0..count).map(|step| (floor(step), weight / f64::from(count))).collect()
        };
        [
            vec![(Self::Open, 0.54)],
            floors(-3.1, 1.2, 4, 1.3, 0.15),
            floors(-4.3, 0.6, 7, 6.0, 0.23),
            Vec::from([0.4, 0.2, 0.1].map(|spread| (Self::Bell { centre, spread }, 0.08 / 3.0))),
        ]
    }

    pub fn logs(self) -> Nodes {
        let x: Nodes = from_fn(log_rate);
        match self {
            Self::Open => [0.0; NODES],
            Self::Floor { log_rate, steepness } => {
                exponentials(x.map(|x| steepness * (log_rate - x))).map(|loss| -loss)
            }
            Self::Bell { centre, spread } => x.map(|x| -((x - centre) / spread).powi(2) / 2.0),
        }
    }
}
