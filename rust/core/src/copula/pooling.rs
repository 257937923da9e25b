//! Updates by many observations at once, whose scores are gathered on a lattice.
//!
//! Sums of normal kernels over a lattice no wider than their spread equal their integrals to
//! 10⁻⁶ or better, so a pooled update costs a few dozen kernels however many it stands for.

use fearless_simd::{Level as Instructions, Simd, dispatch};

use super::points::{Column, observed};
use super::wide::{Real, Wide};
use super::{FARTHEST_OBSERVED, Kernel};

/// Kernels more than this many spreads from a point count as wholly on one side of it.
const BAND: f64 = 7.5;

/// Masses at evenly spaced scores. Their sum is the weight of the update.
pub struct Lattice {
    kernel: Kernel,
    first: f64,
    spacing: f64,
    pub masses: Vec<f64>,
    /// The total of the masses before each.
    before: Vec<f64>,
    after: Vec<f64>,
}

impl Lattice {
    fn new(kernel: Kernel, first: f64, spacing: f64, count: usize) -> Self {
        let (before, after) = (vec![0.0; count + 1], vec![0.0; count + 1]);
        Self { kernel, first, spacing, masses: vec![0.0; count], before, after }
    }

    /// Masses that stand for N(0, 1) and sum to one, on at most `most` cells moved by `shift` ≤ 1.
    pub fn normal(kernel: Kernel, most: usize, shift: f64) -> Self {
        const REACH: f64 = 6.5;
        let count = ((2.0 * REACH / (0.8 * kernel.spread)).ceil() as usize).min(most);
        let spacing = 2.0 * REACH / count as f64;
        let mut lattice = Self::new(kernel, shift * spacing - REACH, spacing, count);
        // Each mass is the last one times a factor that itself falls geometrically.
        let (mut mass, mut total) = (1.0, 0.0);
        let mut factor = (-spacing * (lattice.first + spacing / 2.0)).exp();
        let decay = (-spacing * spacing).exp();
        for slot in &mut lattice.masses {
            (*slot, total, mass, factor) = (mass, total + mass, mass * factor, factor * decay);
        }
        lattice.masses.iter_mut().for_each(|mass| *mass /= total);
        lattice
    }

    /// Shares `weight` among `scores`, and spreads each over its three nearest cells.
    ///
    /// A quadratic spline adds the same variance wherever the score falls, and the kernel is
    /// narrowed by just that much.
    pub fn gathering(kernel: Kernel, scores: &[f64], weight: f64) -> Self {
        let spacing = kernel.spread / 2.0;
        let spread = (kernel.spread.powi(2) - (kernel.correlation * spacing).powi(2) / 4.0).sqrt();
        let half = (FARTHEST_OBSERVED / spacing).ceil() + 2.0;
        let narrowed = Kernel { spread, ..kernel };
        let mut lattice = Self::new(narrowed, -half * spacing, spacing, 2 * half as usize + 1);
        let (each, density) = (weight / scores.len() as f64, spacing.recip());
        for &score in scores {
            let place = observed(score) * density + (half + 0.5);
            let cell = place as usize;
            let offset = place - cell as f64;
            let (left, right) = ((1.0 - offset).powi(2) / 2.0, offset * offset / 2.0);
            let masses = &mut lattice.masses[cell - 1..cell + 2];
            masses[0] += each * left;
            masses[1] += each * (1.0 - left - right);
            masses[2] += each * right;
        }
        lattice
    }

    pub fn update<T: Real>(&mut self, column: &mut Column<T>) {
        let count = self.masses.len();
        for cell in 0..count {
            self.before[cell + 1] = self.before[cell] + self.masses[cell];
            self.after[count - cell - 1] = self.after[count - cell] + self.masses[count - cell - 1];
        }
        dispatch!(Instructions::new(), simd => self.blend(simd, column));
        column.rescore();
    }

    #[inline(always)]
    fn blend<T: Real, S: Simd>(&self, simd: S, column: &mut Column<T>) {
        let Kernel { correlation, spread } = self.kernel;
        let (first, step) =
            (correlation * self.first / spread, correlation * self.spacing / spread);
        let count = self.masses.len();
        let keep = Wide::splat(simd, (1.0 - self.before[count]).max(0.0));
        for at in (0..column.score.len()).step_by(Wide::<T, S>::WIDTH) {
            let score = Wide::load(simd, &column.score, at);
            let scaled = score * spread.recip();
            let (low, high) = scaled.range();
            let start = (((low - BAND - first) / step) as usize).min(count);
            let end = (((high + BAND - first) / step + 1.0) as usize).clamp(start, count);
            let (mut below, mut above) =
                (keep.like(self.before[start]), keep.like(self.after[end]));
            let mut bells = keep.like(0.0);
            for cell in start..end {
                if self.masses[cell].abs() > 1e-24 {
                    let mass = keep.like(self.masses[cell]);
                    let (lower, upper, bell) = (scaled - (first + step * cell as f64)).normal();
                    below = lower.mul_add(mass, below);
                    above = upper.mul_add(mass, above);
                    bells = bell.mul_add(mass, bells);
                }
            }
            let factor = (score * score * 0.5).exp().mul_add(bells * spread.recip(), keep);
            column.blend(simd, at, [keep, below, above, factor]);
        }
    }
}
