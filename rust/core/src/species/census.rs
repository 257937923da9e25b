//! A community in groups of like species, and what a given number of further items does to it.

use rustc_hash::FxHashMap;

use super::rates::Dust;
use super::urn::{MARGIN, STEPS_BETWEEN_CHECKS, Seats};
use crate::Result;
use crate::engine::{Stream, Watch};
use crate::numerics::random::{self, uniform};
use crate::numerics::special::ln_gamma;
use crate::numerics::vector;

/// Items are placed one by one once about this few are left for the groups.
const FEW_ITEMS: f64 = 400.0;

/// Species that agree in their rate, their count in the data and their count since.
#[derive(Clone, Copy)]
pub struct Group {
    pub cell: usize,
    pub before: f64,
    pub added: f64,
    pub species: f64,
    pub rate: f64,
}

/// Species whose counts have passed all that the questions can tell apart.
#[derive(Clone, Copy, Default)]
pub struct Heap {
    pub rate: f64,
    pub species: f64,
    pub added: f64,
}

/// The counts at which seen and unseen species go on their heaps.
#[derive(Clone, Copy)]
pub struct Tracking {
    pub seen: f64,
    pub unseen: f64,
    /// Whether a count includes the data.
    pub with_data: bool,
}

impl Tracking {
    pub const ALL: Self = Self { seen: f64::INFINITY, unseen: f64::INFINITY, with_data: true };

    pub fn count(&self, before: f64, added: f64) -> f64 {
        if self.with_data { before + added } else { added }
    }

    fn lacking(&self, before: f64, added: f64) -> f64 {
        (if before > 0.0 { self.seen } else { self.unseen }) - self.count(before, added)
    }

    pub fn is_done(&self, before: f64, added: f64) -> bool {
        self.lacking(before, added) <= 0.0
    }
}

pub struct Census {
    pub groups: Vec<Group>,
    /// Of the seen species, and of the unseen.
    pub heaps: [Heap; 2],
    pub dust: Dust,
    /// How many of the unseen groups lead in their order of discovery.
    pub ordered: usize,
    pub tracking: Tracking,
    pub before: f64,
    pub added: f64,
}

impl Census {
    pub fn new(tracking: Tracking, before: f64) -> Self {
        let (groups, heaps, dust) = (Vec::new(), Default::default(), Dust::default());
        Self { groups, heaps, dust, ordered: 0, tracking, before, added: 0.0 }
    }

    fn tracked_rate(&self) -> f64 {
        self.groups.iter().map(|group| group.species * group.rate).sum()
    }

    pub fn total_rate(&self) -> f64 {
        self.tracked_rate() + self.heaps[0].rate + self.heaps[1].rate + self.dust.rate()
    }

    /// Keeps `species` of a `group`, each with `more` items.
    fn keep(&mut self, group: Group, species: f64, more: f64) {
        let added = group.added + more;
        if self.tracking.is_done(group.before, added) {
            let heap = &mut self.heaps[usize::from(group.before == 0.0)];
            heap.rate += species * group.rate;
            heap.species += species;
            heap.added += species * added;
        } else if species > 0.0 {
            self.groups.push(Group { added, species, ..group });
        }
    }

    /// Adds the items that fell on the two heaps and on the dust, where no two share a species.
    fn keep_loose(&mut self, [seen, unseen, dust]: [f64; 3]) {
        self.heaps[0].added += seen;
        self.heaps[1].added += unseen;
        self.keep(
            Group { cell: usize::MAX, before: 0.0, added: 0.0, species: dust, rate: 0.0 },
            dust,
            1.0,
        );
    }

    fn loose_rates(&self) -> [f64; 3] {
        [self.heaps[0].rate, self.heaps[1].rate, self.dust.rate()]
    }

    fn merge(&mut self) {
        self.groups.sort_by_key(|group| (group.cell, group.added as u64));
        self.groups.dedup_by(|next, kept| {
            let like = (next.cell, next.added) == (kept.cell, kept.added);
            kept.species += if like { next.species } else { 0.0 };
            like
        });
    }

    /// Draws items until so many have been `added`, in leaps of Poisson time and then singly.
    pub fn draw_to(&mut self, added: f64, rng: &mut Stream, watch: &Watch) -> Result<()> {
        self.ordered = 0;
        while self.added < added {
            let (left, total) = (added - self.added, self.total_rate());
            let (groups, heaps, loose) = (self.groups.clone(), self.heaps, self.loose_rates());
            let few = left * (self.tracked_rate() / total) <= FEW_ITEMS;
            self.groups.clear();
            if few {
                self.place(&groups, loose, left, rng);
                self.added = added;
            } else {
                let time = (left - MARGIN * left.sqrt()) / total;
                let loose = loose.map(|rate| random::poisson(rate * time, rng));
                self.keep_loose(loose);
                let mut items = vector::sum(&loose);
                for &group in &groups {
                    watch.check()?;
                    items += self.leap(group, group.rate * time, rng);
                }
                if items <= left {
                    self.added += items;
                } else {
                    (self.groups, self.heaps) = (groups, heaps);
                }
            }
            self.merge();
        }
        Ok(())
    }

    /// Gives each species of a `group` a Poisson number of items, and returns their sum.
    fn leap(&mut self, group: Group, mean: f64, rng: &mut Stream) -> f64 {
        let mut count = (mean - 9.0 * mean.sqrt()).floor().max(0.0);
        if self.tracking.is_done(group.before, group.added + count) {
            let items = random::poisson(group.species * mean, rng);
            self.keep(group, group.species, count);
            self.heaps[usize::from(group.before == 0.0)].added += items - group.species * count;
            return items;
        }
        if group.species <= 1.0 + 10.0 * mean.sqrt() {
            let each = |_| {
                let items = random::poisson(mean, rng);
                self.keep(group, 1.0, items);
                items
            };
            return (0..group.species as u64).map(each).sum();
        }
        let mut chance = if count > 0.0 { count * mean.ln() - ln_gamma(count + 1.0) } else { 0.0 };
        chance = (chance - mean).exp();
        let (mut left, mut tail, mut items) = (group.species, 1.0, 0.0);
        while left > 0.0 {
            let beyond = if count == 0.0 { -(-mean).exp_m1() } else { (tail - chance).max(0.0) };
            // Rounding must not lift the chance of going on above its bound.
            let more =
                random::binomial(left, (beyond / tail).max(0.0).min(mean / (count + 1.0)), rng);
            self.keep(group, left - more, count);
            items += (left - more) * count;
            (left, tail, count) = (more, beyond, count + 1.0);
            chance *= mean / count;
        }
        items
    }

    fn place(&mut self, groups: &[Group], loose: [f64; 3], items: f64, rng: &mut Stream) {
        let rates = groups.iter().map(|group| group.species * group.rate);
        let mut counts: Vec<_> = loose.into_iter().chain(rates).collect();
        random::multinomial(items, &mut counts, rng);
        self.keep_loose([counts[0], counts[1], counts[2]]);
        let mut hits = Vec::new();
        for (&group, &items) in groups.iter().zip(&counts[3..]) {
            for _ in 0..items as u32 {
                match hits.get_mut((uniform(rng) * group.species) as usize) {
                    Some(count) => *count += 1,
                    None => hits.push(1u32),
                }
            }
            self.keep(group, group.species - hits.len() as f64, 0.0);
            for run in hits.chunk_by(u32::eq) {
                self.keep(group, run.len() as f64, run[0].into());
            }
            hits.clear();
        }
    }

    /// Fills `out` with the species of independent items. The first `named` cells keep their
    /// numbers, and other species take the next as they appear.
    pub fn walk(
        &self,
        named: usize,
        out: &mut [i64],
        rng: &mut Stream,
        watch: &Watch,
    ) -> Result<()> {
        let mut cumulative: Vec<_> = self.groups.iter().map(|g| g.species * g.rate).collect();
        cumulative.push(self.dust.rate());
        vector::accumulate(&mut cumulative);
        let (total, mut numbers) = (self.total_rate(), FxHashMap::default());
        for stretch in out.chunks_mut(STEPS_BETWEEN_CHECKS) {
            watch.check()?;
            for slot in stretch {
                let cell = random::locate(&cumulative, uniform(rng) * total);
                *slot = if cell < named {
                    cell as i64
                } else {
                    let species =
                        self.groups.get(cell).map_or(1e18, |group| group.species.min(1e18));
                    let member = (uniform(rng) * species) as u64;
                    let next = (named + numbers.len()) as i64;
                    *numbers.entry((cell, member)).or_insert(next)
                };
            }
        }
        Ok(())
    }
}

/// Counts the species of a literal walk.
#[derive(Default)]
pub struct Tally {
    seen: FxHashMap<i64, f64>,
    unseen: Vec<f64>,
    items: f64,
}

impl Tally {
    /// New species must be numbered as they appear.
    pub fn add(&mut self, seats: &Seats, walk: &[i64], watch: &Watch) -> Result<()> {
        let named = seats.spectrum.blocks() as i64;
        for stretch in walk.chunks(STEPS_BETWEEN_CHECKS) {
            watch.check()?;
            for &species in stretch {
                if species < named {
                    *self.seen.entry(species).or_default() += 1.0;
                } else if let Some(count) = self.unseen.get_mut((species - named) as usize) {
                    *count += 1.0;
                } else {
                    self.unseen.push(1.0);
                }
            }
        }
        self.items += walk.len() as f64;
        Ok(())
    }

    pub fn census(&self, seats: &Seats, with_data: bool) -> Census {
        let mut census =
            Census::new(Tracking { with_data, ..Tracking::ALL }, seats.spectrum.items());
        let group =
            |cell, before, added, species| Group { cell, before, added, species, rate: 0.0 };
        let groups = &mut census.groups;
        groups.extend(seats.spectrum.classes().iter().map(|class| group(0, class.0, 0.0, class.1)));
        for (&species, &added) in &self.seen {
            let class = seats.class_of(species);
            groups[class].species -= 1.0;
            groups.push(group(species as usize, groups[class].before, added, 1.0));
        }
        groups.retain(|group| group.species > 0.0);
        groups.extend(self.unseen.iter().map(|&added| group(usize::MAX, 0.0, added, 1.0)));
        Census { ordered: self.unseen.len(), added: self.items, ..census }
    }
}
