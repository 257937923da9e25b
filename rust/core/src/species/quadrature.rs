//! Densities of one or two variables with one hump: their peak, their integral and their draws.

use crate::engine::Stream;
use crate::numerics::{random, vector};

/// How far below its peak a log density is followed.
const DEPTH: f64 = 24.0;
/// A step at which integrals are good to some six digits, and draws to 10⁻³ in distribution.
pub const COARSE: f64 = 0.2;
/// How far below a peak the search for it may stop, if it only centres a grid.
pub const ROUGHLY: f64 = 0.2;

#[derive(Clone, Copy)]
pub enum Axis {
    /// The density ignores this variable.
    Absent,
    Free {
        start: f64,
        low: f64,
        high: f64,
    },
}

impl Axis {
    pub fn unless<T>(given: Option<T>, start: f64, low: f64, high: f64) -> Self {
        if given.is_some() { Self::Absent } else { Self::Free { start, low, high } }
    }

    fn starting_at(self, start: f64) -> Self {
        match self {
            Self::Free { low, high, .. } => Self::Free { start, low, high },
            absent => absent,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Peak {
    pub at: f64,
    pub height: f64,
    width: f64,
}

impl Peak {
    /// Brackets the peak of `f`, then closes in by parabolas until within `slack` of its height.
    pub fn of(axis: Axis, slack: f64, mut f: impl FnMut(f64) -> f64) -> Self {
        let Axis::Free { start, low, high } = axis else {
            return Self { at: 0.0, height: f(0.0), width: 1.0 };
        };
        // `max` turns NaN into −∞.
        let mut probe = |x: f64| (x.clamp(low, high), f(x.clamp(low, high)).max(f64::NEG_INFINITY));
        let (mut b, mut step) = (probe(start), 0.5);
        let (mut a, mut c) = (probe(b.0 - step), probe(b.0 + step));
        while a.1 > b.1 || c.1 > b.1 {
            step *= 2.5;
            (a, b, c) =
                if a.1 > c.1 { (probe(a.0 - step), a, b) } else { (b, c, probe(c.0 + step)) };
        }
        let mut width = 1.0;
        for round in 0..200 {
            let (rise, fall) = ((b.1 - a.1) / (b.0 - a.0), (b.1 - c.1) / (c.0 - b.0));
            let curvature = 2.0 * (rise + fall) / (c.0 - a.0);
            let vertex = (a.0 + b.0) / 2.0 + rise / curvature;
            let gain = (curvature * (vertex - b.0).powi(2) / 2.0).max(0.0);
            width = if curvature.is_nan() { c.0 - a.0 } else { curvature.sqrt().recip() };
            let far = if a.1 < c.1 { a } else { c };
            if (b.1 - far.1).max(gain) <= slack || c.0 - a.0 < 1e-12 * (1.0 + b.0.abs()) {
                break;
            }
            let nudge = (slack.sqrt() * width).copysign(far.0 - b.0);
            let guess = if gain > slack / 8.0 { vertex } else { b.0 + nudge };
            let trusted = a.0 < guess && guess < c.0 && guess != b.0 && round % 3 != 2;
            let next = probe(if trusted { guess } else { b.0 + 0.38 * (far.0 - b.0) });
            (a, b, c) = match (next.1 > b.1, next.0 < b.0) {
                (true, true) => (a, next, b),
                (true, false) => (b, next, c),
                (false, true) => (next, b, c),
                (false, false) => (a, b, next),
            };
        }
        Self { at: b.0, height: b.1, width: width.clamp(1e-9, 1.0) }
    }
}

/// The trapezoid rule in z, where x = peak + 2·width·sinh z, so that long tails take few nodes.
pub struct Line {
    points: Vec<f64>,
    heights: Vec<f64>,
    /// They sum to one.
    weights: Vec<f64>,
    /// The running area up to each point after the first.
    areas: Vec<f64>,
    pub log_total: f64,
}

impl Line {
    pub fn new(axis: Axis, step: f64, f: impl Fn(f64) -> f64) -> Self {
        Self::around(Peak::of(axis, ROUGHLY, &f), axis, step, f)
    }

    /// Calls `f` on the peak and the nodes above it in turn, then on those below.
    fn around(peak: Peak, axis: Axis, step: f64, mut f: impl FnMut(f64) -> f64) -> Self {
        let mut top = f(peak.at).max(f64::MIN);
        let mut nodes = vec![(peak.at, top, 1.0)];
        if let Axis::Free { low, high, .. } = axis {
            let scale = 2.0 * peak.width;
            nodes[0].2 = scale * step;
            for direction in [step, -step] {
                for z in (1..).map(|index| direction * f64::from(index)) {
                    let (x, stretch) = (peak.at + scale * z.sinh(), z.cosh());
                    if !(low..=high).contains(&x) {
                        break;
                    }
                    let height = f(x).max(f64::MIN);
                    nodes.push((x, height, scale * step * stretch));
                    top = top.max(height);
                    if height + stretch.ln() < top - DEPTH + 2.0 * step.ln().min(0.0) + 3.0 {
                        break;
                    }
                }
            }
            nodes.sort_by(|a, b| a.0.total_cmp(&b.0));
        }
        let heights: Vec<_> = nodes.iter().map(|node| (node.1 - top).max(-700.0)).collect();
        let mut weights: Vec<_> = nodes.iter().zip(&heights).map(|(n, h)| n.2 * h.exp()).collect();
        let total = vector::sum(&weights);
        weights.iter_mut().for_each(|weight| *weight /= total);
        let points: Vec<_> = nodes.iter().map(|node| node.0).collect();
        let mut areas = areas(&points, &heights);
        vector::accumulate(&mut areas);
        Self { points, heights, weights, areas, log_total: top + total.ln() }
    }

    /// Each node and its weight.
    pub fn nodes(&self) -> impl Iterator<Item = (f64, f64)> + '_ {
        self.points.iter().copied().zip(self.weights.iter().copied())
    }

    /// The node below the quantile at `level`, and the share of the way to the next.
    fn place(&self, level: f64) -> (usize, f64) {
        let Some(total) = self.areas.last() else { return (0, 0.0) };
        let index = random::locate(&self.areas, level * total);
        let before = if index == 0 { 0.0 } else { self.areas[index - 1] };
        let share = (level * total - before) / (self.areas[index] - before).max(f64::MIN_POSITIVE);
        let rise = self.heights[index + 1] - self.heights[index];
        let way = if rise == 0.0 { share } else { (share * rise.exp_m1()).ln_1p() / rise };
        (index, way.clamp(0.0, 1.0))
    }

    pub fn quantile(&self, level: f64) -> f64 {
        let (index, way) = self.place(level);
        between(index, way, |index| self.points[index])
    }
}

/// The area from each point to the next: under the chord of the log density, and its bulge.
fn areas(points: &[f64], heights: &[f64]) -> Vec<f64> {
    let width = |cell: usize| points[cell + 1] - points[cell];
    let slope = |cell: usize| (heights[cell + 1] - heights[cell]) / width(cell);
    let area = |cell: usize| {
        let (left, right) = (cell.saturating_sub(1), (cell + 1).min(points.len() - 2));
        let span = points[right] - points[left] + (width(right) - width(left)) / 2.0;
        let curvature = if right > left { (slope(left) - slope(right)) / span } else { 0.0 };
        let bulge = (curvature * width(cell).powi(2) / 12.0).clamp(-0.3, 0.3);
        let drop = (heights[cell + 1] - heights[cell]).abs().max(1e-100);
        let top = heights[cell].max(heights[cell + 1]) + bulge;
        if width(cell) > 0.0 && top.is_finite() {
            width(cell) * top.exp() * -(-drop).exp_m1() / drop
        } else {
            0.0
        }
    };
    (0..points.len() - 1).map(area).collect()
}

fn between(index: usize, way: f64, value: impl Fn(usize) -> f64) -> f64 {
    if way > 0.0 { value(index) * (1.0 - way) + value(index + 1) * way } else { value(index) }
}

/// A log density of (x, y), which does the work that depends on x alone once for each row.
pub trait Surface {
    fn axes(&self) -> [Axis; 2];
    fn row(&self, x: f64) -> impl Fn(f64) -> f64;

    /// The peak along x, and the y there.
    fn summit(&self, slack: f64) -> (Peak, f64) {
        let [outer, mut inner] = self.axes();
        let mut best = (f64::NEG_INFINITY, 0.0);
        let peak = Peak::of(outer, slack, |x| {
            let peak = Peak::of(inner, slack / 4.0, self.row(x));
            if peak.height > best.0 {
                (best, inner) = ((peak.height, peak.at), inner.starting_at(peak.at));
            }
            peak.height
        });
        (peak, best.1)
    }
}

/// A line in y for each node of a line in x, so that it follows a curved ridge.
pub struct Grid {
    outer: Line,
    rows: Vec<Line>,
}

impl Grid {
    pub fn new(surface: &impl Surface, (summit, mut y): (Peak, f64)) -> Self {
        let [outer, inner] = surface.axes();
        let mut rows = Vec::new();
        let outer = Line::around(summit, outer, COARSE, |x| {
            let (axis, row) = (inner.starting_at(y), surface.row(x));
            let peak = Peak::of(axis, ROUGHLY, &row);
            let line = Line::around(peak, axis, COARSE, row);
            let log_total = line.log_total;
            y = peak.at;
            rows.push((x, line));
            log_total
        });
        rows.sort_by(|a, b| a.0.total_cmp(&b.0));
        Self { outer, rows: rows.into_iter().map(|row| row.1).collect() }
    }

    pub fn log_total(&self) -> f64 {
        self.outer.log_total
    }

    /// Each (x, y) that counts, and its weight.
    pub fn nodes(&self) -> impl Iterator<Item = ((f64, f64), f64)> + '_ {
        let rows = self.outer.nodes().zip(&self.rows);
        rows.flat_map(|((x, share), row)| row.nodes().map(move |(y, w)| ((x, y), share * w)))
            .filter(|node| node.1 > 1e-13)
    }

    /// The quantile of x at the first level, and that of y given x at the second.
    pub fn quantile(&self, first: f64, second: f64) -> (f64, f64) {
        let (index, way) = self.outer.place(first);
        let y = between(index, way, |index| self.rows[index].quantile(second));
        (between(index, way, |index| self.outer.points[index]), y)
    }

    pub fn draw(&self, rng: &mut Stream) -> (f64, f64) {
        self.quantile(random::uniform(rng), random::uniform(rng))
    }
}

/// ln(1 + eˣ).
pub fn softplus(x: f64) -> f64 {
    x.max(0.0) + (-x.abs()).exp().ln_1p()
}

/// The standard normal distribution function.
pub fn normal_level(score: f64) -> f64 {
    libm::erfc(-score / std::f64::consts::SQRT_2) / 2.0
}

pub fn logistic(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numerics::special::ln_gamma;

    #[test]
    fn a_line_integrates_the_log_of_a_gamma_variate_of_any_shape() {
        for shape in [0.02, 1.0, 30.0, 1e8] {
            let axis = Axis::Free { start: -40.0, low: -1e9, high: 1e9 };
            let line = Line::new(axis, COARSE, |x| shape * x - x.exp());
            assert!((line.log_total - ln_gamma(shape)).abs() < 1e-4, "{shape}");
            if shape == 1.0 {
                for level in [0.001, 0.3, 0.5, 0.99] {
                    let error = 1.0 - (-line.quantile(level).exp()).exp() - level;
                    assert!(error.abs() < 1e-3, "{level}: {error}");
                }
            }
        }
    }
}
