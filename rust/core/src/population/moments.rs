//! Weighted means of [`Term`]s, for a block of populations at a time.

use super::pyramid::{Node, Pyramid};
use super::smooth::Term;
use super::{Cascade, Counts, Known, Population, Table};
use crate::Result;
use crate::engine::Watch;
use crate::numerics::dirichlet::{RUN, Run};
use crate::numerics::vector;

/// Paths whose weights meet a term together, while it is in registers.
const GROUP: usize = 4;

/// The means of the terms in one population, and the row that centred terms are measured from.
pub struct Means<'a> {
    pub terms: Vec<f64>,
    pub centre: &'a [f64],
}

pub struct Moments<'a> {
    known: &'a Known<'a>,
    pub terms: Vec<Term>,
    /// Empty where there are no known atoms.
    centre: Vec<f64>,
    /// The terms' sums over the observed counts, which are the same in every future.
    observed: Vec<f64>,
}

impl<'a> Moments<'a> {
    pub fn new(known: &'a Known<'a>, terms: Vec<Term>) -> Self {
        let table = known.table;
        let columns = if terms.is_empty() { 0 } else { table.columns };
        let centre: Vec<_> = (0..columns).filter_map(|column| typical(table, column)).collect();
        let mut observed = vec![0.0; terms.len()];
        if let Some(counts) = known.observed.as_ref().map(Pyramid::atoms) {
            add_atoms(&terms, table, counts, &centre, &mut observed);
        }
        Self { known, terms, centre, observed }
    }

    pub fn means<'p>(&'p self, block: &'p [Population], watch: &Watch) -> Result<Vec<Means<'p>>> {
        let mut means: Vec<_> = block
            .iter()
            .map(|population| Means {
                terms: self.observed.clone(),
                centre: self.centre_of(population),
            })
            .collect();
        if self.terms.is_empty() {
            return Ok(means);
        }
        let mut random: Vec<_> = block
            .iter()
            .zip(&mut means)
            .filter_map(|(population, means)| {
                Some((population.random.as_ref()?, &mut means.terms[..]))
            })
            .collect();
        self.add_cascades(&mut random, watch)?;
        for (population, means) in block.iter().zip(&mut means) {
            let fresh = &population.fresh;
            let table = Table { values: &fresh.values, ..self.known.table };
            add_atoms(
                &self.terms,
                table,
                Counts::Given(&fresh.weights),
                means.centre,
                &mut means.terms,
            );
            let total = self.known.total(population);
            means.terms.iter_mut().for_each(|sum| *sum /= total);
        }
        Ok(means)
    }

    /// Without known atoms, a population is measured from its heaviest fresh one.
    fn centre_of<'p>(&'p self, population: &'p Population) -> &'p [f64] {
        let fresh = &population.fresh;
        if !self.centre.is_empty() || self.terms.is_empty() {
            return &self.centre;
        }
        let heaviest =
            (0..fresh.weights.len()).max_by(|&a, &b| fresh.weights[a].total_cmp(&fresh.weights[b]));
        Table { values: &fresh.values, ..self.known.table }.row(heaviest.unwrap_or(0))
    }

    /// Passes over the known atoms once, a run at a time, so that the block shares each cache line.
    fn add_cascades(&self, block: &mut [(&Cascade, &mut [f64])], watch: &Watch) -> Result<()> {
        if block.is_empty() {
            return Ok(());
        }
        let table = self.known.table;
        let masses: Vec<_> = block.iter().map(|(cascade, _)| cascade.masses(1)).collect();
        let mut tile = vec![Run::default(); self.terms.len()];
        let mut weights: [Run; GROUP] = Default::default();
        for (index, rows) in table.values.chunks(RUN * table.columns).enumerate() {
            watch.check()?;
            let run = Table { values: rows, ..table };
            for (term, values) in self.terms.iter().zip(&mut tile) {
                evaluate(*term, run, &self.centre, &mut values.0);
            }
            for (group, masses) in block.chunks_mut(GROUP).zip(masses.chunks(GROUP)) {
                let mut factors = [0.0; GROUP];
                for (member, (cascade, _)) in group.iter().enumerate() {
                    let mass = masses[member][index];
                    factors[member] =
                        cascade.split(Node { level: 1, index }, mass, &mut weights[member]);
                }
                for (term, values) in tile.iter().enumerate() {
                    let dots = vector::dots(
                        weights.each_ref().map(|run| &run.0[..]),
                        &values.0[..run.rows()],
                    );
                    for (member, (_, sums)) in group.iter_mut().enumerate() {
                        sums[term] += factors[member] * dots[member];
                    }
                }
            }
        }
        Ok(())
    }
}

/// The value nearest to the column's mean. Being a value, it leaves constant data exact.
fn typical(table: Table, column: usize) -> Option<f64> {
    let share = 1.0 / table.rows() as f64;
    let mean: f64 = table.column(column).map(|value| value * share).sum();
    table
        .column(column)
        .reduce(|best, next| if (next - mean).abs() < (best - mean).abs() { next } else { best })
}

fn evaluate(term: Term, table: Table, centre: &[f64], out: &mut [f64]) {
    if table.columns == 1 {
        // The same loop, in a form that the compiler vectorises.
        let centre = [centre[0]];
        out.iter_mut()
            .zip(table.values)
            .for_each(|(slot, &value)| *slot = term.of(&[value], &centre));
    } else {
        let rows = table.values.chunks_exact(table.columns);
        out.iter_mut().zip(rows).for_each(|(slot, row)| *slot = term.of(row, centre));
    }
}

/// Adds each term's weighted sum over the rows of `table` to `sums`.
fn add_atoms(terms: &[Term], table: Table, weights: Counts, centre: &[f64], sums: &mut [f64]) {
    for (index, rows) in table.values.chunks(RUN * table.columns).enumerate() {
        let run = Table { values: rows, ..table };
        let weights = weights.run(index * RUN..index * RUN + run.rows());
        let mut values = Run::default();
        for (term, sum) in terms.iter().zip(&mut *sums) {
            evaluate(*term, run, centre, &mut values.0);
            *sum += vector::dot(&values.0, weights);
        }
    }
}
