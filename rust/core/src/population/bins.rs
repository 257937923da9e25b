//! Weighs a column whose rows are not in order.
//!
//! The random weights belong to rows, so that all columns share them, and each future must add them
//! up by value. That is quick only if the sums stay in cache. So values are merged into bins
//! wherever no point of a cdf lies between them and no quantile is likely to.

use fearless_simd::{Level, dispatch, f64x4, f64x8, prelude::*};

use super::pyramid::{Node, Pyramid};
use super::{Cascade, Counts, Known};
use crate::numerics::dirichlet::{RUN, Run};

/// Futures that are weighed together, one in each lane of a vector.
pub const GROUP: usize = 4;

/// The rows of a large bin take turns among this many sums, so that none waits for the one before.
const TURNS: usize = 8;

/// Values stay apart within this many standard deviations of a quantile's rank.
const REACH: f64 = 5.0;

/// Runs of neighbouring values, in ascending order.
#[derive(Default)]
pub struct Bins {
    /// The largest value in each.
    pub values: Vec<f64>,
    /// Whether each holds more than that one value.
    pub merged: Vec<bool>,
    observed: Vec<f64>,
    /// Where each bin's sums start, and where the last one's end.
    starts: Vec<u32>,
    sum_of_row: Vec<u32>,
}

impl Bins {
    /// A bin for each distinct value. `sorted` has the values with their rows.
    pub fn finest(known: &Known, sorted: &[(f64, u32)]) -> Self {
        Self::new(known, sorted, &vec![true; sorted.len()])
    }

    /// Few bins, which give the cdf at `points` and almost always the quantiles at `levels`.
    pub fn around(known: &Known, sorted: &[(f64, u32)], points: &[f64], levels: &[f64]) -> Self {
        let rows = sorted.len() as f64;
        let mut cuts = vec![false; sorted.len() + 1];
        for &point in points {
            cuts[sorted.partition_point(|pair| pair.0 <= point)] = true;
        }
        for &level in levels {
            let reach = REACH * ((rows * level * (1.0 - level)).sqrt() + REACH);
            let (low, high) = (rows * level - reach, (rows * level + reach).min(rows));
            cuts[low as usize..=high as usize].fill(true);
        }
        Self::new(known, sorted, &cuts)
    }

    /// Equal values share a bin. One starts at each value that has a rank among the `cuts`, and
    /// ends after it.
    fn new(known: &Known, sorted: &[(f64, u32)], cuts: &[bool]) -> Self {
        let (mut bounds, mut rank, mut open) = (vec![0], 0, false);
        for ties in sorted.chunk_by(|a, b| a.0 == b.0) {
            let apart = cuts[rank..rank + ties.len()].contains(&true);
            bounds.truncate(bounds.len() - usize::from(open && !apart));
            (rank, open) = (rank + ties.len(), !apart);
            bounds.push(rank);
        }
        let mut bins = Self { starts: vec![0], sum_of_row: vec![0; rank], ..Self::default() };
        let mut start = 0;
        for members in bounds.windows(2).map(|ends| &sorted[ends[0]..ends[1]]) {
            let rows = members.iter().map(|&(_, row)| row as usize);
            let turns = if members.len() * TURNS * TURNS > rank.max(RUN) { TURNS } else { 1 };
            rows.clone()
                .for_each(|row| bins.sum_of_row[row] = (start + (row & (turns - 1))) as u32);
            start += turns;
            bins.starts.push(start as u32);
            let largest = members[members.len() - 1].0;
            bins.values.push(largest);
            bins.merged.push(members[0].0 < largest);
            let counts = known.observed.as_ref().map(Pyramid::atoms);
            bins.observed.push(counts.map_or(0.0, |counts| rows.map(|row| counts.get(row)).sum()));
        }
        bins
    }

    /// Shows `read` the bins' observed and random weights in each of up to [`GROUP`] futures.
    pub fn weigh(&self, group: &[Option<&Cascade>], mut read: impl FnMut(usize, &Pyramid)) {
        let mut sums = vec![[0.0; GROUP]; self.starts[self.values.len()] as usize];
        let random: Vec<_> = (0..group.len())
            .filter_map(|lane| group[lane].map(|cascade| (lane, cascade, cascade.masses(1))))
            .collect();
        let (mut runs, mut factors) = (<[Run; GROUP]>::default(), [0.0; GROUP]);
        for (index, places) in
            self.sum_of_row.chunks(RUN).enumerate().take_while(|_| !random.is_empty())
        {
            for (lane, cascade, masses) in &random {
                let node = Node { level: 1, index };
                factors[*lane] = cascade.split(node, masses[index], &mut runs[*lane]);
            }
            dispatch!(Level::new(), simd => scatter(simd, &runs, &factors, places, &mut sums));
        }
        let mut weights = self.observed.clone();
        for lane in 0..group.len() {
            let bins = self.starts.windows(2).zip(&self.observed);
            for (weight, (ends, &count)) in weights.iter_mut().zip(bins) {
                let own = &sums[ends[0] as usize..ends[1] as usize];
                *weight = own.iter().fold(count, |total, sum| total + sum[lane]);
            }
            read(lane, &Pyramid::new(Counts::Given(&weights)));
        }
    }
}

/// Adds each row's weights in the `runs`, times the `factors`, to its place among the `sums`.
#[inline(always)]
fn scatter<S: Simd>(
    simd: S,
    runs: &[Run; GROUP],
    factors: &[f64; GROUP],
    places: &[u32],
    sums: &mut [[f64; GROUP]],
) {
    let mut by_row = [[0.0; GROUP]; RUN];
    for (block, rows) in by_row.as_flattened_mut().chunks_exact_mut(8 * GROUP).enumerate() {
        let lane = |lane: usize| f64x8::from_slice(simd, &runs[lane].0[8 * block..][..8]);
        let (a, b, c, d) = (lane(0), lane(1), lane(2), lane(3));
        let (ac, bd) = (a.interleave(c), b.interleave(d));
        let (low, high) = (ac.0.interleave(bd.0), ac.1.interleave(bd.1));
        for (two, slots) in [low.0, low.1, high.0, high.1].iter().zip(rows.chunks_exact_mut(8)) {
            two.store_slice(slots);
        }
    }
    let factors = f64x4::from_slice(simd, factors);
    for (weights, &place) in by_row.iter().zip(places) {
        let sum = &mut sums[place as usize];
        (f64x4::from_slice(simd, sum) + f64x4::from_slice(simd, weights) * factors)
            .store_slice(sum);
    }
}
