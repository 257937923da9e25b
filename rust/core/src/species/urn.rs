//! The urn of a Gibbs-type prior: its literal steps, and exact leaps over millions of them.
//!
//! In continuous time each species breeds like a Yule process and new ones immigrate, so the counts
//! after a fixed time have closed forms. Leaps of time stop just short of the wanted number of
//! items, and single steps make up the rest.

use rand::Rng;

use super::family::Source;
use super::{PitmanYor, Spectrum};
use crate::Result;
use crate::engine::{Stream, Watch};
use crate::numerics::random::{self, exponential, uniform};
use crate::numerics::stable::log_tempered;
use crate::numerics::vector;

/// A leap's mean falls this many standard deviations short of the items left. The one leap in 10⁹
/// that still overshoots is drawn again.
pub const MARGIN: f64 = 6.0;
const FEWEST_LEAPT: f64 = 160.0;
pub const STEPS_BETWEEN_CHECKS: usize = 1 << 14;

#[derive(Clone, Copy)]
enum Opening {
    /// The weight of a new species is this plus the discount for each block.
    Concentration(f64),
    /// New species arrive at the rate `mass`. The next does after `wait`, having grown it to `next`.
    Clock { mass: f64, next: Option<(f64, f64)> },
}

#[derive(Clone, Copy)]
pub struct Urn {
    discount: f64,
    pub items: f64,
    pub blocks: f64,
    opening: Opening,
}

/// The log time until a new species arrives, and the `mass` of the others then, in their new unit.
pub fn arrival(discount: f64, mass: f64, rng: &mut Stream) -> (f64, f64) {
    let noise = exponential(rng);
    let wait = noise / mass;
    let wait = if discount * wait > 1e-16 { (discount * wait).ln_1p() / discount } else { wait };
    (wait, mass + discount * noise)
}

/// The log of the mass that makes Pitman-Yor's unseen rates a generalized gamma process.
pub fn log_mass(rule: PitmanYor, blocks: f64, rng: &mut Stream) -> f64 {
    let fresh = rule.open(blocks);
    if rule.discount < 1e-30 * fresh {
        return fresh.ln();
    }
    rule.discount.ln() + random::log_gamma(fresh / rule.discount, rng)
}

impl Urn {
    pub fn pitman_yor(rule: PitmanYor, items: f64, blocks: f64) -> Self {
        Self {
            discount: rule.discount,
            items,
            blocks,
            opening: Opening::Concentration(rule.concentration),
        }
    }

    /// The urn after the items of `start`, which is not empty. Only Gibbs-type laws have one.
    pub fn new(source: Source, start: &Spectrum) -> Option<Self> {
        let (items, blocks) = (start.items(), start.blocks());
        let (discount, opening) = match source {
            Source::PitmanYor(rule) => return Some(Self::pitman_yor(rule, items, blocks)),
            Source::Jumps { discount, mass } => (discount, Opening::Clock { mass, next: None }),
            Source::Finite { weight, unseen } => {
                (-weight, Opening::Concentration(weight * (blocks + unseen)))
            }
            Source::Lognormal { .. } | Source::Free => return None,
        };
        Some(Self { discount, items, blocks, opening })
    }

    fn known(&self) -> f64 {
        self.items - self.discount * self.blocks
    }

    /// Takes one step, and says whether it opened a block.
    #[inline]
    fn opens(&mut self, rng: &mut Stream) -> bool {
        let known = self.known();
        let opened = match &mut self.opening {
            Opening::Concentration(base) => {
                uniform(rng) * (*base + self.items) < *base + self.discount * self.blocks
            }
            Opening::Clock { mass, next } => {
                let (wait, grown) = *next.get_or_insert_with(|| arrival(self.discount, *mass, rng));
                let left = wait - exponential(rng) / known;
                (*mass, *next) =
                    if left > 0.0 { (*mass, Some((left, grown))) } else { (grown, None) };
                left <= 0.0
            }
        };
        (self.items, self.blocks) = (self.items + 1.0, self.blocks + f64::from(opened));
        opened
    }

    /// Steps until there are so many `items`.
    pub fn step_to(&mut self, items: f64, rng: &mut Stream, watch: &Watch) -> Result<()> {
        let mut local = rng.clone();
        while self.items < items {
            watch.check()?;
            let steps = (items - self.items).min(STEPS_BETWEEN_CHECKS as f64);
            let (Opening::Concentration(base), 0.0..) = (self.opening, self.discount) else {
                (0..steps as u32).for_each(|_| _ = self.opens(&mut local));
                continue;
            };
            // Solved for the blocks, the comparison leaves one addition between one step and the next.
            let (inverse, mut total, mut blocks) =
                (self.discount.recip(), base + self.items, self.blocks as i64);
            for _ in 0..steps as u32 {
                blocks +=
                    i64::from((((uniform(&mut local) * total - base) * inverse) as i64) < blocks);
                total += 1.0;
            }
            (self.items, self.blocks) = (self.items + steps, blocks as f64);
        }
        *rng = local;
        Ok(())
    }

    /// Reaches so many `items` in a few leaps. The discount must not be negative.
    pub fn leap_to(&mut self, items: f64, rng: &mut Stream, watch: &Watch) -> Result<()> {
        let discount = self.discount;
        while items - self.items > FEWEST_LEAPT {
            let (mass, weight) = match self.opening {
                Opening::Concentration(concentration) => {
                    let rule = PitmanYor { discount, concentration };
                    (log_mass(rule, self.blocks, rng).exp(), rule.total(self.items))
                }
                // Part of the wait has passed, and the mass has grown with it.
                Opening::Clock { mass, next } => {
                    let mass = next.map_or(mass, |(wait, grown)| grown * (-discount * wait).exp());
                    (mass, mass + self.known())
                }
            };
            let left = items - self.items;
            let spread = (left * (1.0 + (left / weight).min(1.0))).sqrt();
            let time = ((left - MARGIN * spread) / weight).min(1.0);
            let (blocks, founded) = immigrants(discount, mass, time, rng);
            let added = founded + random::poisson(time * random::gamma(self.known(), rng), rng);
            if added <= left {
                (self.items, self.blocks) = (self.items + added, self.blocks + blocks);
                if let Opening::Clock { .. } = self.opening {
                    self.opening =
                        Opening::Clock { mass: mass * (1.0 + time).powf(discount), next: None };
                }
            }
        }
        self.step_to(items, rng, watch)
    }

    /// ln T, the total mass of the stable process behind a Pitman-Yor urn in this state.
    pub fn log_total_mass(&self, rng: &mut Stream) -> f64 {
        let Opening::Concentration(concentration) = self.opening else { return f64::NAN };
        let discount = self.discount;
        let log_time =
            log_mass(PitmanYor { discount, concentration }, self.blocks, rng) - discount.ln();
        let total = random::gamma(self.known(), rng) + log_tempered(discount, log_time, rng).exp();
        total.ln() - log_time / discount
    }
}

/// How many species arrive within `time`, and how many items they have by its end.
fn immigrants(discount: f64, mass: f64, time: f64, rng: &mut Stream) -> (f64, f64) {
    let (log, ratio) = (time.ln_1p(), time / (1.0 + time));
    let mut tail = if discount * log > 1e-16 { (discount * log).exp_m1() / discount } else { log };
    let mut chance = ratio * (discount * log).exp();
    let species = random::poisson(mass * tail, rng);
    let (mut larger, mut items, mut size) = (species, 0.0, 1.0);
    while larger > 0.0 {
        items += larger;
        // Rounding must not lift the chance of going on above its bound.
        larger = random::binomial(larger, (1.0 - chance / tail).max(0.0).min(ratio), rng);
        tail = (tail - chance).max(0.0);
        (chance, size) = (chance * ratio * (size - discount) / (size + 1.0), size + 1.0);
    }
    (species, items)
}

/// The seen species, numbered class after class.
pub struct Seats<'a> {
    pub spectrum: &'a Spectrum,
    /// The running numbers of species, and of their items beyond the first.
    species: Vec<f64>,
    repeats: Vec<f64>,
}

impl<'a> Seats<'a> {
    pub fn new(spectrum: &'a Spectrum) -> Self {
        let pairs =
            spectrum.classes().iter().map(|&(size, species)| (species, species * (size - 1.0)));
        let (mut species, mut repeats): (Vec<_>, Vec<_>) = pairs.unzip();
        vector::accumulate(&mut species);
        vector::accumulate(&mut repeats);
        Self { spectrum, species, repeats }
    }

    pub fn class_of(&self, species: i64) -> usize {
        random::locate(&self.species, species as f64)
    }

    /// The species of the repeat at `position`.
    fn repeated(&self, position: f64) -> i64 {
        let class = random::locate(&self.repeats, position);
        let from_end = (self.repeats[class] - position) / (self.spectrum.classes()[class].0 - 1.0);
        (self.species[class] - from_end.ceil().max(1.0)) as i64
    }
}

/// An urn that remembers its balls. A species weighs 1 − discount, plus 1 for each repeat.
pub struct Walker<'a> {
    pub urn: Urn,
    seats: &'a Seats<'a>,
    repeats: Vec<i64>,
}

impl<'a> Walker<'a> {
    pub fn new(urn: Urn, seats: &'a Seats) -> Self {
        Self { urn, seats, repeats: Vec::new() }
    }

    /// The species of the next item. New ones take the next numbers.
    pub fn step(&mut self, rng: &mut Stream) -> i64 {
        let before = self.urn;
        if self.urn.opens(rng) {
            return before.blocks as i64;
        }
        let (position, repeats) = (uniform(rng) * before.known(), before.items - before.blocks);
        let species = if position >= repeats {
            ((position - repeats) / (1.0 - before.discount)).min(before.blocks - 1.0) as i64
        } else if let Some(&species) = self.repeats.get(position as usize) {
            species
        } else {
            self.seats.repeated(position - self.repeats.len() as f64)
        };
        self.repeats.push(species);
        species
    }

    /// Takes a step for each slot of `out`.
    pub fn finish(mut self, out: &mut [i64], rng: &mut Stream, watch: &Watch) -> Result<Urn> {
        let (urn, steps) = (self.urn, out.len() as f64);
        if let Opening::Concentration(base) = urn.opening
            && (0.0..0.999).contains(&urn.discount)
            && base + urn.items + steps < 2e9
            && urn.items < (32.0 * steps).min(1e7)
        {
            return self.finish_in_fixed_point(base, out, rng, watch);
        }
        for stretch in out.chunks_mut(STEPS_BETWEEN_CHECKS) {
            watch.check()?;
            stretch.fill_with(|| self.step(rng));
        }
        Ok(self.urn)
    }

    /// The same without a branch, in weights of 32 binary places.
    fn finish_in_fixed_point(
        self,
        concentration: f64,
        out: &mut [i64],
        rng: &mut Stream,
        watch: &Watch,
    ) -> Result<Urn> {
        use std::hint::select_unpredictable as select;
        const ONE: u64 = 1 << 32;
        let high = |a: u64, b: u64| ((u128::from(a) * u128::from(b)) >> 64) as u64;
        let fixed = |weight: f64| (weight * ONE as f64).round() as u64;
        let (urn, mut local) = (self.urn, rng.clone());
        let mut repeats = Vec::with_capacity(urn.items as usize + out.len());
        let mut blocks = 0;
        for &(size, species) in self.seats.spectrum.classes() {
            for _ in 0..species as u64 {
                repeats.extend(std::iter::repeat_n(blocks as u32, size as usize - 1));
                blocks += 1;
            }
        }
        let mut count = repeats.len() as u64;
        repeats.resize(repeats.len() + out.len(), 0);
        let first = ONE - fixed(urn.discount);
        let inverse = u64::MAX / first;
        let mut known = count * ONE + blocks * first;
        let mut total = known + fixed(concentration + urn.discount * urn.blocks);
        for stretch in out.chunks_mut(STEPS_BETWEEN_CHECKS) {
            watch.check()?;
            for slot in stretch {
                let position = high(local.next_u64(), total);
                let opened = position >= known;
                let repeat = u64::from(repeats[(position >> 32).min(count) as usize]);
                let any = high(position.wrapping_sub(count << 32), inverse);
                let species = select(position >> 32 < count, repeat, select(opened, blocks, any));
                (repeats[count as usize], *slot) = (species as u32, species as i64);
                (blocks, count) = (blocks + u64::from(opened), count + u64::from(!opened));
                (known, total) = (known + select(opened, first, ONE), total + ONE);
            }
        }
        *rng = local;
        Ok(Urn { items: urn.items + out.len() as f64, blocks: blocks as f64, ..urn })
    }
}
