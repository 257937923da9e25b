//! Observations in clusters, and the comparison of partitions whose numbering is arbitrary.

use rand::RngExt;
use rand::seq::SliceRandom;

use super::components::{Base, Law, Tally};
use super::{Ask, Query};
use crate::Result;
use crate::engine::{Engine, Path, Purpose, Stream};
use crate::error::require;
use crate::numerics::random;
use crate::population::Table;

/// Labels from 0 up, none of them unused.
#[derive(Clone, Debug, Default)]
pub struct Partition {
    pub labels: Vec<u32>,
    pub tallies: Vec<Tally>,
}

impl Partition {
    pub fn new(labels: Vec<u32>, base: &Base, data: Table) -> Result<Self> {
        require!(labels.len() == data.rows(), "a stored state has the wrong number of labels");
        let mut partition = Self { labels, tallies: Vec::new() };
        partition.recount(base, data);
        Ok(partition)
    }

    /// Tallies the labels and closes the gaps among them. Returns each cluster's former label.
    pub fn recount(&mut self, base: &Base, data: Table) -> Vec<usize> {
        let slots = self.labels.iter().max().map_or(0, |&last| last as usize + 1);
        self.tallies = vec![base.empty(); slots];
        let rows = data.slice(0, data.rows()).chunks_exact(data.columns());
        for (&label, row) in self.labels.iter().zip(rows) {
            base.add(&mut self.tallies[label as usize], row);
        }
        let kept: Vec<_> = (0..slots).filter(|&slot| self.tallies[slot].count() > 0.0).collect();
        if kept.len() < slots {
            let mut renamed = vec![0; slots];
            kept.iter().zip(0..).for_each(|(&slot, label)| renamed[slot] = label);
            self.labels.iter_mut().for_each(|label| *label = renamed[*label as usize]);
            self.tallies.retain(|tally| tally.count() > 0.0);
        }
        kept
    }

    pub fn clusters(&self) -> usize {
        self.tallies.len()
    }

    pub fn sizes(&self) -> impl Iterator<Item = f64> {
        self.tallies.iter().map(Tally::count)
    }

    /// The readings that any partition has. `laws` are the clusters' drawn components.
    pub fn read(
        &self,
        query: Query,
        laws: impl FnOnce() -> Vec<Law>,
        out: &mut [f64],
    ) -> Result<()> {
        let labelled = out.iter_mut().zip(&self.labels);
        match query.ask {
            Ask::Clusters => {
                out[0] = self.sizes().filter(|&size| size >= query.values[0]).count() as f64;
            }
            Ask::Labels => labelled.for_each(|(out, &label)| *out = f64::from(label)),
            Ask::Path => {
                let names = self.matched(query.values).names;
                labelled.for_each(|(out, &label)| *out = names[label as usize] as f64);
            }
            Ask::Pairs => {
                let labels: Vec<_> =
                    query.values.iter().map(|&i| self.labels[i as usize]).collect();
                for (out, own) in out.chunks_mut(labels.len()).zip(&labels) {
                    out.iter_mut()
                        .zip(&labels)
                        .for_each(|(out, other)| *out = f64::from(own == other));
                }
            }
            Ask::Signal => {
                let means: Vec<_> = laws().iter().map(Law::means).collect();
                for (column, out) in out.chunks_mut(self.labels.len()).enumerate() {
                    let labelled = out.iter_mut().zip(&self.labels);
                    labelled.for_each(|(out, &label)| *out = means[label as usize][column]);
                }
            }
            ask => return ask.refuse(),
        }
        Ok(())
    }

    pub fn matched(&self, reference: &[f64]) -> Matching {
        Matching::new(self.labels.iter().map(|&label| label as usize), reference)
    }
}

/// How the clusters of a draw correspond to those of a reference.
pub struct Matching {
    /// For each drawn cluster, the reference's cluster that holds most of it.
    pub names: Vec<usize>,
    /// For each cluster of the reference, the drawn one that holds most of it.
    pub closest: Vec<usize>,
    /// How many observations each drawn cluster shares with each of the reference.
    shared: Vec<Vec<f64>>,
}

impl Matching {
    fn new(labels: impl Iterator<Item = usize> + Clone, reference: &[f64]) -> Self {
        let drawn = labels.clone().max().map_or(0, |last| last + 1);
        let known = reference.iter().map(|&name| name as usize + 1).max().unwrap_or(0);
        let mut shared = vec![vec![0.0; known]; drawn];
        labels.zip(reference).for_each(|(label, &name)| shared[label][name as usize] += 1.0);
        let names = shared.iter().map(|row| largest(row.iter().copied())).collect();
        let closest = (0..known).map(|name| largest(shared.iter().map(|row| row[name]))).collect();
        Self { names, closest, shared }
    }

    /// The variation of information between the two, times the number of observations.
    fn distance(&self) -> f64 {
        let term = |count: f64| if count > 0.0 { count * count.ln() } else { 0.0 };
        let rows = self.shared.iter().map(|row| term(row.iter().sum()));
        let columns =
            (0..self.closest.len()).map(|name| term(self.shared.iter().map(|row| row[name]).sum()));
        rows.chain(columns).chain(self.shared.iter().flatten().map(|&n| -2.0 * term(n))).sum()
    }
}

/// The position of the first largest value.
pub fn largest(values: impl Iterator<Item = f64>) -> usize {
    let best = |best: (usize, f64), next: (usize, f64)| if next.1 > best.1 { next } else { best };
    values.enumerate().fold((0, f64::NEG_INFINITY), best).0
}

/// One partition to stand for the `draws`, with clusters numbered as they first appear.
///
/// It starts from the draw that is nearest to the others in variation of information. Then every
/// draw is matched to it and votes on each observation, which removes that draw's own accidents.
pub fn consensus(engine: &mut Engine, draws: Table) -> Result<Vec<f64>> {
    const CANDIDATES: usize = 24;
    const COMPARED: usize = 2000;
    const ROUNDS: usize = 3;
    let (count, size) = (draws.rows(), draws.columns());
    require!(count > 0, "a summary needs at least one draw");
    let labels = |draw: usize| draws.row(draw).iter().map(|&label| label as usize);
    let (candidates, stride) = (count.min(CANDIDATES), size.div_ceil(COMPARED));
    let cost = 5.0 * (count * size / stride) as f64;
    let closeness = engine.map(Purpose::Jump, cost, candidates, |path| {
        let own = draws.row(path.slot * count / candidates).iter().step_by(stride);
        let own: Vec<_> = own.copied().collect();
        (0..count).try_fold(0.0, |total, draw| {
            path.watch.check()?;
            Ok(total - Matching::new(labels(draw).step_by(stride), &own).distance())
        })
    })?;
    let mut summary = draws.row(largest(closeness.into_iter()) * count / candidates).to_vec();
    for _ in 0..ROUNDS {
        let names = engine.map(Purpose::Jump, 5.0 * size as f64, count, |path| {
            Ok(Matching::new(labels(path.slot), &summary).names)
        })?;
        let known = names.iter().flatten().max().map_or(0, |last| last + 1);
        let vote = |rows: std::ops::Range<usize>, watch: &crate::engine::Watch| {
            watch.check()?;
            let mut votes = vec![0.0; known];
            let winner = |row: usize| {
                votes.fill(0.0);
                for (draw, names) in names.iter().enumerate() {
                    votes[names[draws.row(draw)[row] as usize]] += 1.0;
                }
                largest(votes.iter().copied()) as f64
            };
            Ok(rows.map(winner).collect::<Vec<_>>())
        };
        let join = |mut first: Vec<f64>, second| {
            first.extend(second);
            first
        };
        summary = engine.reduce(3.0 * count as f64, (size, size.div_ceil(4096)), vote, join)?;
    }
    let mut seen = Vec::new();
    for label in &mut summary {
        let position = seen.iter().position(|earlier| earlier == label).unwrap_or(seen.len());
        seen.extend((position == seen.len()).then_some(*label));
        *label = position as f64;
    }
    Ok(summary)
}

/// Labels the rows by the nearest of up to `count` seeds, which are drawn as k-means++ does.
pub fn scattered(data: Table, count: usize, path: &mut Path) -> Result<Vec<u32>> {
    let (mut labels, mut distances) = (vec![0; data.rows()], vec![f64::INFINITY; data.rows()]);
    for label in 0..count.min(data.rows()) {
        path.watch.check()?;
        let seed = match label {
            0 => path.rng.random_range(0..data.rows()),
            _ => random::pick(
                &distances,
                random::uniform(&mut path.rng) * distances.iter().sum::<f64>(),
            ),
        };
        for (index, nearest) in distances.iter_mut().enumerate() {
            let pairs = data.row(index).iter().zip(data.row(seed));
            let distance = pairs.map(|(a, b)| (a - b).powi(2)).sum();
            if distance < *nearest {
                (*nearest, labels[index]) = (distance, label as u32);
            }
        }
    }
    Ok(labels)
}

/// The rows in a random order, and where each came from.
pub fn shuffled(data: Table, rng: &mut Stream) -> (Vec<f64>, Vec<usize>) {
    let mut order: Vec<_> = (0..data.rows()).collect();
    order.shuffle(rng);
    (order.iter().flat_map(|&index| data.row(index)).copied().collect(), order)
}
