//! The next observations of each group: step by step, or counted in bulk.

use super::{Franchise, Horizon, Seating, oracle_urn};
use crate::Result;
use crate::engine::{Path, Stream};
use crate::error::require;
use crate::numerics::{polya, random, vector};
use crate::species::PitmanYor;

/// A Pitman-Yor urn whose steps take constant time once its first balls are listed.
struct Urn {
    rule: PitmanYor,
    /// The running weight of the species that it held at first.
    cumulative: Vec<f64>,
    items: f64,
    /// The species of the later draws that joined a block, and of those that opened one.
    joined: Vec<u32>,
    opened: Vec<u32>,
}

impl Urn {
    /// From each species' numbers of items and of blocks.
    fn new(rule: PitmanYor, held: impl Iterator<Item = (f64, f64)>) -> Self {
        let (mut items, mut blocks) = (0.0, 0.0);
        let running = |(more, opened)| {
            (items, blocks) = (items + more, blocks + opened);
            items - blocks * rule.discount
        };
        let cumulative = held.map(running).collect();
        Self { rule, cumulative, items, joined: Vec::new(), opened: Vec::new() }
    }

    #[inline]
    fn draw(
        &mut self,
        held: impl Fn(usize) -> u32,
        fresh: impl FnOnce(&mut Stream) -> u32,
        rng: &mut Stream,
    ) -> u32 {
        let position = random::uniform(rng) * self.rule.total(self.items);
        let later = position - self.cumulative.last().unwrap_or(&0.0);
        self.items += 1.0;
        let species = if later < 0.0 {
            held(random::locate(&self.cumulative, position))
        } else if let Some(&species) = self.joined.get(later as usize) {
            species
        } else {
            let opener = (later - self.joined.len() as f64) / self.rule.join(1.0);
            let Some(&species) = self.opened.get(opener as usize) else {
                let species = fresh(rng);
                self.opened.push(species);
                return species;
            };
            species
        };
        self.joined.push(species);
        species
    }
}

/// The most tables that the groups of one future may be expected to open.
const MOST_TABLES: f64 = 3e7;

/// How often each species came up.
pub type Tally = Vec<(u32, f64)>;

/// Which draws a tally must count. Each level includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Needed {
    /// The species that no group had seen.
    NewSpecies,
    /// The species that this group had not seen.
    NewTables,
    Everything,
}

/// Takes the groups into the future one after another, which partial exchangeability allows.
pub struct Walker<'a> {
    franchise: &'a Franchise<'a>,
    seating: &'a Seating,
    oracle: Urn,
    /// The oracle's limit, if it has been drawn. Its urn then serves the new species alone.
    weights: Option<Vec<f64>>,
    /// Room to count each species. It is all zeros between calls.
    counts: Vec<f64>,
}

impl<'a> Walker<'a> {
    pub fn new(franchise: &'a Franchise<'a>, seating: &'a Seating) -> Self {
        let servings = franchise.servings(seating).into_iter().map(|tables| (tables, 1.0));
        Self {
            franchise,
            seating,
            oracle: Urn::new(seating.oracle, servings),
            weights: None,
            counts: Vec::new(),
        }
    }

    /// A walker for tallies alone. Where the tables would outnumber the species it draws the
    /// oracle's limit, given which a group with no discount is Pólya's urn of the known species.
    pub fn tallying(
        franchise: &'a Franchise<'a>,
        seating: &'a Seating,
        (horizon, needed): (Horizon, Needed),
        rng: &mut Stream,
    ) -> Self {
        let (mut walker, strength) = (Self::new(franchise, seating), seating.group.concentration);
        let tables = |seated: &f64| strength * (horizon.steps as f64 / (strength + seated)).ln_1p();
        let lists = if needed > Needed::NewSpecies { franchise.customers.len() } else { 1 };
        let quicker = franchise.customers.iter().map(tables).sum::<f64>()
            > (2 * lists * franchise.known) as f64;
        if quicker && !horizon.literal && !franchise.discounted() {
            let mut weights = oracle_urn(&seating.oracle, &franchise.servings(seating));
            random::dirichlet(&mut weights, rng);
            let PitmanYor { discount, concentration } = seating.oracle;
            let concentration = concentration + discount * franchise.known as f64;
            walker.oracle = Urn::new(PitmanYor { discount, concentration }, std::iter::empty());
            walker.weights = Some(weights);
        }
        walker
    }

    /// How many species have come up beyond the known ones, after which they are numbered.
    pub fn discovered(&self) -> usize {
        self.oracle.opened.len()
    }

    /// The species of a new table.
    fn consult(&mut self, rng: &mut Stream) -> u32 {
        let next = (self.franchise.known + self.discovered()) as u32;
        self.oracle.draw(|index| index as u32, |_| next, rng)
    }

    /// Shows each of a group's next draws to `visit`.
    pub fn walk(
        &mut self,
        group: usize,
        steps: usize,
        path: &mut Path,
        mut visit: impl FnMut(u32),
    ) -> Result<()> {
        let species = &self.franchise.species[self.franchise.cells(group)];
        let mut urn = Urn::new(self.seating.group, self.franchise.held(self.seating, group));
        for _ in 0..steps {
            path.watch.check()?;
            visit(urn.draw(|index| species[index], |rng| self.consult(rng), &mut path.rng));
        }
        Ok(())
    }

    /// Counts as much of a group's next draws as is needed.
    pub fn tally(
        &mut self,
        group: usize,
        (horizon, needed): (Horizon, Needed),
        path: &mut Path,
    ) -> Result<Tally> {
        let (mut counts, mut drawn) = (std::mem::take(&mut self.counts), Vec::new());
        let mut add = |species: u32, count: f64| {
            counts.resize(counts.len().max(species as usize + 1), 0.0);
            drawn.extend((counts[species as usize] == 0.0 && count > 0.0).then_some(species));
            counts[species as usize] += count;
        };
        let cells =
            if needed == Needed::Everything { self.franchise.cells(group).len() } else { 0 };
        let steps = horizon.steps as f64;
        if let Some(weights) = &self.weights {
            let (rule, left) = self.known_species(group, steps, needed, weights, path, &mut add)?;
            self.new_tables(rule, left, path, add)?;
        } else if horizon.literal || horizon.steps <= 16 + 3 * cells {
            self.walk(group, horizon.steps, path, |species| add(species, 1.0))?;
        } else {
            let (rule, left) = self.old_tables(group, steps, needed, path, &mut add)?;
            self.new_tables(rule, left, path, add)?;
        }
        let take = |species: u32| (species, std::mem::take(&mut counts[species as usize]));
        let tally = drawn.into_iter().map(take).collect();
        self.counts = counts;
        Ok(tally)
    }

    /// Counts the draws that join a group's tables. Returns the others' rule and their number.
    fn old_tables(
        &self,
        group: usize,
        steps: f64,
        needed: Needed,
        path: &mut Path,
        mut add: impl FnMut(u32, f64),
    ) -> Result<(PitmanYor, f64)> {
        let (franchise, rule) = (self.franchise, self.seating.group);
        let own = |(seated, tables): (f64, f64)| seated - rule.discount * tables;
        let totals = franchise.totals(self.seating, group);
        let left = polya::count([rule.open(totals.1), own(totals)], steps, path)?;
        if needed == Needed::Everything && left < steps {
            let mut counts: Vec<_> = franchise.held(self.seating, group).map(own).collect();
            share_out(steps - left, &mut counts, &mut path.rng);
            let species = &franchise.species[franchise.cells(group)];
            species.iter().zip(counts).for_each(|(&species, count)| add(species, count));
        }
        let concentration = rule.concentration + rule.discount * totals.1;
        Ok((PitmanYor { concentration, ..rule }, left))
    }

    /// The same for the draws of any known species, given the oracle's `weights`.
    fn known_species(
        &self,
        group: usize,
        steps: f64,
        needed: Needed,
        weights: &[f64],
        path: &mut Path,
        mut add: impl FnMut(u32, f64),
    ) -> Result<(PitmanYor, f64)> {
        let (franchise, rule) = (self.franchise, self.seating.group);
        let (known, rest) = (&weights[..franchise.known], weights[franchise.known]);
        let old = rule.concentration * vector::sum(known) + franchise.totals(self.seating, group).0;
        let concentration = (rule.concentration * rest).max(f64::MIN_POSITIVE);
        let left = polya::count([concentration, old], steps, path)?;
        if needed > Needed::NewSpecies && left < steps {
            let mut counts: Vec<_> =
                known.iter().map(|weight| rule.concentration * weight).collect();
            for cell in franchise.cells(group) {
                counts[franchise.species[cell] as usize] += f64::from(franchise.counts[cell]);
            }
            share_out(steps - left, &mut counts, &mut path.rng);
            (0..).zip(counts).for_each(|(species, count)| add(species, count));
        }
        Ok((PitmanYor { concentration, ..rule }, left))
    }

    /// Seats the customers that are `left` by an empty `rule`, one whole table after another.
    fn new_tables(
        &mut self,
        rule: PitmanYor,
        mut left: f64,
        path: &mut Path,
        mut add: impl FnMut(u32, f64),
    ) -> Result<()> {
        let (weight, discount) = (rule.open(1.0), rule.discount.max(1e-9));
        let expected = weight / discount * (discount * (left / weight.max(1.0)).ln_1p()).exp_m1();
        require!(
            expected * self.franchise.customers.len() as f64 <= MOST_TABLES,
            "a future would open over {MOST_TABLES:e} tables in all groups together; lower the horizon"
        );
        let mut tables = 0.0;
        while left > 0.0 {
            path.watch.check()?;
            tables += 1.0;
            let size = 1.0 + polya::count([rule.join(1.0), rule.open(tables)], left - 1.0, path)?;
            add(self.consult(&mut path.rng), size);
            left -= size;
        }
        Ok(())
    }
}

/// Replaces the `balls` of Pólya's urn by how often each comes up in some `draws`.
fn share_out(draws: f64, balls: &mut [f64], rng: &mut Stream) {
    random::dirichlet(balls, rng);
    random::multinomial(draws, balls, rng);
}
