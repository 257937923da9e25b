//! Families fitted to a spectrum, each weighted by its evidence, or else a free shape.

use super::Spectrum;
use super::family::{Data, Family, Law, Likelihood, Source};
use super::forecast::Forecast;
use super::free::{FreeShape, RARE};
use super::quadrature::{Grid, ROUGHLY, Surface};
use super::rates::total_rate;
use crate::Result;
use crate::engine::{Engine, Stream};
use crate::error::require;
use crate::numerics::special::ln_gamma;
use crate::numerics::{random, vector};

/// A family whose peak is this far below the best has no weight, and is not integrated.
const HOPELESS: f64 = 60.0;

pub struct Model {
    /// The data, which may be empty.
    pub seen: Spectrum,
    /// The data or else a first item, which says nothing of the parameters.
    pub(super) start: Spectrum,
    pub(super) data: Data,
    members: Vec<(Family, Option<Grid>)>,
    shares: Vec<f64>,
    log_evidence: f64,
    /// If there is one, there are no members.
    pub(super) free: Option<FreeShape>,
}

impl Model {
    /// The `families` are equally likely a priori.
    pub fn fit(families: &[Family], seen: Spectrum) -> Result<Self> {
        let start = if seen.items() > 0.0 { seen.clone() } else { Spectrum::from_sizes([1]) };
        let data = Data::of(&start);
        Self::integrate(families, seen, start, data)
    }

    /// A community of free shape, if the rare species are enough to show one. It has no evidence.
    pub fn fit_free(seen: Spectrum) -> Option<Self> {
        let (free, data) = (Some(FreeShape::fit(&seen)?), Data::of(&seen));
        let (members, shares) = Default::default();
        Some(Self {
            start: seen.clone(),
            seen,
            data,
            members,
            shares,
            log_evidence: f64::NAN,
            free,
        })
    }

    /// One Pitman-Yor law for all these independent `partitions`.
    pub fn fit_shared(family: Family, partitions: &[Spectrum]) -> Result<Self> {
        if partitions.is_empty() {
            return Self::fit(&[family], Spectrum::default());
        }
        let tally = |values: &mut dyn Iterator<Item = f64>| {
            Spectrum::from_sizes(values.map(|v| v as usize))
        };
        let sizes = partitions.iter().flat_map(|each| each.classes());
        let pooled = tally(&mut sizes.flat_map(|&(size, n)| std::iter::repeat_n(size, n as usize)));
        // ln V(n, k) is a function of n plus a function of k.
        let items = tally(&mut partitions.iter().map(Spectrum::items)).condensed();
        let blocks = tally(&mut partitions.iter().map(Spectrum::blocks)).condensed();
        let parts = (items.into_iter().map(|(n, times)| (n, 1.0, times)))
            .chain(blocks.into_iter().flat_map(|(k, times)| [(k, k, times), (k, 1.0, -times)]));
        let data = Data { parts: parts.collect(), ..Data::of(&pooled) };
        Self::integrate(&[family], pooled.clone(), pooled, data)
    }

    /// The log prior probability that so many `items` make so many `blocks`.
    pub fn log_blocks(family: Family, items: f64, blocks: f64) -> Result<f64> {
        require!(
            !matches!(family, Family::Lognormal { .. }),
            "lognormal weights have no such formula"
        );
        let surface = Likelihood { family, data: &Data::any(items, blocks), bayesian: true };
        Ok(Grid::new(&surface, surface.summit(ROUGHLY)).log_total())
    }

    fn integrate(families: &[Family], seen: Spectrum, start: Spectrum, data: Data) -> Result<Self> {
        let surface = |family| Likelihood { family, data: &data, bayesian: true };
        let summits: Vec<_> = families.iter().map(|&each| surface(each).summit(ROUGHLY)).collect();
        let best = summits.iter().fold(f64::NEG_INFINITY, |best, each| best.max(each.0.height));
        require!(best.is_finite(), "these data are impossible under this rule");
        let members: Vec<_> = (families.iter().zip(summits))
            .map(|(&family, summit)| {
                let hopeful = summit.0.height > best - HOPELESS;
                (family, hopeful.then(|| Grid::new(&surface(family), summit)))
            })
            .collect();
        let logs =
            members.iter().map(|each| each.1.as_ref().map_or(f64::NEG_INFINITY, Grid::log_total));
        let top = logs.clone().fold(f64::NEG_INFINITY, f64::max);
        let mut shares: Vec<_> = logs.map(|log| (log - top).exp()).collect();
        let total = vector::sum(&shares);
        shares.iter_mut().for_each(|share| *share /= total);
        let constant: f64 = start.classes().iter().map(|(size, n)| n * ln_gamma(*size)).sum();
        let log_evidence = top + (total / families.len() as f64).ln() + constant;
        Ok(Self { seen, start, data, members, shares, log_evidence, free: None })
    }

    /// The log probability of the partition.
    pub fn log_evidence(&self) -> f64 {
        if self.seen.items() > 1.0 { self.log_evidence } else { 0.0 }
    }

    /// The posterior probability of each family.
    pub fn shares(&self) -> &[f64] {
        &self.shares
    }

    /// The families that have any weight, with their grids and those weights.
    fn hopeful(&self) -> impl Iterator<Item = (Likelihood<'_>, &Grid, f64)> {
        self.members.iter().zip(&self.shares).filter_map(|((family, grid), &share)| {
            let surface = Likelihood { family: *family, data: &self.data, bayesian: true };
            Some((surface, grid.as_ref().filter(|_| share > 1e-14)?, share))
        })
    }

    /// Whether each of its futures is an urn's, which is far cheaper than a community.
    pub(super) fn has_urn(&self) -> bool {
        self.free.is_none()
            && self.hopeful().all(|each| !matches!(each.0.family, Family::Lognormal { .. }))
    }

    /// The lognormal family's law of the new species in so many items, if it is nearly normal.
    pub(super) fn forecast(&self, horizon: f64) -> Option<Forecast> {
        let (surface, grid, _) =
            self.hopeful().find(|each| matches!(each.0.family, Family::Lognormal { .. }))?;
        Forecast::new(
            |first, second| surface.law(grid.quantile(first, second)),
            &self.data,
            horizon,
        )
    }

    /// The posterior as weighted laws.
    pub fn laws(&self) -> impl Iterator<Item = (Law, f64)> + '_ {
        self.hopeful().flat_map(|(surface, grid, share)| {
            grid.nodes().map(move |(point, weight)| (surface.law(point), share * weight))
        })
    }

    pub fn draw(&self, rng: &mut Stream) -> Law {
        let mut position = random::uniform(rng);
        let mut chosen = None;
        for (surface, grid, share) in self.hopeful() {
            if position >= 0.0 {
                (chosen, position) = (Some((surface, grid)), position - share);
            }
        }
        let (surface, grid) = chosen.expect("the shares sum to one");
        surface.law(grid.draw(rng))
    }

    /// What one future comes from, and its law unless the shape is free.
    pub(super) fn source(&self, rng: &mut Stream) -> (Source, Option<Law>) {
        let law = self.free.is_none().then(|| self.draw(rng));
        (law.map_or(Source::Free, |law| law.source(&self.data, rng)), law)
    }

    /// The chance that the next item is of a new species.
    pub fn discovery(&self) -> f64 {
        if let Some(FreeShape { average, .. }) = &self.free {
            let seen = total_rate(self.seen.classes(), |size| average.rate(size)).0;
            return average.unseen_rate() / (average.unseen_rate() + seen);
        }
        let chance: f64 = self.laws().map(|(law, weight)| weight * law.discovery(&self.data)).sum();
        if self.seen.items() > 0.0 { chance.min(1.0) } else { 1.0 }
    }

    /// For each class of the spectrum, the chance that the next item is of one given species in it.
    pub fn joins(&self, engine: &mut Engine) -> Result<Vec<f64>> {
        let (laws, classes): (Vec<_>, _) = (self.laws().collect(), self.seen.classes());
        let add = |mut sums: Vec<f64>, more: Vec<f64>, weight: f64| {
            sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += weight * more);
            sums
        };
        let part = |range: std::ops::Range<usize>, watch: &crate::engine::Watch| {
            laws[range].iter().try_fold(vec![0.0; classes.len()], |sums, (law, weight)| {
                watch.check()?;
                Ok(add(sums, law.joins(&self.data, classes.iter().map(|class| class.0)), *weight))
            })
        };
        let cost = 200.0 * classes.len() as f64;
        let joins = match &self.free {
            Some(free) => classes.iter().map(|class| free.average.rate(class.0).0).collect(),
            None => engine.reduce(cost, (laws.len(), 8), part, |a, b| add(a, b, 1.0))?,
        };
        let total: f64 = joins.iter().zip(classes).map(|(join, class)| join * class.1).sum();
        let scale = (1.0 - self.discovery()) / total.max(f64::MIN_POSITIVE);
        Ok(joins.into_iter().map(|join| join * scale).collect())
    }

    /// The share of the species that should have each frequency up to `largest`, at the centre of
    /// each family's posterior. A free shape stops at the rare species.
    pub fn spectrum(&self, largest: u32) -> Vec<f64> {
        if let Some(free) = &self.free {
            let rare = free.average.spectrum[1..=RARE].iter().take(largest as usize);
            return rare.map(|species| species / self.seen.blocks()).collect();
        }
        let mut sums = vec![0.0; largest as usize];
        for (surface, grid, share) in self.hopeful() {
            let chances = surface.law(grid.quantile(0.5, 0.5)).spectrum(&self.data, largest);
            sums.iter_mut().zip(chances).for_each(|(sum, chance)| *sum += share * chance);
        }
        sums
    }

    /// The first family's parameters at the maximum of the likelihood.
    pub fn maximum_likelihood(&self) -> [f64; 2] {
        let surface = Likelihood { family: self.members[0].0, data: &self.data, bayesian: false };
        let (peak, y) = surface.summit(1e-10);
        surface.law((peak.at, y)).parameters(f64::NAN)
    }
}
