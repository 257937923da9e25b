//! What follows from one seating: the next observation's chances, and the groups' limiting shares.

use super::{Franchise, Seating, oracle_urn};
use crate::Result;
use crate::engine::Path;
use crate::numerics::{random, stable, vector};

impl Franchise<'_> {
    /// The customers and the tables of each of a group's cells.
    pub(super) fn held(&self, seating: &Seating, group: usize) -> impl Iterator<Item = (f64, f64)> {
        self.cells(group)
            .map(|cell| (f64::from(self.counts[cell]), f64::from(seating.tables[cell])))
    }

    /// Those of all its cells together.
    pub(super) fn totals(&self, seating: &Seating, group: usize) -> (f64, f64) {
        self.held(seating, group).fold((0.0, 0.0), |sum, cell| (sum.0 + cell.0, sum.1 + cell.1))
    }

    /// The chance that each group draws its species next. The species `known` is any new one.
    pub(super) fn chances(&self, seating: &Seating, pairs: &[(usize, u32)], out: &mut [f64]) {
        let servings = self.servings(seating);
        let (weights, rule) = (oracle_urn(&seating.oracle, &servings), seating.group);
        let all = seating.oracle.total(servings.iter().sum());
        let mut out = out.iter_mut();
        for run in pairs.chunk_by(|a, b| a.0 == b.0) {
            let ((seated, tables), cells) = (self.totals(seating, run[0].0), self.cells(run[0].0));
            for (&(_, species), chance) in run.iter().zip(&mut out) {
                let own =
                    self.species[cells.clone()].binary_search(&species).map_or(0.0, |index| {
                        let cell = cells.start + index;
                        f64::from(self.counts[cell])
                            - rule.discount * f64::from(seating.tables[cell])
                    });
                let borrowed = rule.open(tables) * weights[species as usize] / all;
                *chance = (own + borrowed) / rule.total(seated);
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
