//! A finite mixture: one draw of the population, or the mean of many.

use super::{Law, TILE, Tile};
use crate::Result;
use crate::engine::{Engine, Purpose, Watch};
use crate::error::require;
use crate::latent::Ask;
use crate::latent::triangle::add_scaled;
use crate::numerics::{random, vector};
use crate::population::Table;

#[derive(Clone, Debug, Default)]
pub struct Blend {
    pub weights: Vec<f64>,
    pub laws: Vec<Law>,
}

impl Blend {
    pub fn push(&mut self, weight: f64, law: Law) {
        self.weights.push(weight);
        self.laws.push(law);
    }

    /// Adds the components of `other`, with `share` times their weights.
    pub fn absorb(&mut self, other: Self, share: f64) {
        for (weight, law) in other.weights.into_iter().zip(other.laws) {
            match (self.laws.first_mut(), law) {
                // A mixture of these is one of them, so one is kept.
                (Some(Law::Categorical(mean, _)), Law::Categorical(shares, _)) => {
                    let before = self.weights[0];
                    self.weights[0] += share * weight;
                    let kept = before / self.weights[0].max(f64::MIN_POSITIVE);
                    mean.iter_mut().for_each(|each| *each *= kept);
                    add_scaled(mean, 1.0 - kept, &shares);
                }
                (_, law) => self.push(share * weight, law),
            }
        }
        if let Some(Law::Categorical(mean, _)) = self.laws.first_mut() {
            self.laws[0] = Law::categorical(std::mem::take(mean));
        }
    }

    pub fn to_numbers(&self) -> Vec<f64> {
        let mut numbers = Vec::new();
        for (&weight, law) in self.weights.iter().zip(&self.laws) {
            numbers.push(weight);
            law.write(&mut numbers);
        }
        numbers
    }

    pub fn from_numbers(mut numbers: &[f64]) -> Result<Self> {
        let mut blend = Self::default();
        while let Some(&weight) = numbers.split_off_first() {
            blend.weights.push(weight);
            blend.laws.extend(Law::take(&mut numbers));
        }
        require!(
            !blend.laws.is_empty() && blend.laws.len() == blend.weights.len(),
            "these numbers are not a mixture"
        );
        Ok(blend)
    }

    fn columns(&self) -> usize {
        self.laws[0].bell().map_or(1, |bell| bell.mean.len())
    }

    /// Reads the log density, the cdf or the quantile at each of the `values`, or the moments.
    pub fn read(&self, ask: Ask, values: &[f64], watch: &Watch, out: &mut [f64]) -> Result<()> {
        let each = |out: &mut [f64], read: fn(&Self, f64) -> f64| {
            out.iter_mut().zip(values).try_for_each(|(out, &value)| {
                *out = read(self, value);
                watch.check()
            })
        };
        match ask {
            Ask::LogDensity => self.log_densities(Table::new(values, self.columns())?, watch, out),
            Ask::Cdf => each(out, Self::cdf),
            Ask::Quantile => each(out, Self::quantile),
            Ask::Moments => {
                self.moments(out);
                Ok(())
            }
            _ => ask.refuse(),
        }
    }

    /// [`Blend::read`] on the engine's threads. [`Ask::Future`] gives independent draws.
    pub fn spread(&self, engine: &mut Engine, ask: Ask, at: &[f64], out: &mut [f64]) -> Result<()> {
        let (columns, size) = (self.columns(), self.laws.len() as f64);
        if ask == Ask::Future {
            let mut cumulative = self.weights.clone();
            vector::accumulate(&mut cumulative);
            return engine.fill(Purpose::Walk, 50.0, (out, columns), |path, row| {
                let index = random::locate(&cumulative, random::uniform(&mut path.rng));
                self.laws[index].sample(&mut path.rng, row);
                Ok(())
            });
        }
        let (cost, block, width) = match ask {
            Ask::LogDensity => (columns as f64, 8 * TILE, columns),
            Ask::Cdf => (30.0, 1, 1),
            Ask::Quantile => (2000.0, 1, 1),
            _ => return self.read(ask, at, &Watch::default(), out),
        };
        require!(at.len() == out.len() * width, "there must be a point for each result");
        engine.fill_blocks(Purpose::Jump, cost * size, block, (out, 1), |paths, out| {
            self.read(ask, &at[paths[0].slot * width..][..out.len() * width], paths[0].watch, out)
        })
    }

    fn log_densities(&self, points: Table, watch: &Watch, out: &mut [f64]) -> Result<()> {
        let log_weights: Vec<_> = self.weights.iter().map(|weight| weight.ln()).collect();
        let mut tile = Tile::new(points.columns());
        for (index, out) in out.chunks_mut(TILE).enumerate() {
            watch.check()?;
            let rows = index * TILE..index * TILE + out.len();
            tile.weigh((points, rows), &self.laws, &log_weights);
            let mut totals = [0.0; TILE];
            tile.relative.iter().for_each(|weights| add_scaled(&mut totals, 1.0, weights));
            for (lane, out) in out.iter_mut().enumerate() {
                *out = tile.log_top[lane] + totals[lane].ln();
            }
        }
        Ok(())
    }

    fn cdf(&self, x: f64) -> f64 {
        if x == f64::INFINITY {
            return 1.0;
        }
        let parts = self.weights.iter().zip(&self.laws).map(|(weight, law)| weight * law.cdf(x));
        parts.sum::<f64>().min(1.0)
    }

    /// By bisection, on a scale that reaches far tails in as few steps as the bulk.
    fn quantile(&self, level: f64) -> f64 {
        let discrete = self.laws[0].bell().is_none();
        if level <= 0.0 || level >= 1.0 {
            return if discrete && level <= 0.0 { 0.0 } else { (level - 0.5) * f64::INFINITY };
        }
        let (mut low, mut high) = (if discrete { -1.0 } else { -80.0 }, 80.0_f64);
        while high - low > 1e-13 && !(discrete && high.sinh() - low.sinh() < 1.0) {
            let middle = (low + high) / 2.0;
            *(if self.cdf(middle.sinh()) < level { &mut low } else { &mut high }) = middle;
        }
        if discrete { high.sinh().floor() } else { high.sinh() }
    }

    fn moments(&self, out: &mut [f64]) {
        out.fill(0.0);
        let (means, variances) = out.split_at_mut(self.columns());
        let weighted = || self.weights.iter().copied().zip(&self.laws);
        weighted().for_each(|(weight, law)| add_scaled(means, weight, &law.means()));
        for (weight, law) in weighted() {
            add_scaled(variances, weight, &law.variances());
            for ((variance, mean), own) in variances.iter_mut().zip(&*means).zip(law.means()) {
                *variance += weight * (own - mean).powi(2);
            }
        }
    }
}
