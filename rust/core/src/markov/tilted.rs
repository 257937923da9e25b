//! The posterior over reversible matrices when the counts are not those of a single walk.
//!
//! Give each state a latent log rate y, and write an edge's weight as g / (exp yᵢ + exp yⱼ). Apart
//! from the square root of a sum over spanning trees, the sizes g are then independent gammas and y
//! has a log-concave Bradley-Terry law. The sampler linearises that root, proposes g afresh, moves
//! y by Hamiltonian steps whose mass is the graph's Laplacian, and accepts on the true density. So
//! it crosses a bottleneck as easily as any other edge. The roots' log rates stay zero.
//!
//! At a heat below one the sampler has a law between the posterior and its normal approximation.
//! Raising the heat from zero measures the evidence.

use std::f64::consts::{FRAC_PI_2, LN_2};

use super::edges::Edge;
use super::matrix::add_scaled;
use super::{Band, Edges, Matrix, gammas};
use crate::Result;
use crate::engine::{Chain, Engine, Path, Purpose, Stream, Watch};
use crate::error::require;
use crate::numerics::random;
use crate::numerics::special::ln_rising;
use crate::numerics::vector::{dot, sum};

const WARM_UP_ROUNDS: usize = 6;
const SWEEPS_PER_ROUND: usize = 12;
const MOST_LEAPS: usize = 32;
const MOST_BLOCKS: usize = 32;
/// The most states squared times the reach, which is what setting up costs.
const MOST_SETUP: f64 = 2e10;
/// The log evidence is refined until it has this standard error, or a round would take this many
/// nanoseconds.
const EVIDENCE_ERROR: f64 = 0.01;
const EVIDENCE_COST: f64 = 4e9;

pub struct Tilted<'a> {
    graph: &'a Edges,
    /// Half of each edge's chance of being in a random spanning tree, at the mode.
    slopes: Vec<f64>,
    /// Each edge's weight plus its slope.
    shapes: Vec<f64>,
    mode: Vec<f64>,
    /// The root of each edge's curvature at the mode, and the Laplacian that they make.
    stiffness: Vec<f64>,
    mass: Band,
}

pub struct Position {
    sizes: Vec<f64>,
    logs: Vec<f64>,
    /// The log of the true density over the linearised one.
    excess: f64,
    heat: f64,
    leaps: usize,
    blocks: usize,
    /// The chances of acceptance since the last tuning, for leaps and for sizes.
    accepted: [f64; 2],
}

/// The shares of an edge's two rates in their sum.
fn split(edge: &Edge, logs: &[f64]) -> [f64; 2] {
    let odds = (logs[edge.ends[0]] - logs[edge.ends[1]]).clamp(-300.0, 300.0).exp();
    let against = (1.0 + odds).recip();
    [odds * against, against]
}

fn log_sum(edge: &Edge, logs: &[f64]) -> f64 {
    let [first, second] = edge.ends.map(|state| logs[state]);
    first.max(second) + (-(first - second).abs()).exp().ln_1p()
}

impl<'a> Tilted<'a> {
    pub fn new(graph: &'a Edges, engine: &mut Engine) -> Result<Self> {
        let cost = graph.cost() * (10.0 + graph.states() as f64);
        Ok(engine.map(Purpose::Jump, cost, 1, |path| Self::at_mode(graph, path.watch))?.remove(0))
    }

    fn at_mode(graph: &'a Edges, watch: &Watch) -> Result<Self> {
        let (states, edges) = (graph.states(), graph.edges.len());
        require!(
            (states as f64).powi(2) * graph.reach as f64 <= MOST_SETUP,
            "{states} states are too many for a reversible chain of several sequences; merge some \
             states, or use HoppeChain"
        );
        let mut chain = Self {
            graph,
            slopes: vec![0.0; edges],
            shapes: graph.edges.iter().map(|edge| edge.weight).collect(),
            mode: vec![0.0; states],
            stiffness: vec![0.0; edges],
            mass: Band::new(1, 0),
        };
        for _ in 0..2 {
            chain.linearise(watch)?;
            chain.climb(watch)?;
        }
        Ok(chain)
    }

    fn rates(&self, sizes: &[f64], logs: &[f64], watch: &Watch) -> Result<Band> {
        let edges = self.graph.edges.iter().zip(sizes);
        let rates = edges.map(|(edge, size)| split(edge, logs).map(|share| size * share));
        let mut band = self.graph.band(rates)?;
        band.eliminate(watch)?;
        Ok(band)
    }

    /// An edge is in a random spanning tree with a chance of its weight times its resistance.
    fn linearise(&mut self, watch: &Watch) -> Result<()> {
        let (graph, band) = (self.graph, self.rates(&self.shapes, &self.mode, watch)?);
        let mut sides: Vec<_> = (0..graph.edges.len()).flat_map(|at| [(at, 0), (at, 1)]).collect();
        let state = |&(at, side): &(usize, usize)| graph.edges[at].ends[side];
        sides.sort_by_key(state);
        self.slopes.fill(0.0);
        for own in sides.chunk_by(|a, b| state(a) == state(b)) {
            watch.check()?;
            let mut times = vec![0.0; graph.states()];
            times[graph.places[state(&own[0])]] = f64::from(!graph.roots.contains(&state(&own[0])));
            band.solve(&mut times);
            for &(at, side) in own {
                let edge = &graph.edges[at];
                let drop =
                    times[graph.places[edge.ends[side]]] - times[graph.places[edge.ends[1 - side]]];
                self.slopes[at] += self.shapes[at] * split(edge, &self.mode)[side] * drop / 2.0;
            }
        }
        for ((slope, shape), edge) in self.slopes.iter_mut().zip(&mut self.shapes).zip(&graph.edges)
        {
            *slope = if slope.is_nan() { 0.0 } else { slope.clamp(0.0, 0.5) };
            *shape = edge.weight + *slope;
        }
        Ok(())
    }

    /// Newton's method, damped so that no edge's log odds move by more than one.
    fn climb(&mut self, watch: &Watch) -> Result<()> {
        for _ in 0..100 {
            let edges = self.graph.edges.iter().zip(&self.shapes);
            let bends =
                edges.map(|(edge, shape)| shape * split(edge, &self.mode).iter().product::<f64>());
            self.stiffness = bends.map(f64::sqrt).collect();
            self.mass = self.graph.band(self.stiffness.iter().map(|root| [root * root; 2]))?;
            self.mass.eliminate(watch)?;
            let force = self.force(&self.mode, 1.0);
            let step = self.velocity(&force);
            if dot(&force, &step) < 1e-6 {
                break;
            }
            let changes =
                self.graph.edges.iter().map(|edge| (step[edge.ends[0]] - step[edge.ends[1]]).abs());
            add_scaled(&mut self.mode, changes.fold(1.0, f64::max).recip(), &step);
        }
        Ok(())
    }

    fn energy(&self, logs: &[f64]) -> f64 {
        let edges = self.graph.edges.iter().zip(&self.shapes);
        let pull: f64 =
            logs.iter().zip(self.graph.holds.chunks(2)).map(|(log, hold)| log * hold[1]).sum();
        edges.map(|(edge, shape)| shape * log_sum(edge, logs)).sum::<f64>() - pull
    }

    /// How far an edge's log odds are from the mode's.
    fn strain(&self, edge: &Edge, logs: &[f64]) -> f64 {
        let [first, second] = edge.ends.map(|state| logs[state] - self.mode[state]);
        first - second
    }

    /// The energy of the normal approximation, which is zero at the mode.
    fn normal_energy(&self, logs: &[f64]) -> f64 {
        let edges = self.graph.edges.iter().zip(&self.stiffness);
        edges.map(|(edge, root)| (root * self.strain(edge, logs)).powi(2) / 2.0).sum()
    }

    fn force(&self, logs: &[f64], heat: f64) -> Vec<f64> {
        let mut force: Vec<_> = self.graph.holds.chunks(2).map(|hold| heat * hold[1]).collect();
        for ((edge, shape), root) in self.graph.edges.iter().zip(&self.shapes).zip(&self.stiffness)
        {
            let [along, against] = split(edge, logs);
            let spring = (1.0 - heat) * root * root * self.strain(edge, logs);
            force[edge.ends[0]] -= heat * shape * along + spring;
            force[edge.ends[1]] -= heat * shape * against - spring;
        }
        force
    }

    fn velocity(&self, momentum: &[f64]) -> Vec<f64> {
        let places = &self.graph.places;
        let mut placed = vec![0.0; momentum.len()];
        places.iter().zip(momentum).for_each(|(&place, &push)| placed[place] = push);
        self.graph.roots.iter().for_each(|&root| placed[places[root]] = 0.0);
        self.mass.solve(&mut placed);
        places.iter().map(|&place| placed[place]).collect()
    }

    fn excess(&self, sizes: &[f64], logs: &[f64], watch: &Watch) -> Result<f64> {
        let trees = self.rates(sizes, logs, watch)?.log_determinant() - logs.iter().sum::<f64>();
        let edges = self.graph.edges.iter().zip(sizes).zip(&self.slopes);
        let linear = edges.map(|((edge, size), slope)| slope * (size.ln() - log_sum(edge, logs)));
        Ok(trees / 2.0 - linear.sum::<f64>())
    }

    fn momentum(&self, rng: &mut Stream) -> Vec<f64> {
        let mut momentum = vec![0.0; self.mode.len()];
        for (edge, stiffness) in self.graph.edges.iter().zip(&self.stiffness) {
            let push = stiffness * random::normal(rng);
            momentum[edge.ends[0]] += push;
            momentum[edge.ends[1]] -= push;
        }
        momentum
    }

    /// A quarter of a period, after which a normal law has forgotten where it began.
    fn leap(&self, at: &mut Position, path: &mut Path) -> Result<()> {
        let step = FRAC_PI_2 / at.leaps as f64 * (0.8 + 0.4 * random::uniform(&mut path.rng));
        let (mut logs, mut momentum) = (at.logs.clone(), self.momentum(&mut path.rng));
        let heat = at.heat;
        let total = |logs: &[f64], momentum: &[f64], excess: f64| {
            heat * (self.energy(logs) - excess)
                + (1.0 - heat) * self.normal_energy(logs)
                + dot(momentum, &self.velocity(momentum)) / 2.0
        };
        let before = total(&logs, &momentum, at.excess);
        for leap in 0..at.leaps {
            path.watch.check()?;
            let push = if leap == 0 { step / 2.0 } else { step };
            add_scaled(&mut momentum, push, &self.force(&logs, heat));
            add_scaled(&mut logs, step, &self.velocity(&momentum));
        }
        add_scaled(&mut momentum, step / 2.0, &self.force(&logs, heat));
        let excess = self.excess(&at.sizes, &logs, path.watch)?;
        if accept(before - total(&logs, &momentum, excess), &mut at.accepted[0], &mut path.rng) {
            (at.logs, at.excess) = (logs, excess);
        }
        Ok(())
    }

    fn refresh(&self, at: &mut Position, path: &mut Path) -> Result<()> {
        let mut fresh = self.shapes.clone();
        gammas(&mut fresh, &mut path.rng);
        for block in 0..at.blocks {
            let mut sizes = at.sizes.clone();
            (block..sizes.len()).step_by(at.blocks).for_each(|edge| sizes[edge] = fresh[edge]);
            let excess = self.excess(&sizes, &at.logs, path.watch)?;
            if accept(at.heat * (excess - at.excess), &mut at.accepted[1], &mut path.rng) {
                (at.sizes, at.excess) = (sizes, excess);
            }
        }
        Ok(())
    }

    /// A draw from the normal approximation.
    fn start(&self, path: &mut Path) -> Result<Position> {
        let (mut sizes, mut logs) = (self.shapes.clone(), self.mode.clone());
        gammas(&mut sizes, &mut path.rng);
        add_scaled(&mut logs, 1.0, &self.velocity(&self.momentum(&mut path.rng)));
        let excess = self.excess(&sizes, &logs, path.watch)?;
        Ok(Position { sizes, logs, excess, heat: 1.0, leaps: 3, blocks: 1, accepted: [0.0; 2] })
    }

    /// Takes smaller steps until most are accepted.
    pub fn warm_up(&self, path: &mut Path) -> Result<Position> {
        let mut at = self.start(path)?;
        for _ in 0..WARM_UP_ROUNDS {
            (0..SWEEPS_PER_ROUND).try_for_each(|_| self.sweep(&mut at, path))?;
            let [leaps, sizes] =
                std::mem::take(&mut at.accepted).map(|sum| sum / (2 * SWEEPS_PER_ROUND) as f64);
            if leaps < 0.8 {
                at.leaps = (at.leaps * 3 / 2).min(MOST_LEAPS);
            }
            if sizes < 0.7 * at.blocks as f64 {
                at.blocks = (2 * at.blocks).min(MOST_BLOCKS);
            }
        }
        Ok(at)
    }

    pub fn matrix(&self, at: &Position, rng: &mut Stream) -> Matrix {
        self.graph.matrix(&at.sizes, |edge| -log_sum(edge, &at.logs), rng)
    }

    /// What the log evidence of these counts adds to the formula for a single walk, and the standard
    /// error of that: Laplace's approximation, corrected by annealed importance sampling.
    pub fn evidence_correction(&self, engine: &mut Engine) -> Result<(f64, f64)> {
        let free = (self.graph.states() - self.graph.roots.len()) as f64;
        let edges = self.graph.edges.iter().zip(&self.slopes);
        let sizes = edges.map(|(edge, &slope)| LN_2 * edge.weight + ln_rising(edge.weight, slope));
        let laplace = sizes.sum::<f64>()
            - self.energy(&self.mode)
            - (LN_2 * free + self.mass.log_determinant()) / 2.0;
        let tuned =
            engine.map(Purpose::Jump, 100.0 * self.cost(), 1, |path| self.warm_up(path))?.remove(0);
        let (mut particles, mut steps) = (64, 8);
        loop {
            let cost = steps as f64 * self.cost();
            let logs = engine
                .map(Purpose::Sweep, cost, particles, |path| self.anneal(&tuned, steps, path))?;
            let top = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            let weights: Vec<_> = logs.iter().map(|log| (log - top).exp()).collect();
            let (total, count) = (sum(&weights), particles as f64);
            let error = (dot(&weights, &weights) / total.powi(2) - count.recip()).max(0.0).sqrt();
            if error <= EVIDENCE_ERROR || 4.0 * count * cost > EVIDENCE_COST {
                return Ok((laplace + top + (total / count).ln(), error));
            }
            (particles, steps) = (2 * particles, 2 * steps);
        }
    }

    /// One particle's log weight. The heat rises slowly at the end, where the tails open.
    fn anneal(&self, tuned: &Position, steps: usize, path: &mut Path) -> Result<f64> {
        let (leaps, blocks, floor) = (tuned.leaps, tuned.blocks, self.energy(&self.mode));
        let (mut at, mut weight) =
            (Position { heat: 0.0, leaps, blocks, ..self.start(path)? }, 0.0);
        for left in (0..steps).rev() {
            let heat = 1.0 - (left as f64 / steps as f64).powi(2);
            let gain = at.excess + self.normal_energy(&at.logs) - (self.energy(&at.logs) - floor);
            (weight, at.heat) = (weight + (heat - at.heat) * gain, heat);
            self.sweep(&mut at, path)?;
        }
        Ok(weight)
    }
}

/// Metropolis's test, which adds its chance of success to `total`.
fn accept(log_ratio: f64, total: &mut f64, rng: &mut Stream) -> bool {
    let chance = if log_ratio.is_nan() { 0.0 } else { log_ratio.min(0.0).exp() };
    *total += chance;
    random::uniform(rng) < chance
}

impl Chain for Tilted<'_> {
    type State = Position;

    fn cost(&self) -> f64 {
        10.0 * self.graph.cost()
    }

    /// Moves everything twice, so that one refusal leaves no repeated draw.
    fn sweep(&self, at: &mut Position, path: &mut Path) -> Result<()> {
        for _ in 0..2 {
            self.leap(at, path)?;
            self.refresh(at, path)?;
        }
        Ok(())
    }
}
