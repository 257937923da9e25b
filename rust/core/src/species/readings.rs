//! The questions that can be put to a community, at its limit or after so many items.

use super::Spectrum;
use super::census::{Census, Group};
use super::contour::bisect;
use super::rates::Dust;
use crate::engine::Stream;
use crate::numerics::random::uniform;

#[derive(Clone, Debug)]
pub enum Reading {
    /// The species that the data lack, and that have at least so many items.
    New(f64),
    /// The species that have at least so many items.
    Richness(f64),
    /// That richness in samples of the ascending `sizes`, which begin with the data.
    Curve {
        at_least: f64,
        sizes: Vec<f64>,
    },
    /// The share of the species that the data lack.
    Unseen,
    Hill(f64),
    Entropy,
    /// The richness over size^discount, or over ln size at discount 0.
    Growth,
    /// How many more items leave this share unseen, on average.
    Effort(f64),
    /// The share of each seen species, of the first few new ones, and of all the rest.
    Weights {
        sticks: usize,
        composed: bool,
    },
    Parameters,
    /// ln T, and an exponential variate by which to accept or reject this future.
    Trial,
}

impl Reading {
    pub fn width(&self, seen: &Spectrum) -> usize {
        match self {
            Self::Curve { sizes, .. } => sizes.len(),
            Self::Weights { sticks, .. } => seen.blocks() as usize + sticks + 1,
            Self::Parameters | Self::Trial => 2,
            _ => 1,
        }
    }
}

/// A census read by its rates, which is the limit, or else by its counts.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub census: &'a Census,
    pub limit: bool,
}

impl View<'_> {
    fn weight(&self, group: &Group) -> f64 {
        if self.limit { group.rate } else { self.census.tracking.count(group.before, group.added) }
    }

    pub fn total(&self) -> f64 {
        let Self { census, limit } = self;
        if *limit {
            census.total_rate()
        } else {
            census.tracking.count(census.before, census.added)
        }
    }

    fn unseen_groups(&self) -> impl Iterator<Item = &Group> {
        self.census.groups.iter().filter(|group| group.before == 0.0)
    }

    /// The species with `at_least` so many items, among the new ones or among all.
    pub fn richness(&self, at_least: f64, only_new: bool) -> f64 {
        let Self { census, limit } = *self;
        let counted = |group: &&Group| {
            (!only_new || group.before == 0.0) && (limit || self.weight(group) >= at_least)
        };
        let listed: f64 = census.groups.iter().filter(counted).map(|group| group.species).sum();
        let seen = if only_new { 0.0 } else { census.heaps[0].species };
        listed + seen + census.heaps[1].species + if limit { census.dust.species } else { 0.0 }
    }

    pub fn unseen(&self) -> f64 {
        let listed: f64 =
            self.unseen_groups().map(|group| group.species * self.weight(group)).sum();
        let rest = if self.limit { self.census.dust.rate() } else { self.census.heaps[1].added };
        ((listed + rest) / self.total()).min(1.0)
    }

    /// The positive weights, each with its number of species, and the dust that counts.
    fn occupied(&self) -> (impl Iterator<Item = (f64, f64)> + Clone, Dust) {
        let weights = self.census.groups.iter().map(|group| (self.weight(group), group.species));
        let dust = if self.limit { self.census.dust } else { Dust::default() };
        (weights.filter(|pair| pair.0 > 0.0), dust)
    }

    pub fn entropy(&self) -> f64 {
        let ((weights, dust), total) = (self.occupied(), self.total());
        let term = |share: f64| if share > 0.0 { -share * share.ln() } else { 0.0 };
        let mut entropy: f64 = weights.map(|(weight, n)| n * term(weight / total)).sum();
        if dust.rate() > 0.0 {
            let depth = dust.step / ((1.0 + dust.power) * dust.step).exp_m1();
            entropy += dust.rate() / total * (depth + total.ln() - dust.first.1.ln());
        }
        entropy
    }

    pub fn hill(&self, order: f64) -> f64 {
        if order == 0.0 {
            return self.richness(1.0, false);
        }
        if (order - 1.0).abs() < 1e-7 {
            return self.entropy().exp();
        }
        let ((weights, dust), total) = (self.occupied(), self.total());
        let largest = weights.clone().fold(dust.first.1, |largest, pair| pair.0.max(largest));
        let sum: f64 = weights.map(|(weight, n)| n * (weight / largest).powf(order)).sum();
        (((sum + dust.sum(order, largest)).ln() + order * (largest / total).ln()) / (1.0 - order))
            .exp()
    }

    /// The fewest further items after which this community's expected unseen share is `wanted`.
    pub fn effort(&self, wanted: f64) -> f64 {
        let (total, dust) = (self.total(), self.census.dust);
        let cell =
            |g: &Group| (g.species * g.rate / total, (-(g.rate / total).min(1.0 - 1e-16)).ln_1p());
        let cells: Vec<_> = self.unseen_groups().map(cell).collect();
        let (fine, first) = (dust.rate() / total, dust.first.1 / total);
        let surplus = |items: f64| {
            let kept = |exponent: f64| if exponent < -40.0 { 0.0 } else { exponent.exp() };
            let mut left: f64 = cells.iter().map(|(share, log)| share * kept(items * log)).sum();
            if fine > 0.0 {
                // Passes over the cells of dust that so many items exhaust.
                let gone = ((items * first / 40.0).ln() / dust.step).floor().max(0.0);
                let (shrink, fall) = ((1.0 + dust.power) * dust.step, (-dust.step).exp());
                let (mut rest, mut hits) =
                    (fine * (-shrink * gone).exp(), items * first * fall.powf(gone));
                let share = -(-shrink).exp_m1();
                while hits > 1e-7 {
                    left += rest * share * kept(-hits);
                    (rest, hits) = (rest * (1.0 - share), hits * fall);
                }
                left += rest;
            }
            wanted - left
        };
        if surplus(0.0) >= 0.0 {
            return 0.0;
        }
        match [20.0, 80.0, 690.0f64].into_iter().find(|log| surplus(log.exp()) >= 0.0) {
            Some(most) => bisect(-1.0, most, 24, |log| surplus(log.exp())).exp().ceil(),
            None => f64::INFINITY,
        }
    }

    /// Fills `out` with the shares of the `seen`, of new species as they appear, and of the rest.
    pub fn weights(&self, seen: &Spectrum, out: &mut [f64], rng: &mut Stream) {
        let (census, total) = (self.census, self.total());
        let (named, sticks) = out.split_at_mut(seen.blocks() as usize);
        let sizes =
            seen.classes().iter().flat_map(|class| std::iter::repeat_n(class.0, class.1 as usize));
        named
            .iter_mut()
            .zip(sizes)
            .for_each(|(slot, size)| *slot = census.tracking.count(size, 0.0) / total);
        for group in
            census.groups.iter().filter(|g| g.before > 0.0 && (self.limit || g.added > 0.0))
        {
            named[group.cell] = self.weight(group) / total;
        }
        let mut pool: Vec<_> =
            self.unseen_groups().map(|g| (self.weight(g) / total, g.species)).collect();
        let mass = |pool: &[(f64, f64)]| pool.iter().fold(0.0, |sum, (share, n)| sum + share * n);
        let (leftover, sticks) = sticks.split_last_mut().expect("there is a slot for the rest");
        for (index, stick) in sticks.iter_mut().enumerate() {
            // Where the order was not drawn, species appear in proportion to their shares.
            let pick = if index < census.ordered {
                Some(index)
            } else {
                let mut position = uniform(rng) * mass(&pool);
                pool.iter().position(|(share, n)| {
                    position -= share * n;
                    position < 0.0
                })
            };
            *stick = pick.map_or(0.0, |pick| {
                pool[pick].1 -= 1.0;
                pool[pick].0
            });
        }
        *leftover = mass(&pool) + if self.limit { census.dust.rate() / total } else { 0.0 };
    }
}
