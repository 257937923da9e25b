//! Draws the random measure itself: a rate for every species, seen or not.

use super::census::{Census, Group, Heap, Tracking};
use super::family::Source;
use super::rates::{Amount, Dust, Rates};
use super::urn::{arrival, log_mass};
use super::{Model, Spectrum};
use crate::Result;
use crate::engine::{Stream, Watch};
use crate::numerics::random::{self, exponential};
use crate::numerics::stable::log_tempered;

/// Up to this many like species get a rate each. More are dealt onto a lattice.
const FEW: f64 = 48.0;
/// Dust is this much rarer than whatever the data or the future could show.
const FLOOR: f64 = 1e-9;
/// Below this discount the composition is slow, and the mixture stands in for it with the same law.
const LEAST_COMPOSED: f64 = 1e-4;

/// How much of a community the questions need.
pub struct Detail {
    pub tracking: Tracking,
    /// Whether the seen species are the first cells, one each.
    pub named: bool,
    /// Whether they get their rates by composing a stable process with a Dirichlet measure.
    pub composed: bool,
    /// How many unseen species to list in their order of discovery.
    pub sticks: usize,
    /// The most items that will be drawn.
    pub horizon: f64,
}

/// A [`Detail`] with what it implies for one model's data.
pub struct Drafter<'a> {
    model: &'a Model,
    detail: Detail,
    listed: Vec<(f64, f64)>,
    /// The species that only count through their total rate.
    heaped: Spectrum,
    condensed: Vec<(f64, f64)>,
}

impl<'a> Drafter<'a> {
    pub fn new(model: &'a Model, detail: Detail) -> Self {
        let classes = model.start.classes().iter().copied();
        let (mut heaped, mut listed): (Vec<_>, Vec<_>) =
            classes.partition(|class| detail.tracking.is_done(class.0, 0.0));
        // A heap of lognormal rates is close to gamma only if it is large.
        if Spectrum::new(heaped.iter().copied()).items() < 200.0 {
            listed.append(&mut heaped);
        }
        let heaped = Spectrum::new(heaped);
        Self { model, detail, listed, condensed: heaped.condensed(), heaped }
    }

    /// Rough nanoseconds for one community.
    pub fn cost(&self) -> f64 {
        let most = if self.detail.named { f64::INFINITY } else { FEW };
        let cells: f64 = self.listed.iter().map(|class| class.1.min(most)).sum();
        1e4 + (cells + self.detail.sticks as f64) * if self.detail.composed { 1e3 } else { 60.0 }
    }

    /// A community, and the log mass of its generalized gamma process if it has one.
    pub fn draw(&self, source: Source, rng: &mut Stream, watch: &Watch) -> Result<(Census, f64)> {
        let mut census = Census::new(self.detail.tracking, self.model.seen.items());
        let (discount, log_mass) = match source {
            Source::PitmanYor(rule) => {
                (rule.discount, log_mass(rule, self.model.start.blocks(), rng))
            }
            Source::Jumps { discount, mass } => (discount, mass.ln()),
            Source::Finite { weight, .. } => (-weight, f64::NAN),
            Source::Lognormal { .. } => (0.0, f64::NAN),
        };
        let rates = |size: f64| match source {
            Source::Lognormal { centre, spread, .. } => Rates::lognormal(centre, spread, size),
            _ => Rates::gamma(size - discount),
        };
        // Before any data, the first item's species is the first stick.
        let prior = self.model.seen.items() == 0.0;
        for &(size, species) in &self.listed {
            watch.check()?;
            let (rates, before) = (rates(size), if prior { 0.0 } else { size });
            if self.detail.named || species <= FEW {
                for _ in 0..species as u64 {
                    let rate = if self.detail.composed && discount > LEAST_COMPOSED {
                        watch.check()?;
                        let log_time = random::log_gamma((size - discount) / discount, rng);
                        log_tempered(discount, log_time, rng).exp().max(1e-300)
                    } else {
                        rates.draw(rng)
                    };
                    census.add(before, rate, 1.0);
                }
            } else {
                let dust =
                    rates.deal(Amount::Count(species), FLOOR * FLOOR, rng, |rate, species| {
                        census.add(before, rate, species);
                    });
                census.add(before, dust.rate() / dust.species, dust.species);
            }
        }
        if self.heaped.blocks() > 0.0 {
            let total = self.heaped.items() - discount * self.heaped.blocks();
            let (mean, variance) = match source {
                Source::Lognormal { centre, spread, .. } => {
                    Rates::lognormal_total(centre, spread, &self.condensed)
                }
                _ => (total, total),
            };
            let rate = random::gamma(mean * (mean / variance), rng) * (variance / mean);
            census.heaps[0] = Heap { rate, species: self.heaped.blocks(), added: 0.0 };
        }
        census.ordered = usize::from(prior);
        let (sticks, horizon) = (self.detail.sticks + 24, self.detail.horizon);
        match source {
            Source::Lognormal { unseen, .. } if unseen <= FEW => {
                let rates = rates(0.0);
                (0..unseen as u32).for_each(|_| census.add(0.0, rates.draw(rng), 1.0));
            }
            Source::Lognormal { unseen, .. } => {
                rates(0.0)
                    .deal(Amount::Count(unseen), 0.0, rng, |rate, n| census.add(0.0, rate, n));
            }
            Source::Finite { unseen, .. } => {
                add_unseen(&mut census, discount, Amount::Count(unseen), sticks, horizon, rng);
            }
            _ => add_unseen(
                &mut census,
                discount,
                Amount::Mass(log_mass.exp()),
                sticks,
                horizon,
                rng,
            ),
        }
        Ok((census, log_mass))
    }
}

/// Adds unseen species with gamma rates: the first `sticks` to arrive, and then all the others.
fn add_unseen(
    census: &mut Census,
    discount: f64,
    mut amount: Amount,
    sticks: usize,
    horizon: f64,
    rng: &mut Stream,
) {
    let (found, mut unit) = (Rates::gamma(1.0 - discount), 1.0);
    for index in 0.. {
        let wait;
        (wait, amount) = match amount {
            Amount::Count(0.0) => return,
            Amount::Count(left) if index < sticks || left <= FEW => {
                (exponential(rng) / (left * -discount), Amount::Count(left - 1.0))
            }
            Amount::Mass(mass) if index < sticks => {
                let (wait, mass) = arrival(discount, mass, rng);
                (wait, Amount::Mass(mass))
            }
            _ => break,
        };
        unit *= (-wait).exp();
        census.add(0.0, unit * found.draw(rng), 1.0);
        census.ordered += 1;
    }
    let time = horizon * unit / census.total_rate();
    let floor = (FLOOR / time.max(1.0)).max(1e-40);
    let dust = Rates::gamma(-discount).deal(amount, floor, rng, |rate, species| {
        census.add(0.0, unit * rate, species);
    });
    census.dust = Dust { first: (dust.first.0, unit * dust.first.1), ..dust };
}

impl Census {
    /// Adds a cell of `species` that share a rate, and that the data showed `before` times each.
    fn add(&mut self, before: f64, rate: f64, species: f64) {
        if species > 0.0 {
            self.groups.push(Group { cell: self.groups.len(), before, added: 0.0, species, rate });
        }
    }
}
