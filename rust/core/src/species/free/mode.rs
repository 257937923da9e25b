//! The likeliest abundance curve under one prior, and that prior's evidence.

use std::array::from_fn;

use faer::linalg::solvers::{Llt, Solve};
use faer::{Mat, Side};

use super::curve::{FITTED, Nodes, SIGHTINGS, combine, exponentials, project};
use super::prior::{Prior, TERMS};
use crate::numerics::vector::{self, dot};
use crate::species::Spectrum;

/// The spline cannot follow a spectrum to more digits than so many species would give.
const MOST_TRUSTED: f64 = 1e6;

/// How many species were seen 1, 2, ... times. Each number is Poisson, with a power of `trust`.
pub struct Counts {
    species: [f64; FITTED],
    pub trust: [f64; FITTED],
}

/// A curve on the way to the posterior's mode.
pub struct Point {
    /// The multiples of the prior's terms.
    pub place: [f64; TERMS],
    pub logs: Nodes,
    pub species: Nodes,
    pub expected: [f64; FITTED],
    log_posterior: f64,
}

impl Point {
    /// The derivative of the log of an expected count, 0 for the singletons, by each log height.
    pub fn shares(&self, count: usize) -> Nodes {
        let (chances, unit) = (&SIGHTINGS[count + 1], self.expected[count].recip());
        from_fn(|node| chances[node] * self.species[node] * unit)
    }
}

/// The mode under one outline and roughness.
pub struct Mode {
    pub prior: Prior,
    pub point: Point,
    pub precision: Llt<f64>,
    pub log_evidence: f64,
}

impl Counts {
    /// `None` if the rare species are too few to show a curve.
    pub fn of(seen: &Spectrum) -> Option<Self> {
        let mut species = [0.0; FITTED];
        for &(size, number) in seen.classes().iter().filter(|class| class.0 <= FITTED as f64) {
            species[size as usize - 1] += number;
        }
        let trust = species.map(|each| 1.0 / (1.0 + each / MOST_TRUSTED));
        // Where hardly any species repeats, the rates lie below the lattice.
        let repeats = vector::sum(&species[1..]) >= 1e-3 * species[0];
        (repeats && vector::sum(&species[..3]) >= 6.0 && vector::sum(&species[2..]) >= 2.0)
            .then_some(Self { species, trust })
    }

    fn point(&self, prior: &Prior, place: [f64; TERMS]) -> Point {
        let logs = combine(prior.mean, place, &prior.terms);
        let species = exponentials(logs);
        let expected: [f64; FITTED] =
            vector::dots(from_fn(|count| &SIGHTINGS[count + 1][..]), &species);
        let fit = |count: usize| {
            self.trust[count] * (self.species[count] * expected[count].ln() - expected[count])
        };
        let log_posterior = (0..FITTED).map(fit).sum::<f64>() - dot(&place, &place) / 2.0;
        Point { place, logs, species, expected, log_posterior }
    }

    /// The precision of the multiples at a `point`, and the Gauss-Newton step from it.
    fn step(&self, prior: &Prior, point: &Point) -> Option<(Llt<f64>, [f64; TERMS])> {
        let mut precision: [[f64; TERMS]; TERMS] =
            from_fn(|row| from_fn(|column| f64::from(row == column)));
        let mut gradient = Mat::from_fn(TERMS, 1, |term, _| -point.place[term]);
        for count in 0..FITTED {
            let (seen, expected) = (self.species[count], point.expected[count]);
            // Far too few are expected: this weight aims the step at the count, not way beyond it.
            let weight = if seen > 2.0 * expected {
                (seen - expected) / (seen / expected).ln()
            } else {
                expected
            };
            let slopes = project(&prior.terms, &point.shares(count));
            for (term, row) in precision.iter_mut().enumerate() {
                let slope = self.trust[count] * slopes[term];
                gradient[(term, 0)] += slope * (seen - expected);
                row.iter_mut()
                    .zip(slopes)
                    .for_each(|(entry, other)| *entry += weight * slope * other);
            }
        }
        let precision = Mat::from_fn(TERMS, TERMS, |row, column| precision[row][column])
            .llt(Side::Lower)
            .ok()?;
        precision.solve_in_place(&mut gradient);
        Some((precision, from_fn(|term| gradient[(term, 0)])))
    }

    /// Climbs to the mode from the multiples at `start`.
    pub fn climb(&self, mut prior: Prior, start: [f64; TERMS]) -> Option<Mode> {
        let expected = self.point(&prior, [0.0; TERMS]).expected;
        let level = (vector::sum(&self.species) / vector::sum(&expected)).ln();
        prior.mean = prior.mean.map(|log| log + level);
        let mut point = self.point(&prior, start);
        let (mut precision, mut step) = self.step(&prior, &point)?;
        for _ in 0..60 {
            let at =
                |halvings| from_fn(|term| point.place[term] + step[term] * 0.5f64.powi(halvings));
            let mut trials = (0..12).map(|halvings| self.point(&prior, at(halvings)));
            let Some(next) = trials.find(|next| next.log_posterior > point.log_posterior) else {
                break;
            };
            let gain = next.log_posterior - point.log_posterior;
            point = next;
            (precision, step) = self.step(&prior, &point)?;
            if gain < 0.01 {
                break;
            }
        }
        let narrowing: f64 = (0..TERMS).map(|term| precision.L()[(term, term)].ln()).sum();
        let log_evidence = point.log_posterior - narrowing;
        log_evidence.is_finite().then_some(Mode { prior, point, precision, log_evidence })
    }

    /// The typical rate of the species seen at least so often, by Robbins's formula.
    pub fn typical_rate(&self, at_least: usize) -> f64 {
        let items: f64 =
            (at_least..FITTED).map(|count| (count + 1) as f64 * self.species[count]).sum();
        items / vector::sum(&self.species[at_least - 1..FITTED - 1]).max(1.0)
    }
}
