//! The enriched urn: one Pitman-Yor urn picks a group, and that group's own urn picks a species.

use rustc_hash::FxHashMap;

use super::census::{Census, Group, Tracking};
use super::family::{Family, Law};
use super::urn::{Seats, Urn, Walker};
use super::{Model, PitmanYor, Spectrum};
use crate::Result;
use crate::engine::{Engine, Purpose, Stream, Watch};
use crate::error::require;
use crate::numerics::random;

/// The most groups, or species, that one future may list.
const MOST_LISTED: f64 = 3e6;

pub struct Enriched {
    /// The species of each group, in order. Species are numbered group after group.
    groups: Vec<Spectrum>,
    pub outer: Model,
    /// The law that the urns within the groups share.
    pub inner: Model,
}

fn rule(law: Law) -> PitmanYor {
    let Law::PitmanYor(rule) = law else { unreachable!("both levels are Pitman-Yor") };
    rule
}

/// The weights of a partition's blocks, then that of a new one.
fn seating(rule: PitmanYor, sizes: &Spectrum) -> impl Iterator<Item = f64> {
    let each = sizes.classes().iter().map(move |class| rule.join(class.0));
    each.chain([rule.open(sizes.blocks())])
}

impl Enriched {
    /// Each level has a discount and a concentration, which are learned if `None`.
    pub fn fit(levels: [[Option<f64>; 2]; 2], groups: &[Vec<f64>]) -> Result<Self> {
        let [outer, inner] =
            levels.map(|[discount, concentration]| Family::PitmanYor { discount, concentration });
        let groups: Vec<_> =
            groups.iter().map(|sizes| Spectrum::new(sizes.iter().map(|&s| (s, 1.0)))).collect();
        let outer =
            Model::fit(&[outer], Spectrum::new(groups.iter().map(|group| (group.items(), 1.0))))?;
        Ok(Self { outer, inner: Model::fit_shared(inner, &groups)?, groups })
    }

    /// A class for each seen species, group after group.
    pub fn pairs(&self) -> Spectrum {
        Spectrum::new(self.groups.iter().flat_map(Spectrum::classes).copied())
    }

    /// The chance of each seen species of a group and then of a new one in it, group after group,
    /// and last that of a new group.
    pub fn chances(&self, engine: &mut Engine) -> Result<Vec<f64>> {
        let (shares, laws): (_, Vec<_>) = (self.outer.joins(engine)?, self.inner.laws().collect());
        let mut chances = Vec::new();
        if !self.groups.is_empty() {
            let rows = engine.map(Purpose::Jump, 1e4, self.groups.len(), |path| {
                path.watch.check()?;
                let group = &self.groups[path.slot];
                let mut sums = vec![0.0; group.classes().len() + 1];
                for &(law, weight) in &laws {
                    let scale = shares[path.slot] * weight / rule(law).total(group.items());
                    sums.iter_mut()
                        .zip(seating(rule(law), group))
                        .for_each(|(sum, w)| *sum += scale * w);
                }
                Ok(sums)
            })?;
            chances = rows.concat();
        }
        chances.push(self.outer.discovery());
        Ok(chances)
    }

    /// Fills each row of `out` with the limiting share of each seen species and of all the others
    /// together. Rows of `width` 1 get only the latter.
    pub fn limits(&self, engine: &mut Engine, out: &mut [f64], width: usize) -> Result<()> {
        let cost = 100.0 * self.inner.seen.blocks();
        engine.fill(Purpose::Jump, cost, (out, width), |path, row| {
            let rng = &mut path.rng;
            let (outer, inner) = (rule(self.outer.draw(rng)), rule(self.inner.draw(rng)));
            let mut shares: Vec<_> = seating(outer, &self.outer.seen).collect();
            random::dirichlet(&mut shares, rng);
            let (unseen, named) = row.split_last_mut().expect("rows are not empty");
            *unseen = shares[self.groups.len()];
            let mut slots = named.iter_mut();
            for (group, share) in self.groups.iter().zip(shares) {
                path.watch.check()?;
                let mut within: Vec<_> = seating(inner, group).collect();
                random::dirichlet(&mut within, rng);
                *unseen += share * within.pop().expect("a new species comes last");
                within.iter().zip(&mut slots).for_each(|(part, slot)| *slot = share * part);
            }
            Ok(())
        })
    }

    /// A future at its start. Unless `listed`, it only knows how many species each group has.
    pub(super) fn future(&self, listed: bool, rng: &mut Stream) -> Future<'_> {
        let (outer, inner) = (rule(self.outer.draw(rng)), rule(self.inner.draw(rng)));
        let sizes = |group: &Spectrum| group.classes().iter().map(|class| class.0).collect();
        Future {
            seen: &self.groups,
            outer,
            inner,
            items: self.groups.iter().map(Spectrum::items).collect(),
            blocks: self.groups.iter().map(Spectrum::blocks).collect(),
            sizes: listed.then(|| self.groups.iter().map(sizes).collect()),
        }
    }

    /// Fills `out` with the group and the species of each path's next `steps` items.
    pub fn simulate(&self, engine: &mut Engine, steps: usize, out: &mut [i64]) -> Result<()> {
        let single = Spectrum::from_sizes([1]);
        let (top, fresh) = (Seats::new(&self.outer.start), Seats::new(&single));
        let seats: Vec<_> = self.groups.iter().map(Seats::new).collect();
        let mut firsts = vec![0];
        for group in &self.groups {
            firsts.push(firsts[firsts.len() - 1] + group.blocks() as i64);
        }
        let walker = |rule: PitmanYor, seats| {
            let seats: &Seats = seats;
            Walker::new(
                Urn::pitman_yor(rule, seats.spectrum.items(), seats.spectrum.blocks()),
                seats,
            )
        };
        engine.fill(Purpose::Walk, 60.0 * steps as f64, (out, 2 * steps), |path, row| {
            let rng: &mut Stream = &mut path.rng;
            let (mut outer, inner) =
                (walker(rule(self.outer.draw(rng)), &top), rule(self.inner.draw(rng)));
            let (mut urns, mut numbers) = (FxHashMap::default(), FxHashMap::default());
            for (step, pair) in row.as_chunks_mut().0.iter_mut().enumerate() {
                path.watch.check()?;
                let group =
                    if step == 0 && seats.is_empty() { 0 } else { outer.step(rng) as usize };
                let founded = group >= seats.len() && !urns.contains_key(&group);
                let urn = urns
                    .entry(group)
                    .or_insert_with(|| walker(inner, seats.get(group).unwrap_or(&fresh)));
                let within = if founded { 0 } else { urn.step(rng) };
                let species = if group < seats.len() && firsts[group] + within < firsts[group + 1] {
                    firsts[group] + within
                } else {
                    let next = firsts[seats.len()] + numbers.len() as i64;
                    *numbers.entry((group, within)).or_insert(next)
                };
                *pair = [group as i64, species];
            }
            Ok(())
        })
    }
}

/// Both levels of one future, which grow by any number of items at once.
pub struct Future<'a> {
    seen: &'a [Spectrum],
    outer: PitmanYor,
    inner: PitmanYor,
    /// Each group's items, its number of species, and their sizes if those are wanted.
    items: Vec<f64>,
    blocks: Vec<f64>,
    sizes: Option<Vec<Vec<f64>>>,
}

impl Future<'_> {
    pub fn grow(&mut self, items: f64, rng: &mut Stream, watch: &Watch) -> Result<()> {
        let (before, mut room) = (self.items.clone(), MOST_LISTED - self.listed());
        seat(self.outer, &mut self.items, items, &mut room, rng, watch)?;
        self.blocks.resize(self.items.len(), 0.0);
        for (group, (&items, blocks)) in self.items.iter().zip(&mut self.blocks).enumerate() {
            let before = before.get(group).copied().unwrap_or(0.0);
            *blocks = if let Some(sizes) = &mut self.sizes {
                sizes.resize(self.items.len(), Vec::new());
                seat(self.inner, &mut sizes[group], items - before, &mut room, rng, watch)?;
                sizes[group].len() as f64
            } else {
                // A group's first item opens a species.
                let mut urn = Urn::pitman_yor(self.inner, before.max(1.0), blocks.max(1.0));
                urn.leap_to(items, rng, watch)?;
                urn.blocks
            };
        }
        Ok(())
    }

    pub fn species(&self) -> f64 {
        self.blocks.iter().sum()
    }

    /// The new groups and species that are held in memory.
    fn listed(&self) -> f64 {
        let seen: f64 = self.seen.iter().map(Spectrum::blocks).sum();
        let species = if self.sizes.is_some() { self.species() - seen } else { 0.0 };
        (self.items.len() - self.seen.len()) as f64 + species
    }

    pub fn census(&self, with_data: bool) -> Census {
        let before = self.seen.iter().map(Spectrum::items).sum();
        let (mut census, mut cell) =
            (Census::new(Tracking { with_data, ..Tracking::ALL }, before), 0);
        for (group, sizes) in self.sizes.iter().flatten().enumerate() {
            let seen = self.seen.get(group).map_or(&[][..], Spectrum::classes);
            for (index, size) in sizes.iter().enumerate() {
                let before = seen.get(index).map_or(0.0, |class| class.0);
                census.groups.push(Group {
                    cell,
                    before,
                    added: size - before,
                    species: 1.0,
                    rate: 0.0,
                });
                cell += usize::from(before > 0.0);
            }
        }
        Census { added: self.items.iter().sum::<f64>() - before, ..census }
    }
}

/// Seats more `items` at blocks of these `sizes`: a Dirichlet-multinomial share at each, and the
/// rest at new blocks, a stick at a time. Each new block takes one from the `room`.
fn seat(
    rule: PitmanYor,
    sizes: &mut Vec<f64>,
    mut items: f64,
    room: &mut f64,
    rng: &mut Stream,
    watch: &Watch,
) -> Result<()> {
    if items > 0.0 && !sizes.is_empty() {
        watch.check()?;
        let fresh = rule.open(sizes.len() as f64);
        let mut shares: Vec<_> = sizes.iter().map(|&size| rule.join(size)).chain([fresh]).collect();
        random::dirichlet(&mut shares, rng);
        random::multinomial(items, &mut shares, rng);
        items = shares[sizes.len()];
        sizes.iter_mut().zip(shares).for_each(|(size, more)| *size += more);
    }
    while items > 0.0 {
        watch.check()?;
        *room -= 1.0;
        require!(
            *room >= 0.0,
            "a future this long has more than {MOST_LISTED:e} new groups or species to list; use a shorter horizon"
        );
        let mut size = 1.0;
        if items > 1.0 {
            let stick = random::beta(rule.join(1.0), rule.open(sizes.len() as f64 + 1.0), rng).0;
            size += random::binomial(items - 1.0, stick, rng);
        }
        sizes.push(size);
        items -= size;
    }
    Ok(())
}
