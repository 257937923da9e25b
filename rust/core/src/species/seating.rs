//! Pitman and Yor's seating rule. At discount 0 it is the Chinese restaurant process.

use super::Spectrum;
use crate::Result;
use crate::engine::Stream;
use crate::error::require;
use crate::numerics::random;
use crate::numerics::special::ln_rising;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PitmanYor {
    pub discount: f64,
    pub concentration: f64,
}

/// Which parameters [`PitmanYor::update`] moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Learn {
    pub discount: bool,
    pub concentration: bool,
}

impl PitmanYor {
    pub fn new(discount: f64, concentration: f64) -> Result<Self> {
        require!((0.0..1.0).contains(&discount), "the discount is {discount}, not in [0, 1)");
        require!(
            concentration > -discount && concentration.is_finite(),
            "the concentration is {concentration}, which must exceed minus the discount {discount}"
        );
        Ok(Self { discount, concentration })
    }

    /// The weight of joining a block of `size` items.
    #[inline]
    pub fn join(&self, size: f64) -> f64 {
        size - self.discount
    }

    /// The weight of opening a block beside `blocks` others.
    ///
    /// With no others it is 1, since the concentration alone may be zero or negative.
    #[inline]
    pub fn open(&self, blocks: f64) -> f64 {
        if blocks > 0.0 { self.concentration + blocks * self.discount } else { 1.0 }
    }

    /// The sum of all the weights once `items` are seated.
    #[inline]
    pub fn total(&self, items: f64) -> f64 {
        if items > 0.0 { self.concentration + items } else { 1.0 }
    }

    /// ln V(`items`, `blocks`): the part of the EPPF that does not depend on the blocks' sizes.
    pub fn log_weight(&self, items: f64, blocks: f64) -> f64 {
        if items == 0.0 {
            return 0.0;
        }
        let (first, more) = (self.open(1.0), blocks - 1.0);
        let opened = if self.discount > 1e-30 * first {
            more * self.discount.ln() + ln_rising(first / self.discount, more)
        } else {
            more * first.ln()
        };
        opened - ln_rising(self.concentration + 1.0, items - 1.0)
    }

    /// The log probability of one partition with these block sizes.
    pub fn log_eppf(&self, sizes: &Spectrum) -> f64 {
        self.log_weight(sizes.items(), sizes.blocks()) + sizes.log_repeats(self.discount)
    }

    /// One slice-sampling step for each parameter to `learn`, given independent `partitions`.
    pub fn update(
        &mut self,
        partitions: &[Spectrum],
        learn: Learn,
        prior: ConcentrationPrior,
        rng: &mut Stream,
    ) {
        let log_posterior = |discount: f64, concentration: f64| {
            Self::new(discount, concentration).map_or(f64::NEG_INFINITY, |rule| {
                let fit: f64 = partitions.iter().map(|sizes| rule.log_eppf(sizes)).sum();
                if learn.concentration { fit + prior.log_density(rule.open(1.0)) } else { fit }
            })
        };
        if learn.discount {
            let density = |discount| log_posterior(discount, self.concentration);
            self.discount = slice_step(self.discount, 0.5, density, rng);
        }
        if learn.concentration {
            let discount = self.discount;
            let density = |log: f64| log_posterior(discount, log.exp() - discount) + log;
            self.concentration =
                slice_step(self.open(1.0).ln(), 2.0, density, rng).exp() - discount;
        }
    }
}

/// The prior on x = concentration + discount. That on the discount is uniform.
#[derive(Clone, Copy, Debug)]
pub enum ConcentrationPrior {
    /// The density 1/(1 + x)².
    Heavy,
    /// Exponential at this rate, for hidden clusters. Many like clusters fit as well as one, so a
    /// heavier tail would let their number run away.
    Light(f64),
}

impl ConcentrationPrior {
    fn log_density(self, x: f64) -> f64 {
        match self {
            Self::Heavy => -2.0 * x.ln_1p(),
            Self::Light(rate) => -rate * x,
        }
    }
}

/// One step of Neal's slice sampler from `start`, stepping out by `width`.
pub fn slice_step(
    start: f64,
    width: f64,
    log_density: impl Fn(f64) -> f64,
    rng: &mut Stream,
) -> f64 {
    const MOST_WIDTHS: f64 = 32.0;
    let level = log_density(start) - random::exponential(rng);
    let mut low = start - width * random::uniform(rng);
    let mut high = low + width;
    let leftward = (MOST_WIDTHS * random::uniform(rng)).floor();
    let (floor, ceiling) = (low - leftward * width, high + (MOST_WIDTHS - 1.0 - leftward) * width);
    while low > floor + width / 2.0 && log_density(low) > level {
        low -= width;
    }
    while high < ceiling - width / 2.0 && log_density(high) > level {
        high += width;
    }
    // The bracket shrinks to `start`, so a density that is NaN cannot hold this loop for ever.
    while high - low > 1e-12 * (width + start.abs()) {
        let proposal = low + (high - low) * random::uniform(rng);
        if log_density(proposal) > level {
            return proposal;
        }
        *(if proposal < start { &mut low } else { &mut high }) = proposal;
    }
    start
}
