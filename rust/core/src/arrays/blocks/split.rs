//! Jain and Neal's moves that split a block or merge two, with the chances integrated out.
//!
//! Two anchors name the halves. A launch state is made from the merged block alone, and one more
//! scan from it proposes the split, or says how likely the present one was to be proposed.

use rand::RngExt;

use super::partition::{evidence, oriented};
use super::{BlockModel, MOST_BLOCKS, MOVES, Partition};
use crate::Result;
use crate::arrays::Adjacency;
use crate::engine::{Path, Stream};
use crate::numerics::random;
use crate::numerics::special::ln_rising;

const POLISHING_SCANS: usize = 2;

/// What first divides the members.
#[derive(Clone, Copy)]
pub(super) enum Launch {
    /// Nothing does: the urn alone proposes the split. Merges of two blocks alike need this.
    Blind,
    Degree,
    /// This many power iterations towards the main way in which their rows differ. In a sparse
    /// graph, scans from a random division never find it.
    Spectral(usize),
}

impl Launch {
    pub(super) const LONG: Self = Self::Spectral(16);

    pub(super) fn random(rng: &mut Stream) -> Self {
        match below(8, rng) {
            0 => Self::LONG,
            1 => Self::Degree,
            2 | 3 => Self::Spectral(2),
            4 => Self::Spectral(0),
            _ => Self::Blind,
        }
    }
}

pub(super) fn below(count: usize, rng: &mut Stream) -> usize {
    rng.random_range(0..count)
}

pub(super) fn two_below(count: usize, rng: &mut Stream) -> [usize; 2] {
    let first = below(count, rng);
    [first, (first + 1 + below(count - 1, rng)) % count]
}

/// The nodes of two blocks, and the anchor of each.
struct Halves {
    blocks: [usize; 2],
    anchors: [usize; 2],
    members: Vec<usize>,
}

impl Halves {
    /// Opens an empty second half beside a block, unless that cannot be split.
    fn open(state: &mut Partition, block: usize, rng: &mut Stream) -> Option<Self> {
        (state.sizes[block] >= 2.0 && state.blocks() < MOST_BLOCKS).then(|| {
            let members = members(state, [block; 2]);
            let anchors = two_below(members.len(), rng).map(|index| members[index]);
            Self { blocks: [block, state.open(state.sides[block])], anchors, members }
        })
    }

    /// Whether each member's score puts it on the second anchor's side of zero.
    fn by_sign(&self, scores: Vec<f32>) -> Vec<bool> {
        let score = |anchor| scores[self.members.partition_point(|&node| node < anchor)];
        let [first, second] = self.anchors.map(score);
        scores.iter().map(|&score| (score > 0.0) != (first > second)).collect()
    }
}

/// The log probability that the urn deals two blocks their members, starting from the anchors.
fn blind_probability(state: &Partition, blocks: [usize; 2]) -> f64 {
    let (weight, [first, second]) =
        (state.priors.seating.join(1.0), blocks.map(|k| state.sizes[k]));
    evidence([weight; 2], [first - 1.0, second - 1.0])
}

fn members(state: &Partition, blocks: [usize; 2]) -> Vec<usize> {
    let nodes = 0..state.labels.len();
    nodes.filter(|&node| blocks.contains(&usize::from(state.labels[node]))).collect()
}

impl BlockModel<'_> {
    pub(super) fn split(
        &self,
        state: &mut Partition,
        block: usize,
        launch: Launch,
        path: &mut Path,
    ) -> Result<()> {
        let Some(halves) = Halves::open(state, block, &mut path.rng) else { return Ok(()) };
        self.launch(state, &halves, launch, path)?;
        let proposal = match launch {
            Launch::Blind => blind_probability(state, halves.blocks),
            _ => self.polish(state, &halves, None, path)?,
        };
        if self.odds_of_split(state, halves.blocks) - proposal < -random::exponential(&mut path.rng)
        {
            state.fuse(&halves.members, halves.blocks);
        }
        Ok(())
    }

    pub(super) fn merge(
        &self,
        state: &mut Partition,
        blocks: [usize; 2],
        launch: Launch,
        path: &mut Path,
    ) -> Result<()> {
        if state.sides[blocks[0]] != state.sides[blocks[1]] {
            return Ok(());
        }
        // The log probability of proposing the split must pass this. Most merges fail here.
        let needed = self.odds_of_split(state, blocks) - random::exponential(&mut path.rng);
        let proposal = match launch {
            _ if needed >= 0.0 => return Ok(()),
            Launch::Blind => blind_probability(state, blocks),
            _ => {
                let anchors = blocks.map(|block| {
                    let own = members(state, [block; 2]);
                    own[below(own.len(), &mut path.rng)]
                });
                let halves = Halves { blocks, anchors, members: members(state, blocks) };
                let present: Vec<_> =
                    halves.members.iter().map(|&node| state.labels[node]).collect();
                self.launch(state, &halves, launch, path)?;
                self.polish(state, &halves, Some(&present), path)?
            }
        };
        if proposal > needed {
            state.fuse(&members(state, blocks), blocks);
        }
        Ok(())
    }

    /// Splits a block whatever the odds, for a first state.
    pub(super) fn force_split(
        &self,
        state: &mut Partition,
        block: usize,
        path: &mut Path,
    ) -> Result<()> {
        let halves = Halves::open(state, block, &mut path.rng);
        halves.map_or(Ok(()), |halves| self.launch(state, &halves, Launch::LONG, path))
    }

    /// Merges blocks with their closest matches, for a first state, unless keeping them apart repays
    /// most of what it costs to say who is in which. A split that fits noise repays less.
    pub(super) fn prune(&self, state: &mut Partition, path: &Path) -> Result<()> {
        // A merge on one side also loses what the other side's blocks fitted.
        let share = if self.rows.is_some() { 1.25 } else { 0.75 };
        let mut before = usize::MAX;
        while state.blocks() < std::mem::replace(&mut before, state.blocks()) {
            for block in (1..state.blocks()).rev() {
                path.watch.check()?;
                let others = state.on(state.sides[block]).take_while(|&other| other < block);
                let odds = others.map(|other| [other, block]).map(|pair| {
                    let cost = blind_probability(state, pair);
                    (self.odds_of_split(state, pair) + (share - 1.0) * cost, pair)
                });
                let best = odds.min_by(|a, b| a.0.total_cmp(&b.0));
                if let Some((_, pair)) = best.filter(|(odds, _)| *odds < 0.0) {
                    state.fuse(&members(state, pair), pair);
                }
            }
        }
        Ok(())
    }

    /// The log posterior odds of two blocks against their union, times the odds of picking them
    /// and their anchors for a merge against picking the same for a split.
    fn odds_of_split(&self, state: &Partition, both: [usize; 2]) -> f64 {
        let ([a, b], seating) = (both.map(|block| [block]), state.priors.seating);
        let evidence = |from: &[usize], to: &[usize]| self.evidence(state, from, to);
        let between = |from: &[usize], to: &[usize]| {
            evidence(from, to) + if self.directed { evidence(to, from) } else { 0.0 }
        };
        let mut fit =
            evidence(&a, &a) + evidence(&b, &b) + between(&a, &b) - evidence(&both, &both);
        for other in (0..state.blocks()).filter(|other| !both.contains(other)) {
            fit += between(&a, &[other]) + between(&b, &[other]) - between(&both, &[other]);
        }
        let [first, second] = both.map(|block| state.sizes[block]);
        let seated = |size: f64| ln_rising(seating.join(1.0), size - 1.0);
        let opened = seating.open(state.occupied(state.sides[both[0]]) - 1.0);
        let prior = opened.ln() + seated(first) + seated(second) - seated(first + second);
        let anchors = (first + second) * (first + second - 1.0) / (first * second);
        fit + prior + ((MOVES - 1) as f64 * anchors / state.blocks() as f64).ln()
    }

    fn launch(
        &self,
        state: &mut Partition,
        halves: &Halves,
        launch: Launch,
        path: &mut Path,
    ) -> Result<()> {
        let Halves { blocks, anchors, members } = halves;
        let sides = match launch {
            Launch::Blind => {
                let weight = state.priors.seating.join(1.0);
                let share = random::beta(weight, weight, &mut path.rng).0;
                members.iter().map(|_| random::uniform(&mut path.rng) < share).collect()
            }
            Launch::Degree => {
                let degree = |node| self.edges().map(|lists| lists.of(node).len()).sum::<usize>();
                let scores = members.iter().map(|&node| (degree(node) as f32).ln_1p()).collect();
                halves.by_sign(self.iterate(members, scores, 0, path)?)
            }
            Launch::Spectral(iterations) => {
                let scores = members.iter().map(|_| path.rng.random()).collect();
                halves.by_sign(self.iterate(members, scores, iterations, path)?)
            }
        };
        for (&node, second) in members.iter().zip::<Vec<_>>(sides) {
            state.labels[node] = blocks[usize::from(second)] as u8;
        }
        [0, 1].into_iter().for_each(|half| state.labels[anchors[half]] = blocks[half] as u8);
        state.recount(self, members, blocks);
        Ok(())
    }

    /// A few scans, and then the one whose log probability counts.
    fn polish(
        &self,
        state: &mut Partition,
        halves: &Halves,
        forced: Option<&[u8]>,
        path: &mut Path,
    ) -> Result<f64> {
        for _ in 0..POLISHING_SCANS {
            self.scan(state, halves, None, path)?;
        }
        self.scan(state, halves, forced, path)
    }

    fn edges(&self) -> impl Iterator<Item = Adjacency<'_>> {
        self.links.iter().filter(|link| !link.missing).map(|link| link.lists)
    }

    /// Power iterations on the members' rows of the adjacency matrix, centred.
    fn iterate(
        &self,
        members: &[usize],
        mut scores: Vec<f32>,
        iterations: usize,
        path: &Path,
    ) -> Result<Vec<f32>> {
        standardise(&mut scores);
        let mut columns = vec![0.0; if iterations > 0 { self.nodes } else { 0 }];
        for _ in 0..iterations {
            let mut next = vec![0.0; members.len()];
            for lists in self.edges() {
                path.watch.check()?;
                columns.fill(0.0);
                for (&node, score) in members.iter().zip(&scores) {
                    lists.of(node).iter().for_each(|&other| columns[other as usize] += score);
                }
                for (&node, next) in members.iter().zip(&mut next) {
                    *next += gather(lists.of(node), |other| columns[other]);
                }
            }
            scores = next;
            standardise(&mut scores);
        }
        Ok(scores)
    }

    /// Reseats the members between the halves at the halves' mean chances, at random or as
    /// `forced`. Returns the log probability of the outcome.
    fn scan(
        &self,
        state: &mut Partition,
        Halves { blocks, anchors, members }: &Halves,
        forced: Option<&[u8]>,
        path: &mut Path,
    ) -> Result<f64> {
        // What a node of each block adds to the log odds of the second half.
        let mut apart = [0.0; 256];
        let mut linked = vec![[0.0_f32; 256]; self.links.len()];
        let side = state.sides[blocks[0]];
        for other in (0..state.blocks()).filter(|&other| self.joins(side, state.sides[other])) {
            for &inward in self.senses() {
                let [first, second] = blocks.map(|block| {
                    let [a, b] = self.shapes(state, oriented(block, other, inward));
                    [a, b].map(|shape| (shape / (a + b)).ln())
                });
                apart[other] += second[1] - first[1];
                for (link, linked) in self.links.iter().zip(&mut linked) {
                    if link.inward == inward {
                        linked[other] = (link.score(second) - link.score(first)) as f32;
                    }
                }
            }
        }
        let mut alone: f64 = state.sizes.iter().zip(&apart).map(|(size, term)| size * term).sum();
        let mut log_probability = 0.0;
        for (index, &node) in members.iter().enumerate().filter(|(_, node)| !anchors.contains(node))
        {
            path.watch.check()?;
            let old = usize::from(state.labels[node]);
            state.sizes[old] -= 1.0;
            alone -= apart[old];
            let mut log_odds = alone;
            for (link, linked) in self.links.iter().zip(&linked) {
                let term = |other: usize| linked[usize::from(state.labels[other])];
                log_odds += f64::from(gather(link.lists.of(node), term));
            }
            let [first, second] = blocks.map(|block| state.priors.seating.join(state.sizes[block]));
            let weights = [first, second * log_odds.clamp(-300.0, 300.0).exp()];
            let total = weights[0] + weights[1];
            let half = usize::from(match forced {
                Some(labels) => usize::from(labels[index]) == blocks[1],
                None => random::uniform(&mut path.rng) * total >= weights[0],
            });
            log_probability += (weights[half] / total).ln();
            state.labels[node] = blocks[half] as u8;
            state.sizes[blocks[half]] += 1.0;
            alone += apart[blocks[half]];
        }
        state.recount(self, members, blocks);
        Ok(log_probability)
    }
}

/// The sum of a `term` over some nodes, in four strands that do not wait for one another.
#[inline]
fn gather(nodes: &[i32], term: impl Fn(usize) -> f32) -> f32 {
    let (fours, rest) = nodes.as_chunks::<4>();
    let mut strands = [0.0; 4];
    for four in fours {
        strands.iter_mut().zip(four).for_each(|(strand, &node)| *strand += term(node as usize));
    }
    rest.iter().fold(strands.iter().sum(), |sum, &node| sum + term(node as usize))
}

fn standardise(scores: &mut [f32]) {
    let mean = scores.iter().map(|&score| f64::from(score)).sum::<f64>() / scores.len() as f64;
    let largest = scores.iter().fold(1e-30_f32, |most, score| most.max(score.abs()));
    scores.iter_mut().for_each(|score| *score = (*score - mean as f32) / largest);
}
