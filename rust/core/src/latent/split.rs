//! Metropolis moves that split a cluster or merge two, with the components integrated out.
//!
//! Two observations are drawn. If they share a cluster, its other members are dealt between them
//! one by one, as in Dahl's sequential allocation. The two sides' likelihoods are refreshed only as
//! they grow by a quarter, so that whole tiles are weighed at once.

use rand::RngExt;
use rand::seq::SliceRandom;

use super::components::{Base, TILE, Tally, Tile};
use super::partition::Partition;
use crate::Result;
use crate::engine::{Path, Stream};
use crate::numerics::random;
use crate::population::Table;

const LARGEST_BATCH: usize = 1 << 14;

/// How many moves a sweep over `rows` observations draws.
pub fn attempts(rows: usize) -> usize {
    if rows < 2 { 0 } else { (rows.isqrt() / 3).clamp(4, 48) }
}

/// A split costs a pass over the cluster, while most merges are refused at once. So only this
/// share of the splits is tried, which the acceptance ratio makes up for.
fn split_share(rows: usize) -> f64 {
    (4.0 / attempts(rows) as f64).min(0.25)
}

/// What a model's law of labels adds to a move.
pub trait Prior {
    /// Whether members are dealt in a random order, and not by position.
    const SHUFFLED: bool;

    /// Before each `batch`: may weigh its members' likelihoods by what follows them.
    fn look_ahead(&mut self, _labels: &[u32], _batch: &[u32], _likelihoods: &mut [[f64; 2]]) {}

    /// The weights of the two sides for `member`, once all before it are dealt.
    fn guide(&self, labels: &[u32], member: usize, sizes: [f64; 2]) -> [f64; 2];

    /// The log of the ratio of the sides' prior apart to their prior together.
    ///
    /// `dealt` lists the members and anchors whose `labels` a split has just set.
    fn apart(&self, labels: &[u32], dealt: &[u32], sizes: [f64; 2]) -> f64;
}

pub struct Move {
    anchors: [usize; 2],
    /// The labels of the two sides. A split's second is a new one.
    pub sides: [usize; 2],
    pub splits: bool,
}

impl Move {
    pub fn draw(partition: &Partition, rng: &mut Stream) -> Option<Self> {
        let rows = partition.labels.len();
        let first = rng.random_range(0..rows);
        let anchors = [first, (first + rng.random_range(1..rows)) % rows];
        let [a, b] = anchors.map(|anchor| partition.labels[anchor] as usize);
        let sides = [a, if a == b { partition.clusters() } else { b }];
        let chosen = Self { anchors, sides, splits: a == b };
        (a != b || random::uniform(rng) < split_share(rows)).then_some(chosen)
    }

    /// Changes the labels and returns true if the move is accepted. The caller then recounts.
    pub fn settle<P: Prior>(
        &self,
        Partition { labels, tallies }: &mut Partition,
        (base, data): (&Base, Table),
        prior: &mut P,
        path: &mut Path,
    ) -> Result<bool> {
        let gain = |prior: &P, labels: &[u32], dealt: &[u32], [a, b]: [&Tally; 2]| {
            base.log_gain(a, b) + prior.apart(labels, dealt, [a.count(), b.count()])
                - split_share(labels.len()).ln()
        };
        let [kept, other] = self.sides.map(|side| side as u32);
        let mut slack = random::exponential(&mut path.rng);
        if !self.splits {
            slack -= gain(prior, labels, &[], self.sides.map(|side| &tallies[side]));
            if slack < 0.0 {
                return Ok(false);
            }
        }
        let mut members = self.members(labels);
        if P::SHUFFLED {
            members.shuffle(&mut path.rng);
        }
        labels[self.anchors[1]] = other;
        let (dealt, log_chance) = self.deal(labels, &members, (base, data), prior, path)?;
        members.extend(self.anchors.map(|anchor| anchor as u32));
        let accepted = match self.splits {
            true => slack + gain(prior, labels, &members, dealt.each_ref()) > log_chance,
            false => slack + log_chance > 0.0,
        };
        if accepted != self.splits {
            members.iter().for_each(|&member| labels[member as usize] = kept);
        }
        Ok(accepted)
    }

    fn members(&self, labels: &[u32]) -> Vec<u32> {
        let [a, b] = self.sides.map(|side| side as u32);
        // No branch here, since the labels would defeat its prediction.
        let (mut members, mut count) = (vec![0; labels.len() + 1], 0);
        for (&label, index) in labels.iter().zip(0..) {
            members[count] = index;
            count += usize::from((label == a) | (label == b));
        }
        members.truncate(count);
        for anchor in self.anchors {
            members.remove(members.partition_point(|&member| (member as usize) < anchor));
        }
        members
    }

    /// Deals the members at random for a split, or as they lie for a merge. Returns the sides, and
    /// the log chance of that outcome.
    fn deal(
        &self,
        labels: &mut [u32],
        mut members: &[u32],
        (base, data): (&Base, Table),
        prior: &mut impl Prior,
        path: &mut Path,
    ) -> Result<([Tally; 2], f64)> {
        let mut sides = [base.empty(), base.empty()];
        (0..2).for_each(|side| base.add(&mut sides[side], data.row(self.anchors[side])));
        let (mut tile, mut log_chance, mut chance) = (Tile::new(data.columns()), 0.0, 1.0);
        let mut likelihoods = Vec::new();
        while !members.is_empty() {
            let laws = sides.each_ref().map(|side| base.typical(side));
            let handicaps = laws.each_ref().map(|law| base.handicap(law));
            let size = ((sides[0].count() + sides[1].count()) / 4.0) as usize + 1;
            let batch;
            (batch, members) = members.split_at(size.min(members.len()).min(LARGEST_BATCH));
            likelihoods.clear();
            for rows in batch.chunks(TILE) {
                path.watch.check()?;
                tile.weigh((data, rows.iter().map(|&row| row as usize)), &laws, &handicaps);
                let [first, second] = [0, 1].map(|side| &tile.relative[side]);
                likelihoods.extend((0..rows.len()).map(|lane| [first[lane], second[lane]]));
            }
            prior.look_ahead(labels, batch, &mut likelihoods);
            for (&row, likelihood) in batch.iter().zip(&likelihoods) {
                let row = row as usize;
                let guide = prior.guide(labels, row, [sides[0].count(), sides[1].count()]);
                // The floor lets a merge retrace any split, and keeps the product in range.
                let weights = [guide[0] * likelihood[0] + 1e-60, guide[1] * likelihood[1] + 1e-60];
                let total = weights[0] + weights[1];
                let side = usize::from(match self.splits {
                    true => random::uniform(&mut path.rng) * total < weights[1],
                    false => labels[row] as usize == self.sides[1],
                });
                chance *= weights[side] / total;
                if chance < 1e-200 {
                    (log_chance, chance) = (log_chance + chance.ln(), 1.0);
                }
                labels[row] = self.sides[side] as u32;
                base.add(&mut sides[side], data.row(row));
            }
        }
        Ok((sides, log_chance + chance.ln()))
    }
}
