//! Completes the data by Pólya's urn, and repeats Newton's update, averaged over that population,
//! until it stands still. The averaged update is the EM algorithm, here with Nesterov's momentum.

use fearless_simd::{Level, dispatch, prelude::*};

use super::operator::{Across, Operator, PATHS};
use super::urn;
use crate::Result;
use crate::engine::{Engine, Purpose, Stream, Watch};
use crate::error::require;
use crate::numerics::vector::sum;
use crate::population::Table;

/// A weight never falls below this, so that it can return.
const FAINTEST: f32 = 1e-14;

pub struct Converged<'a> {
    /// A row for each bin of the data and a column for each point. Each row's largest entry is one.
    pub likelihoods: Table<'a>,
    pub counts: &'a [f64],
    /// The urn's further balls, which stand for points of the grid. Their shares are the first guess.
    pub prior: &'a [f64],
    /// If given, each path starts from the first guess reweighted by an urn with these balls.
    pub start_balls: Option<&'a [f64]>,
    pub iterations: usize,
}

impl Converged<'_> {
    /// Stores each path's mixing distribution at the `horizon`, or else in the limit.
    pub fn ends(&self, engine: &mut Engine, horizon: Option<u64>, out: &mut [f64]) -> Result<()> {
        let (bins, points) = (self.counts.len(), self.prior.len());
        require!(
            (self.likelihoods.rows(), self.likelihoods.columns()) == (bins, points)
                && self.start_balls.is_none_or(|balls| balls.len() == points),
            "the likelihoods do not fit the bins and the grid"
        );
        // A lone observation's bin keeps a likelihood near 1/n, so this much cannot matter.
        let negligible = (1e-3 / sum(self.counts)).clamp(1e-12, 1e-6);
        let operator = Operator::new((bins, points), negligible, |bin, point| {
            self.likelihoods.row(bin)[point]
        });
        let balls = [self.counts, self.prior].concat();
        let cost = operator.cost() * self.iterations as f64 + 10.0 * balls.len() as f64;
        engine.fill_blocks(Purpose::Jump, cost, PATHS, (out, points), |paths, rows| {
            let (mut shares, mut drawn) = (Across::zeros(bins), vec![0.0; balls.len()]);
            let (mut mixing, mut observed) = (Across::zeros(points), [0.0; PATHS]);
            for (lane, (path, row)) in paths.iter_mut().zip(rows.chunks_mut(points)).enumerate() {
                urn::shares(&balls, horizon, &mut path.rng, &mut drawn);
                observed[lane] = sum(&drawn[..bins]);
                for (share, value) in shares.iter_mut().zip(&drawn[..bins]) {
                    share.0[lane] = (value / observed[lane]) as f32;
                }
                self.start(&mut path.rng, row);
                for (mass, &first) in mixing.iter_mut().zip(&*row) {
                    mass.0[lane] = FAINTEST.max(first as f32);
                }
                row.copy_from_slice(&drawn[bins..]);
            }
            if bins > 0 {
                self.settle(&operator, &shares, &mut mixing, paths[0].watch)?;
                for (lane, row) in rows.chunks_mut(points).enumerate() {
                    let masses = mixing[..points].iter().map(|mass| f64::from(mass.0[lane]));
                    let factor = observed[lane] / masses.clone().sum::<f64>();
                    row.iter_mut().zip(masses).for_each(|(to, mass)| *to += factor * mass);
                }
            }
            Ok(())
        })
    }

    fn start(&self, rng: &mut Stream, out: &mut [f64]) {
        if let Some(balls) = self.start_balls {
            urn::limit(balls, rng, out);
            for ((share, balls), prior) in out.iter_mut().zip(balls).zip(self.prior) {
                *share *= prior / balls;
            }
        } else {
            out.copy_from_slice(self.prior);
        }
        urn::normalise(out);
    }

    fn settle(
        &self,
        operator: &Operator,
        shares: &[Across],
        mixing: &mut [Across],
        watch: &Watch,
    ) -> Result<()> {
        let (mut ahead, mut factors) = (mixing.to_vec(), mixing.to_vec());
        let mut predicted = shares.to_vec();
        for iteration in 0..self.iterations {
            watch.check()?;
            operator.predict(&ahead, &mut predicted);
            operator.pull(shares, &mut predicted, &mut factors);
            let momentum = iteration as f32 / (iteration + 3) as f32;
            dispatch!(Level::new(), simd => advance(simd, &factors, momentum, mixing, &mut ahead));
        }
        Ok(())
    }
}

/// Takes the step from `ahead`, and looks ahead again along it.
#[inline(always)]
fn advance<S: Simd>(
    simd: S,
    factors: &[Across],
    momentum: f32,
    mixing: &mut [Across],
    ahead: &mut [Across],
) {
    for ((factor, mass), ahead) in factors.iter().zip(mixing).zip(ahead) {
        let next = (ahead.get(simd) * factor.get(simd)).max(FAINTEST);
        // A large jump is a correction, not a trend.
        let growth = (next / mass.get(simd).max(FAINTEST) - 1.0).max(-0.5).min(0.5);
        next.store_array(&mut mass.0);
        (next * growth.mul_add(momentum, 1.0)).store_array(&mut ahead.0);
    }
}
