//! Reseats every node given the blocks' chances, by Neal's algorithm 2.
//!
//! A node's non-edges are never visited: its score starts from that of a node with no edges, which
//! is kept up to date, and each block among its neighbours corrects it.

use super::partition::{Evidence, oriented};
use super::split::below;
use super::{BlockModel, Partition, Square, log_beta};
use crate::Result;
use crate::engine::{Path, Stream};
use crate::numerics::random;

/// In the mean, this many nodes of a sweep may open or close a block, which costs far more.
const OPENERS: f64 = 128.0;
/// A block this far below the best in log probability would be lost in the sum.
const NEGLIGIBLE: f64 = -37.0;
const NODES_PER_CHECK: usize = 64;

/// One node's neighbours in each block.
struct Tally {
    counts: [u32; 256],
    blocks: [u8; 256],
    distinct: usize,
}

impl Tally {
    const EMPTY: Self = Self { counts: [0; 256], blocks: [0; 256], distinct: 0 };

    fn take(&mut self, neighbours: &[i32], labels: &[u8]) {
        self.blocks[..self.distinct].iter().for_each(|&block| self.counts[usize::from(block)] = 0);
        let mut distinct = 0;
        for &other in neighbours {
            let block = labels[other as usize];
            self.blocks[distinct % 256] = block;
            distinct += usize::from(self.counts[usize::from(block)] == 0);
            self.counts[usize::from(block)] += 1;
        }
        self.distinct = distinct;
    }

    fn entries(&self) -> impl Iterator<Item = (usize, f64)> {
        let blocks = self.blocks[..self.distinct].iter().map(|&block| usize::from(block));
        blocks.map(|block| (block, f64::from(self.counts[block])))
    }
}

/// Log likelihoods. Entry (l, k) is what a node of block l adds to the score of block k.
struct Scores {
    /// As a stranger.
    apart: Square,
    /// On top of that, as a neighbour by each of the model's links.
    linked: Vec<Square>,
    /// The score of each block for a node to which all others are strangers.
    alone: Vec<f64>,
}

impl Scores {
    fn draw(model: &BlockModel, state: &Partition, rng: &mut Stream) -> Self {
        let apart = Square::zeros(state.blocks());
        let linked = vec![apart.clone(); model.links.len()];
        let mut scores = Self { apart, linked, alone: vec![0.0; state.blocks()] };
        for (from, to) in model.cells(state).filter(|(from, to)| from <= to) {
            scores.draw_between(model, state, from, to, rng);
        }
        for (block, &size) in state.sizes.iter().enumerate() {
            add(&mut scores.alone, size, scores.apart.row(block));
        }
        scores
    }

    fn draw_between(
        &mut self,
        model: &BlockModel,
        state: &Partition,
        a: usize,
        b: usize,
        rng: &mut Stream,
    ) {
        let mut draw = |cell| match model.joins(state.sides[a], state.sides[b]) {
            true => log_beta(model.shapes(state, cell), rng),
            false => [0.0; 2],
        };
        let there = draw((a, b));
        let back = if model.directed && a != b { draw((b, a)) } else { there };
        for (cell, leaving, arriving) in [((b, a), there, back), ((a, b), back, there)] {
            self.apart[cell] = leaving[1] + if model.directed { arriving[1] } else { 0.0 };
            for (scores, link) in self.linked.iter_mut().zip(&model.links) {
                scores[cell] = link.score(if link.inward { arriving } else { leaving });
            }
        }
    }

    /// Draws the chances of a `block` that has just got its first node.
    fn found(&mut self, model: &BlockModel, state: &Partition, block: usize, rng: &mut Stream) {
        if block == self.alone.len() {
            self.alone.push(0.0);
            self.linked.iter_mut().chain([&mut self.apart]).for_each(|each| each.grow(block + 1));
        }
        self.alone[block] = 0.0;
        for other in 0..state.blocks() {
            self.draw_between(model, state, block, other, rng);
            if other != block {
                self.alone[block] += state.sizes[other] * self.apart[(other, block)];
            }
        }
    }
}

impl super::Link<'_> {
    /// What a neighbour adds to a stranger's score, given the logs of a chance and its complement.
    pub(super) fn score(&self, [edge, non_edge]: [f64; 2]) -> f64 {
        if self.missing { -non_edge } else { edge - non_edge }
    }
}

#[inline]
fn add(totals: &mut [f64], times: f64, terms: &[f64]) {
    totals.iter_mut().zip(terms).for_each(|(total, term)| *total += times * term);
}

impl BlockModel<'_> {
    pub(super) fn reseat(&self, state: &mut Partition, path: &mut Path) -> Result<()> {
        let rng = &mut path.rng;
        let mut scores = Scores::draw(self, state, rng);
        let mut tallies: Vec<_> = self.links.iter().map(|_| Tally::EMPTY).collect();
        let mut weights = Vec::new();
        for node in 0..self.nodes {
            if node % NODES_PER_CHECK == 0 {
                path.watch.check()?;
            }
            let (old, side) = (usize::from(state.labels[node]), self.side(node));
            let opener = random::uniform(rng) * (self.nodes as f64) < OPENERS;
            if !opener && state.sizes[old] == 1.0 {
                continue;
            }
            state.sizes[old] -= 1.0;
            add(&mut scores.alone, -1.0, scores.apart.row(old));
            self.weigh(node, (state, &scores), &mut tallies, &mut weights);
            let vacant = if opener { state.vacancy() } else { None };
            let novelty = vacant.map_or(f64::NEG_INFINITY, |_| self.novelty(state, side, &tallies));

            let joined = choose(state, side, &mut weights, novelty, rng);
            let new = joined.or(vacant).unwrap_or(old);
            state.seat(node, new, side);
            if new != old {
                self.shift(state, &tallies, old, -1.0);
                self.shift(state, &tallies, new, 1.0);
            }
            if joined.is_none() {
                scores.found(self, state, new, rng);
            }
            add(&mut scores.alone, 1.0, scores.apart.row(new));
        }
        state.drop_empty();
        Ok(())
    }

    /// The log likelihood of each block for a node, whose neighbours are left in the `tallies`.
    #[inline]
    fn weigh(
        &self,
        node: usize,
        (state, scores): (&Partition, &Scores),
        tallies: &mut [Tally],
        weights: &mut Vec<f64>,
    ) {
        weights.clone_from(&scores.alone);
        for ((tally, link), linked) in tallies.iter_mut().zip(&self.links).zip(&scores.linked) {
            tally.take(link.lists.of(node), &state.labels);
            tally.entries().for_each(|(block, count)| add(weights, count, linked.row(block)));
        }
    }

    /// One node in every `stride`, with a second draw of its block while the others stay.
    pub(super) fn redrawn(
        &self,
        state: &Partition,
        stride: usize,
        path: &mut Path,
    ) -> Result<Vec<(usize, usize)>> {
        let scores = Scores::draw(self, state, &mut path.rng);
        let mut tallies: Vec<_> = self.links.iter().map(|_| Tally::EMPTY).collect();
        let (mut weights, first) = (Vec::new(), below(stride, &mut path.rng));
        let redraw = |node: usize| {
            path.watch.check()?;
            let old = usize::from(state.labels[node]);
            self.weigh(node, (state, &scores), &mut tallies, &mut weights);
            add(&mut weights, -1.0, scores.apart.row(old));
            let new =
                choose(state, self.side(node), &mut weights, f64::NEG_INFINITY, &mut path.rng);
            Ok((node, new.unwrap_or(old)))
        };
        (first..self.nodes).step_by(stride).map(redraw).collect()
    }

    /// Reseats every node with the chances integrated out.
    ///
    /// It takes far longer, but a drawn chance near 0 or 1 no longer holds a node in its block.
    pub(super) fn reseat_collapsed(&self, state: &mut Partition, path: &mut Path) -> Result<()> {
        let mut tallies: Vec<_> = self.links.iter().map(|_| Tally::EMPTY).collect();
        let (mut weights, mut pairs) = (Vec::new(), Vec::new());
        for node in 0..self.nodes {
            path.watch.check()?;
            let (old, side) = (usize::from(state.labels[node]), self.side(node));
            for (tally, link) in tallies.iter_mut().zip(&self.links) {
                tally.take(link.lists.of(node), &state.labels);
            }
            state.sizes[old] -= 1.0;
            self.shift(state, &tallies, old, -1.0);
            pairs.clear();
            pairs.extend(self.pairs(state, side, &tallies));
            weights.clear();
            weights.resize(state.blocks(), 0.0);
            for block in state.on(side).filter(|&block| state.sizes[block] > 0.0) {
                let (mut total, mut within) = (Evidence::NONE, [0.0; 2]);
                for &(other, inward, counts) in &pairs {
                    if other == block {
                        within = [within[0] + counts[0], within[1] + counts[1]];
                    } else {
                        total.add(self.shapes(state, oriented(block, other, inward)), counts);
                    }
                }
                total.add(self.shapes(state, (block, block)), within);
                weights[block] = total.log();
            }
            let vacant = state.vacancy();
            let novelty = vacant.map_or(f64::NEG_INFINITY, |_| self.novelty(state, side, &tallies));
            let new = choose(state, side, &mut weights, novelty, &mut path.rng).or(vacant);
            state.seat(node, new.unwrap_or(old), side);
            self.shift(state, &tallies, new.unwrap_or(old), 1.0);
        }
        state.drop_empty();
        Ok(())
    }

    /// An unseated node's edges and non-edges with each block, leaving or `inward`.
    fn pairs(
        &self,
        state: &Partition,
        side: usize,
        tallies: &[Tally],
    ) -> impl Iterator<Item = (usize, bool, [f64; 2])> {
        let blocks = (0..state.blocks()).filter(move |&block| self.joins(side, state.sides[block]));
        blocks.flat_map(move |block| {
            self.senses().iter().map(move |&inward| {
                let mut counts = [0.0, state.sizes[block]];
                for (link, tally) in self.links.iter().zip(tallies) {
                    let count = if link.inward == inward { tally.counts[block] } else { 0 };
                    counts[0] += if link.missing { 0.0 } else { f64::from(count) };
                    counts[1] -= f64::from(count);
                }
                (block, inward, counts)
            })
        })
    }

    /// The log weight of a block of the node's own, with its chances integrated out.
    fn novelty(&self, state: &Partition, side: usize, tallies: &[Tally]) -> f64 {
        let mut total = Evidence::NONE;
        self.pairs(state, side, tallies)
            .for_each(|(.., counts)| total.add(state.priors.shapes[0], counts));
        total.log() + state.priors.seating.open(state.occupied(side)).ln()
    }

    /// Adds a node's links to the totals of a `block`, or takes them away.
    fn shift(&self, state: &mut Partition, tallies: &[Tally], block: usize, sign: f64) {
        for (link, tally) in self.links.iter().zip(tallies) {
            let totals = &mut state.totals[usize::from(link.missing)];
            for (other, count) in tally.entries() {
                totals[oriented(block, other, link.inward)] += sign * count;
                if !self.directed {
                    totals[(other, block)] += sign * count;
                }
            }
        }
    }
}

/// Draws a block on the `side` by its size and its log likelihood in `weights`, or else a new one.
fn choose(
    state: &Partition,
    side: usize,
    weights: &mut [f64],
    novelty: f64,
    rng: &mut Stream,
) -> Option<usize> {
    let mut best = novelty;
    for ((weight, &size), &other) in weights.iter_mut().zip(&state.sizes).zip(&state.sides) {
        *weight = if size > 0.0 && other == side { *weight } else { f64::NEG_INFINITY };
        best = if *weight > best { *weight } else { best };
    }
    let relative = |log: f64| if log - best > NEGLIGIBLE { (log - best).exp() } else { 0.0 };
    let mut total = 0.0;
    for (weight, &size) in weights.iter_mut().zip(&state.sizes) {
        total += relative(*weight) * state.priors.seating.join(size);
        *weight = total;
    }
    let position = random::uniform(rng) * (total + relative(novelty));
    (position < total).then(|| random::locate(weights, position))
}
