//! What follows from one seating: the next observations, and the groups' limiting shares.

use super::{Franchise, Horizon, Seating, oracle_urn};
use crate::Result;
use crate::engine::{Path, Stream};
use crate::error::require;
use crate::numerics::{polya, random, stable, vector};
use crate::species::PitmanYor;

/// A Pitman-Yor urn whose steps take constant time once its first balls are listed.
struct Urn {
    rule: PitmanYor,
    /// The running weight of the species that it held at first.
    cumulative: Vec<f64>,
    items: f64,
    blocks: f64,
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
        Self { rule, cumulative, items, blocks, joined: Vec::new(), opened: Vec::new() }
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

/// Takes the groups into the future one after another, which partial exchangeability allows.
pub struct Walker<'a> {
    franchise: &'a Franchise<'a>,
    seating: &'a Seating,
    oracle: Urn,
    /// Room to count each species. It is all zeros between calls.
    counts: Vec<f64>,
}

impl<'a> Walker<'a> {
    pub fn new(franchise: &'a Franchise<'a>, seating: &'a Seating) -> Self {
        let servings = franchise.servings(seating).into_iter().map(|tables| (tables, 1.0));
        Self { franchise, seating, oracle: Urn::new(seating.oracle, servings), counts: Vec::new() }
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

    /// Counts a group's next draws. Unless `whole`, it may leave out those that join its old tables.
    pub fn tally(
        &mut self,
        group: usize,
        horizon: Horizon,
        whole: bool,
        path: &mut Path,
    ) -> Result<Tally> {
        let (mut counts, mut drawn) = (std::mem::take(&mut self.counts), Vec::new());
        let mut add = |species: u32, count: f64| {
            counts.resize(counts.len().max(species as usize + 1), 0.0);
            drawn.extend((counts[species as usize] == 0.0 && count > 0.0).then_some(species));
            counts[species as usize] += count;
        };
        let short = 16 + if whole { 3 * self.franchise.cells(group).len() } else { 0 };
        if horizon.literal || horizon.steps <= short {
            self.walk(group, horizon.steps, path, |species| add(species, 1.0))?;
        } else {
            self.jump(group, horizon.steps as f64, whole, path, add)?;
        }
        let take = |species: u32| (species, std::mem::take(&mut counts[species as usize]));
        let tally = drawn.into_iter().map(take).collect();
        self.counts = counts;
        Ok(tally)
    }

    /// Draws how many customers sit at new tables, and then the size of one table after another.
    fn jump(
        &mut self,
        group: usize,
        steps: f64,
        whole: bool,
        path: &mut Path,
        mut add: impl FnMut(u32, f64),
    ) -> Result<()> {
        let (franchise, rule) = (self.franchise, self.seating.group);
        let held = || franchise.held(self.seating, group);
        let mut old: Vec<_> =
            held().map(|(seated, tables)| seated - rule.discount * tables).collect();
        let mut tables: f64 = held().map(|(_, tables)| tables).sum();
        let mut left = polya::count([rule.open(tables), vector::sum(&old)], steps, path)?;
        if whole && left < steps {
            random::dirichlet(&mut old, &mut path.rng);
            random::multinomial(steps - left, &mut old, &mut path.rng);
            let species = &franchise.species[franchise.cells(group)];
            species.iter().zip(old).for_each(|(&species, count)| add(species, count));
        }
        let (weight, discount) = (rule.open(tables + 1.0), rule.discount.max(1e-9));
        let expected = weight / discount * (discount * (left / weight).ln_1p()).exp_m1();
        require!(
            expected * franchise.customers.len() as f64 <= MOST_TABLES,
            "a future of {steps} steps in each group would open over {MOST_TABLES:e} tables; \
             lower the horizon"
        );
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

impl Franchise<'_> {
    /// The customers and the tables of each of a group's cells.
    fn held(&self, seating: &Seating, group: usize) -> impl Iterator<Item = (f64, f64)> {
        self.cells(group)
            .map(|cell| (f64::from(self.counts[cell]), f64::from(seating.tables[cell])))
    }

    /// The chance that each group draws its species next. The species `known` is any new one.
    pub(super) fn chances(&self, seating: &Seating, pairs: &[(usize, u32)], out: &mut [f64]) {
        let servings = self.servings(seating);
        let (weights, rule) = (oracle_urn(&seating.oracle, &servings), seating.group);
        let all = seating.oracle.total(servings.iter().sum());
        let mut out = out.iter_mut();
        for run in pairs.chunk_by(|a, b| a.0 == b.0) {
            let (urn, cells) = (Urn::new(rule, self.held(seating, run[0].0)), self.cells(run[0].0));
            for (&(_, species), chance) in run.iter().zip(&mut out) {
                let own =
                    self.species[cells.clone()].binary_search(&species).map_or(0.0, |index| {
                        let cell = cells.start + index;
                        f64::from(self.counts[cell])
                            - rule.discount * f64::from(seating.tables[cell])
                    });
                let borrowed = rule.open(urn.blocks) * weights[species as usize] / all;
                *chance = (own + borrowed) / rule.total(urn.items);
            }
        }
    }

    /// Draws a group's limiting shares, given the oracle's. The last is that of all new species.
    pub(super) fn limit(
        &self,
        seating: &Seating,
        group: usize,
        oracle: &[f64],
        out: &mut [f64],
        path: &mut Path,
    ) -> Result<()> {
        let (rule, rng) = (seating.group, &mut path.rng);
        let species = self.species[self.cells(group)].iter().map(|&species| species as usize);
        let mut held: Vec<_> = species.zip(self.held(seating, group)).collect();
        if held.is_empty() {
            // One customer leaves the law as it is, and makes the weight of a new table positive.
            let mut cumulative = oracle.to_vec();
            vector::accumulate(&mut cumulative);
            held.push((random::locate(&cumulative, random::uniform(rng)), (1.0, 1.0)));
        }
        let open = rule.open(held.iter().map(|(_, (_, tables))| tables).sum());
        let own = |&(customers, tables): &(f64, f64)| customers - rule.discount * tables;
        if rule.discount < NEGLIGIBLE_DISCOUNT {
            out.iter_mut().zip(oracle).for_each(|(shape, weight)| *shape = open * weight);
            held.iter().for_each(|(species, cell)| out[*species] += own(cell));
            random::dirichlet(out, rng);
            return path.watch.check();
        }
        let mut parts: Vec<_> = held.iter().map(|(_, cell)| own(cell)).chain([open]).collect();
        random::dirichlet(&mut parts, rng);
        // The new tables are a Pitman-Yor process: a generalized gamma one of a Gamma mass.
        let log_mass = random::log_gamma(open / rule.discount, rng);
        for (log, weight) in out.iter_mut().zip(oracle) {
            path.watch.check()?;
            *log = stable::log_tempered(rule.discount, log_mass + weight.ln(), rng);
        }
        let largest = out.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        out.iter_mut().for_each(|log| *log = (*log - largest).exp());
        let scale = parts[held.len()] / vector::sum(out);
        out.iter_mut().for_each(|share| *share *= scale);
        held.iter().zip(parts).for_each(|((species, _), part)| out[*species] += part);
        Ok(())
    }
}

/// Below this, the new tables' shares are drawn as Dirichlet ones, whose variance is that close.
const NEGLIGIBLE_DISCOUNT: f64 = 1e-4;
