//! Draws the random measure itself: a rate for every species, seen or not.

use super::census::{Census, Group, Heap, Tracking};
use super::family::Source;
use super::free::{Curve, RARE};
use super::rates::{Amount, Dust, Rates, gamma_with, lognormal_rate, total_rate};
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
    /// Whether only the limit is read, and only through sums of low powers of the rates.
    pub smooth: bool,
}

/// The law of a seen species' rate, given its count.
enum Seen<'a> {
    Gamma { discount: f64 },
    Lognormal { centre: f64, spread: f64 },
    Free(&'a Curve),
}

impl Seen<'_> {
    fn moments(&self, size: f64) -> (f64, f64) {
        match *self {
            Self::Gamma { discount } => (size - discount, size - discount),
            Self::Lognormal { centre, spread } => lognormal_rate(centre, spread, size),
            Self::Free(curve) => curve.rate(size),
        }
    }

    /// The law, and the unit of its rates.
    fn rates(&self, size: f64) -> (Rates, f64) {
        if let Self::Lognormal { centre, spread } = *self {
            return (Rates::lognormal(centre, spread, size), 1.0);
        }
        let (mean, variance) = self.moments(size);
        (Rates::gamma(mean * (mean / variance)), variance / mean)
    }
}

/// A [`Detail`] with what it implies for one model's data.
pub struct Drafter<'a> {
    model: &'a Model,
    detail: Detail,
    listed: Vec<(f64, f64)>,
    /// Crowds, which only count through the mean and the spread of their rates.
    pooled: Vec<(f64, f64)>,
    /// The species that only count through their total rate, in condensed classes, and their number.
    heaped: (Vec<(f64, f64)>, f64),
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
        let pooled =
            if detail.smooth { pool(&mut listed, model.start.items()) } else { Vec::new() };
        let heaped = Spectrum::new(heaped);
        Self { model, detail, listed, pooled, heaped: (heaped.condensed(), heaped.blocks()) }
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
        let (discount, amount, log_mass) = match source {
            Source::PitmanYor(rule) => {
                let log_mass = log_mass(rule, self.model.start.blocks(), rng);
                (rule.discount, Amount::Mass(log_mass.exp()), log_mass)
            }
            Source::Jumps { discount, mass } => (discount, Amount::Mass(mass), mass.ln()),
            Source::Finite { weight, unseen } => (-weight, Amount::Count(unseen), f64::NAN),
            Source::Lognormal { centre, spread, unseen } => {
                let seen = Seen::Lognormal { centre, spread };
                self.add_seen(&mut census, &seen, rng, watch)?;
                census.add_class(&seen, 0.0, (0.0, unseen), unseen <= FEW, rng);
                return Ok((census, f64::NAN));
            }
            Source::Free => {
                let curve = self.model.free.as_ref().expect("the model drew this source").draw(rng);
                self.add_seen(&mut census, &Seen::Free(&curve), rng, watch)?;
                let time = self.detail.horizon / census.before;
                census.dust = curve.deal_unseen(time, rng, |rate, n| census.add(0.0, rate, n));
                return Ok((census, f64::NAN));
            }
        };
        self.add_seen(&mut census, &Seen::Gamma { discount }, rng, watch)?;
        add_unseen(
            &mut census,
            discount,
            amount,
            self.detail.sticks + 24,
            self.detail.horizon,
            rng,
        );
        Ok((census, log_mass))
    }

    fn add_seen(
        &self,
        census: &mut Census,
        seen: &Seen,
        rng: &mut Stream,
        watch: &Watch,
    ) -> Result<()> {
        // Before any data, the first item's species is the first stick.
        let prior = self.model.seen.items() == 0.0;
        census.ordered = usize::from(prior);
        for &(size, species) in &self.listed {
            watch.check()?;
            let before = if prior { 0.0 } else { size };
            match *seen {
                Seen::Gamma { discount } if self.detail.composed && discount > LEAST_COMPOSED => {
                    for _ in 0..species as u64 {
                        watch.check()?;
                        let log_time = random::log_gamma((size - discount) / discount, rng);
                        census.add(
                            before,
                            log_tempered(discount, log_time, rng).exp().max(1e-300),
                            1.0,
                        );
                    }
                }
                _ => census.add_class(
                    seen,
                    before,
                    (size, species),
                    self.detail.named || species <= FEW,
                    rng,
                ),
            }
        }
        for &(size, species) in &self.pooled {
            // Three rates with the crowd's mean and spread, and a gamma's skewness and kurtosis.
            let (mean, variance) = seen.moments(size);
            let centre = gamma_with((mean, variance / species), rng);
            let spread =
                (2.0 * variance * random::gamma((species - 1.0) / 2.0, rng) / species).sqrt();
            let lean = variance.sqrt() / mean;
            let [low, high] =
                [-1.0, 1.0].map(|side| lean + side * (3.0 + 3.0 * lean * lean).sqrt());
            let shares = [low * (low - high), high * (high - low)].map(f64::recip);
            for (score, share) in
                [(low, shares[0]), (high, shares[1]), (0.0, 1.0 - shares[0] - shares[1])]
            {
                census.add(size, (centre + score * spread).max(0.0), share * species);
            }
        }
        if let (ref classes, species @ 1.0..) = self.heaped {
            let rate = gamma_with(total_rate(classes, |size| seen.moments(size)), rng);
            census.heaps[0] = Heap { rate, species, added: 0.0 };
        }
        Ok(())
    }
}

/// Takes the crowds of large sizes out of the ascending `classes`. A band of near sizes becomes two
/// classes with its first three moments, which is Gauss's rule.
///
/// The sizes are so large that the entropy moves by under a tenth of its standard deviation.
fn pool(classes: &mut Vec<(f64, f64)>, items: f64) -> Vec<(f64, f64)> {
    const CROWD: f64 = 6.0;
    let band = |size: f64| (4.0 * (size / RARE as f64).ln()).ceil();
    let (least, mut pooled, mut kept) = (items.powf(1.0 / 6.0).max(4.0), Vec::new(), Vec::new());
    for run in classes.chunk_by(|a, b| a.0 > RARE as f64 && band(a.0) == band(b.0)) {
        let species: f64 = run.iter().map(|class| class.1).sum();
        let mean = |f: &dyn Fn(f64) -> f64| run.iter().map(|c| c.1 * f(c.0)).sum::<f64>() / species;
        let centre = mean(&|size| size);
        let [second, third] = [2, 3].map(|power| mean(&|size| (size - centre).powi(power)));
        let lean = third / second / 2.0;
        let [low, high] = [-1.0, 1.0].map(|side| lean + side * (lean * lean + second).sqrt());
        let pair = [(low, high), (high, low)]
            .map(|(own, other)| (centre + own, species * other / (other - own)));
        let crowds = if run.len() > 2 { &pair } else { run };
        if run[0].0 >= least && crowds.iter().all(|class| class.1 >= CROWD) {
            pooled.extend(crowds);
        } else {
            kept.extend(run);
        }
    }
    *classes = kept;
    pooled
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
    /// Adds so many `species` of one `size`, `singly` or else dealt onto a lattice of rates.
    fn add_class(
        &mut self,
        seen: &Seen,
        before: f64,
        (size, species): (f64, f64),
        singly: bool,
        rng: &mut Stream,
    ) {
        let (rates, unit) = seen.rates(size);
        let mut add = |rate: f64, species: f64| self.add(before, rate, species);
        match seen {
            _ if singly => (0..species as u64).for_each(|_| add(unit * rates.draw(rng), 1.0)),
            // The rates of the rarest are least like a gamma's.
            Seen::Free(curve) if size <= 3.0 => curve.deal_seen(size as usize, species, rng, add),
            _ => {
                let dust = rates.deal(Amount::Count(species), FLOOR * FLOOR, rng, |rate, n| {
                    add(unit * rate, n)
                });
                add(unit * dust.rate() / dust.species, dust.species);
            }
        }
    }

    /// Adds a cell of `species` that share a rate, and that the data showed `before` times each.
    fn add(&mut self, before: f64, rate: f64, species: f64) {
        if species > 0.0 {
            self.groups.push(Group { cell: self.groups.len(), before, added: 0.0, species, rate });
        }
    }
}
