//! The families of species priors: their coordinates, hyperpriors and likelihoods.
//!
//! A partition's probability is an integral over how long a Poisson process of draws has run.
//! Given that time, the species are independent, and an unknown number of them can be summed out.

use super::contour::BlockSizes;
use super::quadrature::{Axis, COARSE, Line, Surface, logistic, softplus};
use super::rates::{Rates, lognormal_rate, missed_and_seen};
use super::{PitmanYor, Spectrum};
use crate::engine::Stream;
use crate::numerics::random;
use crate::numerics::special::{ln_gamma, ln_rising};

/// A concentration or a number of species exceeds x with a prior chance of about x^−`TAIL`.
pub const TAIL: f64 = 0.25;
const WIDEST_SPREAD: f64 = 10.0;
/// The step that gives the generalized gamma's integral to twelve digits.
const FINE: f64 = 1.0 / 256.0;

/// Parameters that are `None` are learned.
#[derive(Clone, Copy, Debug)]
pub enum Family {
    PitmanYor {
        discount: Option<f64>,
        concentration: Option<f64>,
    },
    GeneralizedGamma {
        discount: Option<f64>,
        tilt: Option<f64>,
    },
    Dirichlet {
        species: Option<f64>,
        weight: Option<f64>,
    },
    Lognormal {
        spread: Option<f64>,
    },
    /// The Pitman-Yor futures that stand trial for another Gibbs-type prior. The concentration need
    /// only suit the data, not a prior.
    Proposal(PitmanYor),
}

/// What the likelihoods need of the data.
pub struct Data {
    pub items: f64,
    pub blocks: f64,
    /// Weighted sizes, or `None` for all the partitions with so many blocks together.
    pub sizes: Option<Vec<(f64, f64)>>,
    /// For Pitman-Yor, weighted pairs of items and blocks whose ln V add up to that of the data.
    pub parts: Vec<(f64, f64, f64)>,
}

impl Data {
    pub fn any(items: f64, blocks: f64) -> Self {
        Self { items, blocks, sizes: None, parts: vec![(items, blocks, 1.0)] }
    }

    pub fn of(spectrum: &Spectrum) -> Self {
        Self { sizes: Some(spectrum.condensed()), ..Self::any(spectrum.items(), spectrum.blocks()) }
    }

    pub fn sizes(&self) -> &[(f64, f64)] {
        self.sizes.as_deref().unwrap_or_default()
    }

    /// Σ `f`(size) over the blocks.
    fn sum(&self, f: impl Fn(f64) -> f64) -> f64 {
        self.sizes().iter().map(|&(size, blocks)| blocks * f(size)).sum()
    }

    /// ln Π (1 − discount)₍size − 1₎, less Σ ln Γ(size) so that it keeps its digits.
    fn log_repeats(&self, discount: f64) -> f64 {
        if self.sizes.is_none() {
            return BlockSizes::new(discount, self.items, self.blocks).log_partitions();
        }
        let first = ln_gamma(1.0 - discount);
        self.sum(|size| match size {
            1e3.. if size > -discount => ln_rising(size, -discount) - first,
            _ => ln_rising(1.0 - discount, size - 1.0) - ln_gamma(size),
        })
    }

    /// The factor that summing over a Sibuya-distributed number of species leaves.
    fn log_unknown_richness(&self, log_seen: f64) -> f64 {
        TAIL.ln() + ln_rising(1.0 - TAIL, self.blocks - 1.0) - (self.blocks - TAIL) * log_seen
    }
}

/// One member of a family.
#[derive(Clone, Copy, Debug)]
pub enum Law {
    PitmanYor(PitmanYor),
    /// `log_scale` is ln tilt^discount.
    GeneralizedGamma {
        discount: f64,
        log_scale: f64,
        step: f64,
    },
    Finite {
        species: f64,
        weight: f64,
    },
    /// Dirichlet weights on an unknown number of species, which were watched for exp(`log_time`).
    Dirichlet {
        weight: f64,
        log_time: f64,
    },
    Lognormal {
        centre: f64,
        spread: f64,
    },
}

/// A law with its latent variables drawn. Rates are per the time that the data took.
#[derive(Clone, Copy, Debug)]
pub enum Source {
    PitmanYor(PitmanYor),
    /// The unseen rates are the jumps of a generalized gamma process, whose sum has mean `mass`.
    Jumps {
        discount: f64,
        mass: f64,
    },
    Finite {
        weight: f64,
        unseen: f64,
    },
    Lognormal {
        centre: f64,
        spread: f64,
        unseen: f64,
    },
    /// The model's free shape, whose curve is drawn with the community.
    Free,
}

/// A family's log likelihood of `data` over its coordinates, times the hyperprior if `bayesian`.
pub struct Likelihood<'a> {
    pub family: Family,
    pub data: &'a Data,
    pub bayesian: bool,
}

/// The log density of x if logistic(x) is uniform.
pub fn uniform_share(x: f64) -> f64 {
    -softplus(x) - softplus(-x)
}

/// The log density of y if eʸ has Lomax's law with the index [`TAIL`].
pub fn vague_scale(y: f64) -> f64 {
    TAIL.ln() + y - (1.0 + TAIL) * softplus(y)
}

/// The discount and the concentration at the coordinates (x, y), unless they are given.
pub fn pitman_yor(discount: Option<f64>, concentration: Option<f64>, x: f64, y: f64) -> PitmanYor {
    let least = concentration.map_or(0.0, |given| (-given).max(0.0));
    let discount = discount.unwrap_or(least + (1.0 - least) * logistic(x));
    PitmanYor { discount, concentration: concentration.unwrap_or(y.exp() - discount) }
}

impl Likelihood<'_> {
    pub fn law(&self, (x, y): (f64, f64)) -> Law {
        match self.family {
            Family::Proposal(rule) => Law::PitmanYor(rule),
            Family::PitmanYor { discount, concentration } => {
                Law::PitmanYor(pitman_yor(discount, concentration, x, y))
            }
            Family::GeneralizedGamma { discount, tilt } => {
                let step = if discount.and(tilt).is_some() { FINE } else { COARSE / 2.0 };
                let discount = discount.unwrap_or(logistic(x));
                let log_scale = tilt.map_or(y - discount.ln(), |tilt| discount * tilt.ln());
                Law::GeneralizedGamma { discount, log_scale, step }
            }
            Family::Dirichlet { species, weight } => {
                let weight = weight.unwrap_or(x.exp());
                match species {
                    None if self.bayesian => Law::Dirichlet { weight, log_time: y },
                    _ => Law::Finite {
                        species: species.unwrap_or(self.data.blocks + y.exp()),
                        weight,
                    },
                }
            }
            Family::Lognormal { spread } => {
                Law::Lognormal { centre: y, spread: spread.unwrap_or(WIDEST_SPREAD * logistic(x)) }
            }
        }
    }

    fn log_prior(&self, x: f64, y: f64) -> f64 {
        let (first, second) = match self.family {
            Family::PitmanYor { .. } | Family::GeneralizedGamma { .. } => {
                (uniform_share(x), vague_scale(y))
            }
            // Beta(1, 3), for the spread as a share of the widest.
            Family::Lognormal { .. } => (3f64.ln() + uniform_share(x) - 2.0 * softplus(x), 0.0),
            _ => (uniform_share(x), 0.0),
        };
        let learned = self.axes().map(|axis| self.bayesian && matches!(axis, Axis::Free { .. }));
        (if learned[0] { first } else { 0.0 }) + if learned[1] { second } else { 0.0 }
    }
}

impl Surface for Likelihood<'_> {
    fn axes(&self) -> [Axis; 2] {
        let (richness, free) = (self.data.blocks.ln(), None::<()>);
        match self.family {
            Family::Proposal(_) => [Axis::Absent; 2],
            Family::PitmanYor { discount, concentration } => [
                Axis::unless(discount, 0.0, -30.0, 20.0),
                Axis::unless(concentration, richness / 2.0, -20.0, 120.0),
            ],
            Family::GeneralizedGamma { discount, tilt } => [
                Axis::unless(discount, 0.0, -16.0, 16.0),
                Axis::unless(tilt, richness / 2.0, -20.0, 120.0),
            ],
            Family::Dirichlet { species, weight } => {
                let (low, high) = if self.bayesian { (-250.0, 1e12) } else { (-20.0, 40.0) };
                [Axis::unless(weight, 0.0, -18.0, 22.0), Axis::unless(species, 0.0, low, high)]
            }
            Family::Lognormal { spread } => {
                [Axis::unless(spread, -1.0, -14.0, 8.0), Axis::unless(free, 0.0, -250.0, 150.0)]
            }
        }
    }

    fn row(&self, x: f64) -> impl Fn(f64) -> f64 {
        let repeats = self.law((x, 0.0)).discount().map_or(0.0, |d| self.data.log_repeats(d));
        move |y| match self.family {
            Family::Proposal(_) => 0.0,
            _ => repeats + self.law((x, y)).log_weight(self.data) + self.log_prior(x, y),
        }
    }
}

/// The law of the log time over the tilt, under the generalized gamma.
fn log_times(discount: f64, log_scale: f64, step: f64, data: &Data) -> Line {
    let (scale, opened) = (log_scale.exp(), discount * data.blocks);
    let start = (data.items / (opened + discount * scale)).ln();
    Line::new(Axis::Free { start, low: -1e12, high: 1e12 }, step, |y| {
        opened * softplus(y) - data.items * softplus(-y) - scale * (discount * softplus(y)).exp_m1()
    })
}

/// The mean total rate of the generalized gamma's unseen species, at a log time of `y`.
fn unseen_mass(discount: f64, log_scale: f64, y: f64) -> f64 {
    discount * (log_scale + discount * softplus(y)).exp()
}

impl Law {
    /// The discount of a Gibbs-type law, which is negative for Dirichlet weights.
    pub fn discount(&self) -> Option<f64> {
        match *self {
            Self::PitmanYor(PitmanYor { discount, .. }) => Some(discount),
            Self::GeneralizedGamma { discount, .. } => Some(discount),
            Self::Finite { weight, .. } | Self::Dirichlet { weight, .. } => Some(-weight),
            Self::Lognormal { .. } => None,
        }
    }

    /// The log likelihood, but for the factor that Gibbs-type laws share.
    fn log_weight(&self, data: &Data) -> f64 {
        let Data { items, blocks, .. } = *data;
        match *self {
            Self::PitmanYor(rule) => {
                data.parts.iter().map(|&(n, k, times)| times * rule.log_weight(n, k)).sum()
            }
            Self::GeneralizedGamma { discount, log_scale, step } => {
                blocks * (discount.ln() + log_scale) - ln_gamma(items)
                    + log_times(discount, log_scale, step, data).log_total
            }
            Self::Finite { species, weight } => {
                ln_rising(species - blocks + 1.0, blocks) + blocks * weight.ln()
                    - ln_rising(species * weight, items)
            }
            Self::Dirichlet { weight, log_time } => {
                let missed = -weight * softplus(log_time);
                data.log_unknown_richness((-missed.exp_m1()).ln()) + blocks * (weight.ln() + missed)
                    - items * softplus(-log_time)
                    - ln_gamma(items)
            }
            Self::Lognormal { centre, spread } => {
                let each =
                    |size| Rates::lognormal(centre, spread, size).moments().0 - ln_gamma(size);
                data.log_unknown_richness(missed_and_seen(centre, spread).1) + data.sum(each)
                    - ln_gamma(items)
            }
        }
    }

    /// The chance that the next item opens a block. Over a latent time, only its mean is that.
    pub fn discovery(&self, data: &Data) -> f64 {
        let Data { items, blocks, .. } = *data;
        match *self {
            Self::PitmanYor(rule) => rule.open(blocks) / rule.total(items),
            Self::GeneralizedGamma { discount, log_scale, step } => {
                let rate = |y: f64| unseen_mass(discount, log_scale, y) * logistic(y);
                let times = log_times(discount, log_scale, step, data);
                times.nodes().filter(|n| n.1 > 1e-100).map(|(y, w)| w * rate(y)).sum::<f64>()
                    / items
            }
            Self::Finite { species, weight } => {
                (species - blocks) * weight / (items + species * weight)
            }
            Self::Dirichlet { weight, log_time } => {
                let unseen = (blocks - TAIL) / (weight * softplus(log_time)).exp_m1();
                unseen * weight * logistic(log_time) / items
            }
            Self::Lognormal { centre, spread } => {
                let single = Rates::lognormal(centre, spread, 1.0).moments().0;
                (blocks - TAIL) * (single - missed_and_seen(centre, spread).1).exp() / items
            }
        }
    }

    /// The chance of joining one block of each of the `sizes`, in the same sense.
    pub fn joins(&self, data: &Data, sizes: impl Iterator<Item = f64>) -> Vec<f64> {
        let (discount, items) = (self.discount().unwrap_or(0.0), data.items);
        let unit = match *self {
            Self::Lognormal { centre, spread } => {
                return sizes.map(|size| lognormal_rate(centre, spread, size).0 / items).collect();
            }
            Self::Dirichlet { log_time, .. } => logistic(log_time) / items,
            Self::PitmanYor(rule) => rule.total(items).recip(),
            _ => (1.0 - self.discovery(data)) / (items - discount * data.blocks),
        };
        sizes.map(|size| (size - discount) * unit).collect()
    }

    /// About the share of the blocks that should have each size from 1 to `largest`.
    pub fn spectrum(&self, data: &Data, largest: u32) -> Vec<f64> {
        let sizes = (1..=largest).map(f64::from);
        if let Self::Lognormal { centre, spread } = *self {
            let seen = missed_and_seen(centre, spread).1;
            let log =
                |size| Rates::lognormal(centre, spread, size).moments().0 - ln_gamma(size + 1.0);
            return sizes.map(|size| (log(size) - seen).exp()).collect();
        }
        let law = BlockSizes::new(self.discount().unwrap_or(0.0), data.items, data.blocks);
        sizes.map(|size| law.chance(size)).collect()
    }

    pub fn source(&self, data: &Data, rng: &mut Stream) -> Source {
        let mut unseen =
            |odds: f64| random::poisson(odds * random::gamma(data.blocks - TAIL, rng), rng);
        match *self {
            Self::PitmanYor(rule) => Source::PitmanYor(rule),
            Self::Finite { species, weight } => {
                Source::Finite { weight, unseen: species - data.blocks }
            }
            Self::Dirichlet { weight, log_time } => Source::Finite {
                weight,
                unseen: unseen((weight * softplus(log_time)).exp_m1().recip()),
            },
            Self::Lognormal { centre, spread } => {
                let (missed, seen) = missed_and_seen(centre, spread);
                Source::Lognormal { centre, spread, unseen: unseen((missed - seen).exp()) }
            }
            Self::GeneralizedGamma { discount, log_scale, .. } => {
                let y = log_times(discount, log_scale, COARSE / 2.0, data)
                    .quantile(random::uniform(rng));
                Source::Jumps { discount, mass: unseen_mass(discount, log_scale, y) }
            }
        }
    }

    /// The two parameters that users know, where a finite community has so many `species`.
    pub fn parameters(&self, species: f64) -> [f64; 2] {
        match *self {
            Self::PitmanYor(rule) => [rule.discount, rule.concentration],
            Self::GeneralizedGamma { discount, log_scale, .. } => {
                [discount, (log_scale / discount).exp()]
            }
            Self::Finite { species, weight } => [species, weight],
            Self::Dirichlet { weight, .. } => [species, weight],
            Self::Lognormal { spread, .. } => [species, spread],
        }
    }
}

impl Source {
    /// How many species are still unseen.
    pub fn unseen(&self) -> f64 {
        match *self {
            Self::Finite { unseen, .. } | Self::Lognormal { unseen, .. } => unseen,
            _ => f64::INFINITY,
        }
    }
}
