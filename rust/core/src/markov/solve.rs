//! Stationary laws and hitting problems: by elimination where that is cheap, else by iteration.

use super::matrix::{add_scaled, normalise};
use super::{Band, Matrix};
use crate::engine::Watch;
use crate::numerics::vector::{dot, sum};
use crate::{Error, Result};

/// Elimination is chosen at once if it costs no more nanoseconds for each listed chance.
const CHEAP_PER_ENTRY: f64 = 20.0;
const CHEAP: f64 = 1e5;
const MOST_BAND_NUMBERS: f64 = (1 << 25) as f64;
const MOST_ITERATIONS: usize = 3000;
const TOLERANCE: f64 = 1e-12;

pub struct Solver<'a> {
    pub matrix: &'a Matrix,
    pub watch: &'a Watch,
    /// Where each row goes in an order that keeps the band narrow.
    places: Option<&'a [usize]>,
    reach: usize,
}

impl<'a> Solver<'a> {
    pub fn new(matrix: &'a Matrix, places: Option<&'a [usize]>, watch: &'a Watch) -> Self {
        if matrix.full || matrix.rest.is_some() {
            return Self { matrix, watch, places: None, reach: matrix.rows() - 1 };
        }
        let solver = Self { matrix, watch, places, reach: 0 };
        let distances = (0..matrix.rows()).flat_map(|row| {
            let (solver, shift) = (&solver, matrix.shift(row));
            let entries = matrix.listed.entries(row);
            entries.map(move |(state, _)| solver.place(row).abs_diff(solver.place(shift + state)))
        });
        Self { reach: distances.max().unwrap_or(0), ..solver }
    }

    fn place(&self, row: usize) -> usize {
        self.places.map_or(row, |places| places[row])
    }

    fn in_row_order(&self, placed: Vec<f64>) -> Vec<f64> {
        match self.places {
            Some(places) => places.iter().map(|&at| placed[at]).collect(),
            None => placed,
        }
    }

    pub(super) fn cheap(&self) -> bool {
        let entries = self.matrix.listed.values.len() as f64;
        let (cost, _) = Band::demands(self.matrix.rows(), self.reach);
        cost <= CHEAP + CHEAP_PER_ENTRY * entries + 100.0 * self.matrix.rows() as f64
    }

    /// The eliminated chain that ends at `stops`, and with chance `leak` at every step.
    pub(super) fn band(&self, stops: &[usize], leak: f64) -> Result<Band> {
        let (matrix, size) = (self.matrix, self.matrix.rows());
        if Band::demands(size, self.reach).1 > MOST_BAND_NUMBERS && !self.cheap() {
            return Err(Error::Invalid(format!(
                "this chain of {size} states mixes too slowly for iteration, and is too large for \
                 elimination; merge some states, or give a sparse base= of the possible moves"
            )));
        }
        let mut band = Band::new(size, self.reach);
        band.exits.fill(leak);
        for row in 0..size {
            let (rates, shift) = (band.row(self.place(row)), matrix.shift(row));
            if self.places.is_none() {
                matrix.add_row(row, 1.0, &mut rates[shift..]);
            } else {
                for (state, chance) in matrix.listed.entries(row) {
                    rates[self.place(shift + state)] += chance;
                }
            }
        }
        stops.iter().for_each(|&row| band.stop_at(self.place(row)));
        band.eliminate(self.watch)?;
        Ok(band)
    }

    /// `Band::solve`, in the order of the matrix's rows.
    pub(super) fn solve_with(&self, band: &Band, rewards: &[f64]) -> Vec<f64> {
        let mut placed = vec![0.0; rewards.len()];
        rewards.iter().enumerate().for_each(|(row, &reward)| placed[self.place(row)] = reward);
        band.solve(&mut placed);
        self.in_row_order(placed)
    }

    /// The long-run share of each row. The chain must have a single closed class.
    pub fn stationary(&self) -> Result<Vec<f64>> {
        if !self.cheap() {
            let size = self.matrix.rows();
            let even = vec![1.0 / size as f64; size];
            let imbalance = |law: &[f64]| {
                let (mut next, level) = (self.matrix.advance(law), sum(law) / size as f64);
                next.iter_mut().zip(law).for_each(|(next, mass)| *next = mass - *next + level);
                next
            };
            if let Some(mut law) = self.iterate(&imbalance, &even)? {
                normalise(&mut law);
                return Ok(law);
            }
        }
        Ok(self.in_row_order(self.band(&[], 0.0)?.stationary()))
    }

    /// For each set of `rewards`, the total expected from each row up to the first of the `stops`,
    /// whose own reward counts once.
    pub fn totals(&self, stops: &[usize], rewards: &[Vec<f64>]) -> Result<Vec<Vec<f64>>> {
        if !self.cheap() {
            let gain = |totals: &[f64]| {
                let mut next = self.matrix.expect(totals);
                stops.iter().for_each(|&row| next[row] = 0.0);
                next.iter_mut().zip(totals).for_each(|(next, total)| *next = total - *next);
                next
            };
            let solved = rewards.iter().map(|rewards| self.iterate(&gain, rewards));
            if let Some(mut totals) = solved.collect::<Result<Option<Vec<_>>>>()? {
                for (totals, rewards) in totals.iter_mut().zip(rewards) {
                    stops.iter().for_each(|&row| totals[row] = rewards[row]);
                }
                return Ok(totals);
            }
        }
        let band = self.band(stops, 0.0)?;
        Ok(rewards.iter().map(|rewards| self.solve_with(&band, rewards)).collect())
    }

    /// The solution of `apply`(x) = `wanted`, which cannot be negative, by van der Vorst's
    /// stabilised biconjugate gradients. It gives up once elimination would have been quicker.
    fn iterate(
        &self,
        apply: &dyn Fn(&[f64]) -> Vec<f64>,
        wanted: &[f64],
    ) -> Result<Option<Vec<f64>>> {
        let size = wanted.len();
        let step_cost = self.matrix.listed.values.len() as f64 + 10.0 * size as f64;
        let most = (Band::demands(size, self.reach).0 / step_cost) as usize + 10;
        // An irregular shadow, since a constant one is an eigenvector and stalls the method.
        let shadow: Vec<_> = (0..size).map(|row| (row as f64 * 0.618_034).fract() - 0.4).collect();
        let mut solution = vec![0.0; size];
        let (mut residual, mut direction) = (wanted.to_vec(), wanted.to_vec());
        let (mut overlap, scale) = (dot(&shadow, wanted), dot(wanted, wanted));
        for _ in 0..most.min(MOST_ITERATIONS) {
            self.watch.check()?;
            let moved = apply(&direction);
            let stride = overlap / dot(&shadow, &moved);
            add_scaled(&mut solution, stride, &direction);
            add_scaled(&mut residual, -stride, &moved);
            let turned = apply(&residual);
            let smoothing = dot(&turned, &residual) / dot(&turned, &turned).max(f64::MIN_POSITIVE);
            add_scaled(&mut solution, smoothing, &residual);
            add_scaled(&mut residual, -smoothing, &turned);
            let left = dot(&residual, &residual);
            if left.is_nan() || left <= TOLERANCE * TOLERANCE * scale {
                break;
            }
            let next = dot(&shadow, &residual);
            let keep = next / overlap * stride / smoothing;
            overlap = next;
            for ((direction, residual), moved) in direction.iter_mut().zip(&residual).zip(&moved) {
                *direction = residual + keep * (*direction - smoothing * moved);
            }
        }
        // The running residual drifts from the true one, so judge by the latter.
        let mut error = apply(&solution);
        add_scaled(&mut error, -1.0, wanted);
        solution.iter_mut().for_each(|value| *value = value.max(0.0));
        Ok((dot(&error, &error) <= 1e-14 * scale).then_some(solution))
    }
}
