//! How each node differs from its block.
//!
//! Blocks cut a smooth graphon into steps, and a step hides the variation on it. So a node's row of
//! chances is its block's row, moved along a few directions: towards the blocks that it is most
//! easily mistaken for, and towards a higher degree. Each move has a normal prior, which the node's
//! own edges update. Lengths are in units of the noise of those edges.
//!
//! If x is where a node's edges put it, u its true place and θ its block's, then
//!
//! ```text
//! E(u − θ)² = [E(x − θ)² − 1] + E(θ′ − θ)²
//! ```
//!
//! wherever nodes lie evenly, with θ′ the block of a second Gibbs draw. Both terms vanish for
//! blocks that are distinct and uniform. Their sum is the prior's variance.

use std::array::from_fn;
use std::ops::Range;

use super::partition::oriented;
use super::{BlockModel, Partition, Square};
use crate::Result;
use crate::engine::{Path, Stream};
use crate::numerics::random;

/// A node is a combination of this many blocks, the first of which is its own.
const MIXED: usize = 4;
/// The directions, as such combinations. The third scales the degree.
const DIRECTIONS: [Four; MIXED] =
    [[-1.0, 1.0, 0.0, 0.0], [-1.0, 0.0, 1.0, 0.0], [1.0, 0.0, 0.0, 0.0], [-1.0, 0.0, 0.0, 1.0]];
/// Spread beyond the noise counts only past this many of its standard errors.
const DOUBT: f64 = 1.5;
/// About this many nodes, at most, are drawn a second time.
const REDRAWN: usize = 2048;

type Four = [f64; MIXED];

/// A node's chances are those of the `blocks`, times the `weights`.
#[derive(Clone, Copy)]
pub(super) struct Mix {
    blocks: [u8; MIXED],
    weights: Four,
}

impl Mix {
    pub(super) fn pure(block: u8) -> Self {
        Self { blocks: [block; MIXED], weights: [1.0, 0.0, 0.0, 0.0] }
    }

    /// The weighted sum of a `value` of each block.
    #[inline]
    pub(super) fn of(&self, value: impl Fn(usize) -> f64) -> f64 {
        (0..MIXED).map(|i| self.weights[i] * value(usize::from(self.blocks[i]))).sum()
    }
}

/// Reflects a combination of chances into the unit interval.
#[inline]
pub(super) fn folded(chance: f64) -> f64 {
    chance.abs().min(2.0 - chance.abs()).max(0.0)
}

/// One block's directions, made orthogonal and of unit length. Those it lacks are zero.
struct Axes {
    blocks: [u8; MIXED],
    /// Each direction as a combination of the `blocks`.
    steps: [Four; MIXED],
    /// The largest variance along each. It keeps a node within about one block of its own.
    widest: Four,
    /// For each block: what each direction adds to the chance with it.
    slopes: Vec<Four>,
    /// For each block: what an edge with it adds to a node's score in each direction.
    scores: Vec<Four>,
    /// The score of a node with no edges.
    baseline: Four,
}

/// The blocks' rows of chances in one sense, as the nodes of one side see them.
struct Rows<'a> {
    model: &'a BlockModel<'a>,
    state: &'a Partition,
    side: usize,
    inward: bool,
    drawn: &'a Square,
    means: &'a Square,
}

impl Rows<'_> {
    fn mean(&self, block: usize, other: usize) -> f64 {
        self.means[oriented(block, other, self.inward)]
    }

    fn drawn(&self, block: usize, other: usize) -> f64 {
        self.drawn[oriented(block, other, self.inward)]
    }

    /// The variance of one pair.
    fn noise(&self, block: usize, other: usize) -> f64 {
        (self.mean(block, other) * (1.0 - self.mean(block, other))).max(1e-12)
    }

    /// How many nodes of the `other` block a node of this one could be joined to.
    fn pairs(&self, block: usize, other: usize) -> f64 {
        let joins = self.model.joins(self.side, self.state.sides[other]);
        f64::from(joins) * (self.state.sizes[other] - f64::from(block == other))
    }

    /// The block, and those that overlap it most by Bhattacharyya's measure; then itself again.
    fn nearest(&self, block: usize) -> [u8; MIXED] {
        let overlap = |rival: usize| {
            let terms = (0..self.state.blocks()).map(|other| {
                let gap = self.mean(rival, other) - self.mean(block, other);
                let noise = self.noise(rival, other) + self.noise(block, other);
                self.pairs(block, other) * gap * gap / noise
            });
            (self.state.sizes[rival].ln() - terms.sum::<f64>() / 4.0, rival)
        };
        let rivals = self.state.on(self.side).filter(|&rival| rival != block);
        let mut ranked: Vec<_> = rivals.map(overlap).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranked.insert(0, (0.0, block));
        from_fn(|place| ranked.get(place).map_or(block, |each| each.1) as u8)
    }

    fn axes(&self, block: usize) -> Axes {
        let (blocks, others) = (self.nearest(block), 0..self.state.blocks());
        let slope = |weights: Four, other| Mix { blocks, weights }.of(|k| self.mean(k, other));
        let inner = |a: Four, b: Four| -> f64 {
            let precision = |other| self.pairs(block, other) / self.noise(block, other);
            others.clone().map(|other| precision(other) * slope(a, other) * slope(b, other)).sum()
        };
        let (mut steps, mut widest) = ([[0.0; MIXED]; MIXED], [0.0; MIXED]);
        for (axis, mut step) in DIRECTIONS.into_iter().enumerate() {
            for earlier in &steps[..axis] {
                let shared = inner(step, *earlier);
                step = from_fn(|i| step[i] - shared * earlier[i]);
            }
            let square = inner(step, step);
            if square > 1e-9 {
                steps[axis] = step.map(|weight| weight / square.sqrt());
                widest[axis] = square / step.iter().fold(0.0, |most, x| (x * x).max(most));
            }
        }
        let slopes: Vec<_> = others.clone().map(|l| steps.map(|step| slope(step, l))).collect();
        let scores: Vec<_> =
            others.clone().map(|l| slopes[l].map(|x| x / self.noise(block, l))).collect();
        let expected = |other| self.pairs(block, other) * self.drawn(block, other);
        let baseline =
            from_fn(|i| -others.clone().map(|l| expected(l) * scores[l][i]).sum::<f64>());
        Axes { blocks, steps, widest, slopes, scores, baseline }
    }

    /// A node's score in each direction, and the share of the information that was observed. The
    /// score's mean is that share times the node's move, and its variance is the share.
    #[inline]
    fn evidence(&self, node: usize, axes: &Axes) -> [Four; 2] {
        let (mut score, mut share) = (axes.baseline, [1.0; MIXED]);
        for link in self.model.links.iter().filter(|link| link.inward == self.inward) {
            for &neighbour in link.lists.of(node) {
                let other = usize::from(self.state.labels[neighbour as usize]);
                let mut edge = 1.0;
                if link.missing {
                    edge = self.drawn(usize::from(axes.blocks[0]), other);
                    share = from_fn(|i| share[i] - axes.slopes[other][i] * axes.scores[other][i]);
                }
                score = from_fn(|i| score[i] + edge * axes.scores[other][i]);
            }
        }
        [score, share.map(|share| share.max(0.0))]
    }

    /// How far it is to the `rival` block in each direction.
    fn jump(&self, axes: &Axes, rival: usize) -> Four {
        let block = usize::from(axes.blocks[0]);
        let gap = |l| self.pairs(block, l) * (self.mean(rival, l) - self.mean(block, l));
        from_fn(|i| axes.scores.iter().enumerate().map(|(l, scores)| gap(l) * scores[i]).sum())
    }

    /// Draws the moves of the side's `nodes`, some of which were `redrawn` into the given blocks.
    fn draw(
        &self,
        (nodes, mixes): (Range<usize>, &mut [Mix]),
        redrawn: &[(usize, usize)],
        path: &mut Path,
    ) -> Result<()> {
        let mut all = Vec::new();
        for block in 0..self.state.blocks() {
            path.watch.check()?;
            all.push((self.state.sides[block] == self.side).then(|| self.axes(block)));
        }
        let label = |node: usize| usize::from(self.state.labels[node]);
        let axes = |node: usize| all[label(node)].as_ref().expect("its block is on its side");
        // A node that is alone in its block, or that has no room to move, says nothing of spread.
        let weights = |node: usize| {
            axes(node).widest.map(|x| x.min(1.0) * f64::from(self.state.sizes[label(node)] > 1.0))
        };
        let (mut excess, mut jumps) = ([Ratio::default(); MIXED], [Ratio::default(); MIXED]);
        let mut seen = Vec::with_capacity(nodes.len());
        for node in nodes.clone() {
            path.watch.check()?;
            let [score, share] = self.evidence(node, axes(node));
            for (i, weight) in weights(node).into_iter().enumerate() {
                excess[i].add(weight * (score[i].powi(2) - share[i]), weight * share[i].powi(2));
            }
            seen.push([score, share]);
        }
        for &(node, rival) in redrawn.iter().filter(|(node, _)| nodes.contains(node)) {
            let jump =
                if rival == label(node) { [0.0; MIXED] } else { self.jump(axes(node), rival) };
            for (i, weight) in weights(node).into_iter().enumerate() {
                let weight = weight * seen[node - nodes.start][1][i].powi(2);
                jumps[i].add(weight * jump[i].powi(2), weight);
            }
        }
        // Two draws of a place are no further apart than two measurements of it.
        let spread: Four = from_fn(|i| {
            (excess[i].value() - DOUBT * excess[i].error()).max(0.0) + jumps[i].value().min(2.0)
        });
        for (node, evidence) in nodes.zip(seen) {
            mixes[node] = axes(node).moved(spread, evidence, &mut path.rng);
        }
        Ok(())
    }
}

impl Axes {
    /// A draw of a node, given the prior's variances and the node's own evidence.
    fn moved(&self, spread: Four, [score, share]: [Four; 2], rng: &mut Stream) -> Mix {
        let mut weights = [1.0, 0.0, 0.0, 0.0];
        for axis in 0..MIXED {
            let prior = spread[axis].min(self.widest[axis]);
            if prior > 0.0 {
                let variance = prior / (1.0 + prior * share[axis]);
                let length = variance * score[axis] + variance.sqrt() * random::normal(rng);
                weights = from_fn(|i| weights[i] + length * self.steps[axis][i]);
            }
        }
        Mix { blocks: self.blocks, weights }
    }
}

/// A ratio of two sums. Its standard error is that of a numerator whose terms average zero.
#[derive(Clone, Copy, Default)]
struct Ratio {
    above: f64,
    squares: f64,
    below: f64,
}

impl Ratio {
    fn add(&mut self, above: f64, below: f64) {
        self.above += above;
        self.squares += above * above;
        self.below += below;
    }

    fn value(&self) -> f64 {
        self.above / self.below.max(1e-9)
    }

    fn error(&self) -> f64 {
        self.squares.sqrt() / self.below.max(1e-9)
    }
}

impl BlockModel<'_> {
    /// A draw of every node as the start of a pair and, if the graph is directed, as the end of one.
    pub(super) fn mixes(
        &self,
        state: &Partition,
        drawn: &Square,
        path: &mut Path,
    ) -> Result<Vec<Vec<Mix>>> {
        let pure: Vec<_> = state.labels.iter().map(|&label| Mix::pure(label)).collect();
        let mut senses = vec![pure; self.senses().len()];
        if !self.node_effects {
            return Ok(senses);
        }
        let means = &self.mean_chances(state);
        let redrawn = self.redrawn(state, self.nodes.div_ceil(REDRAWN).max(1), path)?;
        let rows = self.rows.unwrap_or(self.nodes);
        for (mixes, &inward) in senses.iter_mut().zip(self.senses()) {
            for (side, nodes) in [0..rows, rows..self.nodes].into_iter().enumerate() {
                let rows = Rows { model: self, state, side, inward, drawn, means };
                rows.draw((nodes, mixes), &redrawn, path)?;
            }
        }
        Ok(senses)
    }
}
