//! Draws of the abundance curve about one mode of its posterior.

use std::array::from_fn;

use faer::Mat;

use super::curve::{NODES, Nodes, SIGHTINGS, combine, exponentials, project};
use super::mode::{Counts, Mode};
use super::prior::TERMS;
use crate::engine::Stream;
use crate::numerics::{random, vector};

/// The lowest counts, whose expectations are far from linear in the curve's unseen end.
const HELD: usize = 3;

/// The normal law of the log curve about a mode, and what it takes to bend draws along the ridge.
pub struct Laplace {
    centre: Nodes,
    /// A draw adds a standard normal multiple of each.
    axes: [Nodes; TERMS],
    /// For each held count: its expectation, and the precision that the data give its log.
    expected: [f64; HELD],
    weights: [f64; HELD],
    /// The derivatives of that log.
    shares: [Nodes; HELD],
    /// How the mode would move if the log of the count itself rose by one.
    pulls: [Nodes; HELD],
    /// How each log moves under each pull.
    coupling: [[f64; HELD]; HELD],
}

impl Laplace {
    pub fn new(counts: &Counts, Mode { prior, point, precision, .. }: &Mode) -> Self {
        let mut axes = Mat::from_fn(TERMS, NODES, |term, node| prior.terms[term][node]);
        precision.L().solve_lower_triangular_in_place(&mut axes);
        let axes = from_fn(|term| from_fn(|node| axes[(term, node)]));
        let expected: [f64; HELD] = from_fn(|count| point.expected[count]);
        let weights: [f64; HELD] = from_fn(|count| counts.trust[count] * expected[count]);
        let shares: [Nodes; HELD] = from_fn(|count| point.shares(count));
        let pulls = from_fn(|count| {
            combine(
                [0.0; NODES],
                project(&axes, &shares[count]).map(|each| each * weights[count]),
                &axes,
            )
        });
        let coupling = shares.each_ref().map(|shares| project(&pulls, shares));
        Self { centre: point.logs, axes, expected, weights, shares, pulls, coupling }
    }

    /// The species at each rate, unless the draw is rejected.
    ///
    /// The data pin the lowest counts far more tightly than the rare end of the curve, so a normal
    /// draw misses them by terms of second order. Newton's method pulls that excess back, and the
    /// draw is kept with the chance that the pull and the Poisson likelihood leave it.
    pub fn draw(&self, rng: &mut Stream) -> Option<Nodes> {
        let normal = combine([0.0; NODES], from_fn(|_| random::normal(rng)), &self.axes);
        let mut excess = [0.0; HELD];
        for _ in 0..12 {
            let shift = combine(normal, excess.map(|each: f64| -each), &self.pulls);
            let species = exponentials(from_fn(|node| self.centre[node] + shift[node]));
            let parts: [Nodes; HELD] = from_fn(|count| {
                let chances = &SIGHTINGS[count + 1];
                from_fn(|node| chances[node] * species[node])
            });
            let (totals, linear) =
                (parts.each_ref().map(|part| vector::sum(part)), project(&self.shares, &shift));
            let change: [f64; HELD] = from_fn(|count| (totals[count] / self.expected[count]).ln());
            let error: [f64; HELD] = from_fn(|count| change[count] - linear[count] - excess[count]);
            if (0..HELD).all(|count| self.weights[count] * error[count].powi(2) < 0.003) {
                let loss = |count: usize| {
                    let (change, own) = (change[count], excess[count]);
                    let coupled: f64 =
                        (0..HELD).map(|other| self.coupling[count][other] * excess[other]).sum();
                    let skew =
                        totals[count] / self.expected[count] - 1.0 - change - change * change / 2.0;
                    self.weights[count] * (own * (own - coupled) / 2.0 + skew)
                };
                return ((0..HELD).map(loss).sum::<f64>() < random::exponential(rng))
                    .then_some(species);
            }
            let slopes = from_fn(|count| {
                let moved = project(&self.pulls, &parts[count]);
                from_fn(|other| {
                    moved[other] / totals[count] - self.coupling[count][other]
                        + f64::from(count == other)
                })
            });
            let step = solve(slopes, error);
            excess = from_fn(|count| excess[count] + step[count]);
        }
        None
    }
}

/// Cramer's rule.
fn solve(rows: [[f64; 3]; 3], right: [f64; 3]) -> [f64; 3] {
    let determinant = |[a, b, c]: [[f64; 3]; 3]| -> f64 {
        (0..3)
            .map(|i| a[i] * (b[(i + 1) % 3] * c[(i + 2) % 3] - b[(i + 2) % 3] * c[(i + 1) % 3]))
            .sum()
    };
    let replaced =
        |column| from_fn(|i| from_fn(|j| if j == column { right[i] } else { rows[i][j] }));
    from_fn(|column| determinant(replaced(column)) / determinant(rows))
}
