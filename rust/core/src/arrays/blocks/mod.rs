//! The infinite relational model: an urn seats the nodes in blocks, and each pair of blocks has a
//! Beta chance of an edge.
//!
//! A bipartite graph is handled as an undirected one whose blocks keep to one side, and whose
//! pairs within a side are not observed.

mod effects;
mod future;
mod gibbs;
mod partition;
mod read;
mod split;

pub use future::Future;
pub use partition::{MOST_BLOCKS, Partition, Priors, Square};
pub use read::Reading;

use super::Adjacency;
use crate::Result;
use crate::engine::{Chain, Path, Stream};
use crate::numerics::random;
use crate::species::{ConcentrationPrior, Learn, slice_step};
use split::Launch;

/// The rate of the concentration's exponential prior. A block for each node fits a graph without
/// structure as well as one block does, and only the prior tells them apart.
const CONCENTRATION_RATE: f64 = 0.5;
/// One in this many moves is a split, and the others are merges, which are far cheaper.
const MOVES: usize = 8;
/// Up to this many nodes, a sweep has time for a collapsed pass, and for a few more splits.
const SMALL: usize = 200;
const MOST_OPENING_ROUNDS: usize = 12;
const SWEEPS_PER_ROUND: usize = 8;
/// Blocks are halved against the odds only while they are this few, and only if this large.
const MOST_HALVED: usize = 48;
const FEWEST_HALVED: f64 = 16.0;

/// The neighbours of every node, in one sense.
#[derive(Clone, Copy)]
pub struct Link<'a> {
    pub lists: Adjacency<'a>,
    /// Whether these are unobserved pairs, and not edges.
    pub missing: bool,
    /// Whether these arrive at the node, in a directed graph.
    pub inward: bool,
}

pub struct BlockModel<'a> {
    pub nodes: usize,
    /// In a bipartite graph, how many of the nodes are rows. They come first.
    pub rows: Option<usize>,
    pub directed: bool,
    pub links: Vec<Link<'a>>,
    pub learn_seating: Learn,
    /// Whether to learn each shape of the Beta priors.
    pub learn_shapes: [bool; 2],
    /// Whether a pair's chance varies with its nodes, and not only with their blocks.
    pub node_effects: bool,
}

impl BlockModel<'_> {
    fn side(&self, node: usize) -> usize {
        usize::from(self.rows.is_some_and(|rows| node >= rows))
    }

    /// The values of `inward` that the graph has.
    fn senses(&self) -> &'static [bool] {
        if self.directed { &[false, true] } else { &[false] }
    }

    /// A first state, from rounds that halve every block and merge what was not worth it.
    ///
    /// Some structure shows only after several splits at once, such as one on each side.
    pub fn start(&self, priors: Priors, path: &mut Path) -> Result<Partition> {
        let labels = (0..self.nodes).map(|node| self.side(node) as u8).collect();
        let mut state = Partition::new(self, labels, priors);
        self.tune(&mut state, &mut path.rng);
        let (mut most, mut idle) = (state.blocks(), 0);
        for round in 0..MOST_OPENING_ROUNDS {
            let forced = state.blocks() <= MOST_HALVED;
            for _ in 0..if round == 0 { 3 } else { 1 } {
                for block in 0..state.blocks() {
                    self.split(&mut state, block, Launch::Degree, path)?;
                    match forced && state.sizes[block] >= FEWEST_HALVED {
                        true => self.force_split(&mut state, block, path)?,
                        false => self.split(&mut state, block, Launch::LONG, path)?,
                    }
                }
            }
            for _ in 0..SWEEPS_PER_ROUND {
                self.reseat(&mut state, path)?;
            }
            self.tune(&mut state, &mut path.rng);
            if forced {
                self.prune(&mut state, path)?;
            }
            idle = if state.blocks() > most { 0 } else { idle + 1 };
            most = most.max(state.blocks());
            if idle == 2 {
                break;
            }
        }
        Ok(state)
    }

    /// Updates what is learned of the priors. Each Beta shape x has the density 1/(1 + x)².
    fn tune(&self, state: &mut Partition, rng: &mut Stream) {
        let sizes = [0, 1].map(|side| state.spectrum(side));
        let prior = ConcentrationPrior::Light(CONCENTRATION_RATE);
        state.priors.seating.update(&sizes, self.learn_seating, prior, rng);
        let directions: &[[f64; 2]] = match self.learn_shapes {
            [true, true] => &[[0.0, 1.0], [1.0, 1.0]],
            [true, false] => &[[1.0, 0.0]],
            [false, true] => &[[0.0, 1.0]],
            [false, false] => return,
        };
        for within in [false, true] {
            let cells = self.cells(state).filter(|(from, to)| (from == to) == within);
            let counts: Vec<_> =
                cells.map(|(from, to)| self.counts(state, &[from], &[to])).collect();
            let shapes = &mut state.priors.shapes[usize::from(within)];
            for direction in directions {
                let moved = |step: f64| [0, 1].map(|i| shapes[i] * (step * direction[i]).exp());
                let log_density = |step| {
                    let shapes = moved(step);
                    let prior: f64 = shapes.iter().map(|x| x.ln() - 2.0 * x.ln_1p()).sum();
                    counts.iter().fold(prior, |sum, &each| sum + partition::evidence(shapes, each))
                };
                *shapes = moved(slice_step(0.0, 2.0, log_density, rng));
            }
        }
    }
}

impl Chain for BlockModel<'_> {
    type State = Partition;

    fn cost(&self) -> f64 {
        let entries: usize = self.links.iter().map(|link| link.lists.neighbours.len()).sum();
        1e5 + 5.0 * entries as f64 + 500.0 * self.nodes as f64
    }

    fn sweep(&self, state: &mut Partition, path: &mut Path) -> Result<()> {
        self.reseat(state, path)?;
        let mut splits = 1;
        if self.nodes <= SMALL {
            self.reseat_collapsed(state, path)?;
            splits = (self.nodes / 16).clamp(1, 4);
        }
        for _ in 0..MOVES * splits {
            let (blocks, launch) = (state.blocks(), Launch::random(&mut path.rng));
            if split::below(MOVES, &mut path.rng) == 0 {
                if blocks > 0 {
                    self.split(state, split::below(blocks, &mut path.rng), launch, path)?;
                }
            } else if blocks > 1 {
                self.merge(state, split::two_below(blocks, &mut path.rng), launch, path)?;
            }
        }
        self.tune(state, &mut path.rng);
        Ok(())
    }
}

/// The logarithms of a Beta variate and of its complement, kept finite.
fn log_beta(shapes: [f64; 2], rng: &mut Stream) -> [f64; 2] {
    let (chance, rest) = random::beta(shapes[0], shapes[1], rng);
    [chance, rest].map(|x| x.max(1e-300).ln())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::engine::{Engine, Purpose, Seed};

    const NODES: usize = 20;

    fn lists(linked: impl Fn(usize, usize) -> bool) -> (Vec<i32>, Vec<i32>) {
        let (mut starts, mut neighbours) = (vec![0], Vec::new());
        for node in 0..NODES {
            let others = (0..NODES).filter(|&other| other != node && linked(node, other));
            neighbours.extend(others.map(|other| other as i32));
            starts.push(neighbours.len() as i32);
        }
        (starts, neighbours)
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 24,
            rng_seed: proptest::test_runner::RngSeed::Fixed(0),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn running_totals_stay_those_of_the_labels(
            kinds in prop::collection::vec(0..3, NODES * NODES),
            directed: bool,
        ) {
            let kind = |i: usize, j: usize| match directed {
                true => kinds[i * NODES + j],
                false => kinds[i.min(j) * NODES + i.max(j)],
            };
            let all = [(false, false), (true, false), (false, true), (true, true)];
            let senses = &all[..if directed { 4 } else { 2 }];
            let stored: Vec<_> = senses.iter().map(|&(missing, inward)| {
                lists(|i, j| if inward { kind(j, i) } else { kind(i, j) } == i32::from(missing))
            }).collect();
            let links = stored.iter().zip(senses).map(|((starts, neighbours), &(missing, inward))| {
                Link { lists: Adjacency { starts, neighbours }, missing, inward }
            });
            let model = BlockModel {
                nodes: NODES,
                rows: None,
                directed,
                links: links.collect(),
                learn_seating: Learn { discount: true, concentration: false },
                learn_shapes: [true; 2],
                node_effects: false,
            };
            let priors = Priors::from_numbers([0.1, 3.0, 1.0, 1.0, 1.0, 1.0]);
            Engine::new(Seed::new([2; 32])).map(Purpose::Sweep, 0.0, 1, |path| {
                let mut state = model.start(priors, path)?;
                for _ in 0..10 {
                    model.sweep(&mut state, path)?;
                    let fresh = Partition::new(&model, state.labels.clone(), priors);
                    assert_eq!((&state.sizes, &state.totals), (&fresh.sizes, &fresh.totals));
                }
                Ok(())
            }).unwrap();
        }
    }
}
