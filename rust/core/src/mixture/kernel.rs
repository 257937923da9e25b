//! Kernels on a grid, and Newton's rule on observed data: (5.2) of Fortini and Petrone.

use std::f64::consts::TAU;

use fearless_simd::{Level, dispatch, f64x8, prelude::*};

use crate::Result;
use crate::engine::Watch;
use crate::error::require;
use crate::numerics::exp::exp;
use crate::numerics::special::ln_gamma;
use crate::population::Table;

/// A weight never falls below this, where arithmetic would turn slow and it could not return.
const FAINTEST: f64 = 1e-150;

#[derive(Clone, Copy)]
enum Family {
    Normal,
    Poisson,
    Binomial,
}

/// The law of an observation at each point of a grid.
///
/// An observation is a value and its size: a normal's scale, a count's exposure, or its trials.
pub struct Kernel {
    family: Family,
    points: usize,
    /// Three coefficients for each point. The last point fills up the last vector.
    terms: Vec<[[f64; 8]; 3]>,
}

impl Kernel {
    /// An observation's scale is its size times the point's own.
    pub fn normal(locations: &[f64], scales: &[f64]) -> Result<Self> {
        require!(locations.len() == scales.len(), "each location needs a scale");
        Self::new(Family::Normal, locations.len(), |point| {
            [locations[point], scales[point].recip(), -scales[point].ln()]
        })
    }

    pub fn poisson(rates: &[f64]) -> Result<Self> {
        Self::new(Family::Poisson, rates.len(), |point| [ln(rates[point]), -rates[point], 0.0])
    }

    pub fn binomial(chances: &[f64]) -> Result<Self> {
        Self::new(Family::Binomial, chances.len(), |point| {
            [ln(chances[point]), (-chances[point]).ln_1p().max(ln(0.0)), 0.0]
        })
    }

    fn new(family: Family, points: usize, terms: impl Fn(usize) -> [f64; 3]) -> Result<Self> {
        require!(points > 0, "the grid must hold at least one point");
        let vector = |first: usize| {
            let lanes: [_; 8] = std::array::from_fn(|lane| terms((first + lane).min(points - 1)));
            [0, 1, 2].map(|term| lanes.map(|lane| lane[term]))
        };
        Ok(Self { family, points, terms: (0..points).step_by(8).map(vector).collect() })
    }

    /// Stores a row of log densities for each row (value, size) of `data`.
    pub fn log_densities(&self, data: Table, out: &mut [f64]) -> Result<()> {
        require!(data.columns() == 2 && out.len() == data.rows() * self.points, "wrong shapes");
        let mut logs = vec![[0.0; 8]; self.terms.len()];
        for (index, row) in out.chunks_exact_mut(self.points).enumerate() {
            dispatch!(Level::new(), simd => self.fill(simd, data.row(index), &mut logs));
            let shared = self.shared(data.row(index));
            for (to, log) in row.iter_mut().zip(logs.as_flattened()) {
                *to = log + shared;
            }
        }
        Ok(())
    }

    /// Takes a step of each of the `weights` on the rows of `data`, and returns their log evidence.
    ///
    /// Without a `kernel`, a row is an observation's log density at each point.
    pub fn learn(
        kernel: Option<&Self>,
        mixing: &mut [f64],
        data: Table,
        weights: &[f64],
        watch: &Watch,
    ) -> Result<f64> {
        let points = mixing.len();
        let expected = kernel.map_or((points, points), |kernel| (kernel.points, 2));
        require!(
            (points, data.columns()) == expected && data.rows() == weights.len(),
            "the data do not fit this grid"
        );
        let mut padded = vec![[0.0; 8]; points.div_ceil(8)];
        padded.as_flattened_mut()[..points].copy_from_slice(mixing);
        let evidence = dispatch!(Level::new(), simd => steps(simd, kernel, &mut padded, data, weights, watch))?;
        require!(
            evidence.is_finite(),
            "x holds a value that is impossible at every point of the grid; widen the grid"
        );
        mixing.copy_from_slice(&padded.as_flattened()[..points]);
        Ok(evidence)
    }

    /// Stores the part of the log density that varies with the point, and returns its largest value.
    #[inline(always)]
    fn fill<S: Simd>(&self, simd: S, observation: &[f64], logs: &mut [[f64; 8]]) -> f64 {
        let (x, size) = (observation[0], observation[1]);
        let mut highest = f64x8::splat(simd, f64::NEG_INFINITY);
        if let Family::Normal = self.family {
            let factor = -0.5 / size / size;
            for (slots, [location, precision, height]) in logs.iter_mut().zip(&self.terms) {
                let z = (load(simd, location) - x) * load(simd, precision);
                let log = (z * z).mul_add(factor, load(simd, height));
                log.store_array(slots);
                highest = highest.max(log);
            }
        } else {
            let rest = if let Family::Poisson = self.family { size } else { size - x };
            for (slots, [first, second, _]) in logs.iter_mut().zip(&self.terms) {
                let log = load(simd, first).mul_add(x, load(simd, second) * rest);
                log.store_array(slots);
                highest = highest.max(log);
            }
        }
        highest.reduce_max()
    }

    /// The rest of the log density.
    fn shared(&self, observation: &[f64]) -> f64 {
        let (x, size) = (observation[0], observation[1]);
        match self.family {
            Family::Normal => -(size * TAU.sqrt()).ln(),
            Family::Poisson => x * size.ln() - ln_gamma(x + 1.0),
            Family::Binomial => ln_gamma(size + 1.0) - ln_gamma(size - x + 1.0) - ln_gamma(x + 1.0),
        }
    }
}

/// A logarithm that stays finite at zero, so that no events times it is zero.
fn ln(x: f64) -> f64 {
    x.max(f64::MIN_POSITIVE).ln()
}

#[inline(always)]
fn load<S: Simd>(simd: S, values: &[f64; 8]) -> f64x8<S> {
    f64x8::load_array_ref(simd, values)
}

#[inline(always)]
fn steps<S: Simd>(
    simd: S,
    kernel: Option<&Kernel>,
    mixing: &mut [[f64; 8]],
    data: Table,
    weights: &[f64],
    watch: &Watch,
) -> Result<f64> {
    let mut row = vec![[0.0; 8]; mixing.len()];
    let (mut evidence, mut product) = (0.0, 1.0);
    for (index, &weight) in weights.iter().enumerate() {
        watch.check()?;
        let highest = if let Some(kernel) = kernel {
            kernel.fill(simd, data.row(index), &mut row)
        } else {
            let (given, padding) = row.as_flattened_mut().split_at_mut(data.columns());
            given.copy_from_slice(data.row(index));
            padding.fill(f64::NEG_INFINITY);
            given.iter().copied().fold(f64::NEG_INFINITY, f64::max)
        };
        let mut total = f64x8::splat(simd, 0.0);
        for (slots, masses) in row.iter_mut().zip(&*mixing) {
            let joint = exp(simd, load(simd, slots) - highest) * load(simd, masses);
            joint.store_array(slots);
            total += joint;
        }
        let total = total.reduce_sum();
        // One logarithm serves many steps.
        (evidence, product) = (evidence + highest, product * total);
        if product < FAINTEST {
            (evidence, product) = (evidence + f64::ln(product), 1.0);
        }
        for (masses, joint) in mixing.iter_mut().zip(&row) {
            let old = load(simd, masses);
            let new = load(simd, joint).mul_add(weight / total, old * (1.0 - weight));
            new.max(old.min(FAINTEST)).store_array(masses);
        }
    }
    let shared = |index| kernel.map_or(0.0, |kernel| kernel.shared(data.row(index)));
    Ok(evidence + product.ln() + (0..data.rows()).map(shared).sum::<f64>())
}
