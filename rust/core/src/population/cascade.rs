//! Dirichlet and Dirichlet-multinomial weights that are drawn on demand.
//!
//! The Dirichlet law is consistent under merging, so each node of a [`Pyramid`] can share its mass
//! among its children independently. A node draws from a stream of its own. Any part of the weights
//! can thus be had without the rest, and is the same whenever it is asked for.

use rand::RngExt;

use super::pyramid::{Counts, Node, Pyramid};
use crate::engine::Stream;
use crate::numerics::dirichlet::{self, RUN, Run};
use crate::numerics::lanes::Key;
use crate::numerics::random;

/// An urn of up to this many balls is quicker to fill one by one than by binomial variates.
const FEW_BALLS: usize = 32 * RUN;

/// What a [`Cascade`] shares out.
#[derive(Clone, Copy, Debug)]
pub enum Mass {
    /// Divisible mass: the urn's limit.
    Share(f64),
    /// A whole number of balls: the urn's next draws.
    Balls(f64),
}

pub struct Cascade<'a> {
    shapes: &'a Pyramid<'a>,
    mass: Mass,
    key: Key,
}

impl<'a> Cascade<'a> {
    pub fn new(shapes: &'a Pyramid<'a>, mass: Mass, rng: &mut Stream) -> Self {
        Self { shapes, mass, key: Key::new(rng) }
    }

    pub fn total(&self) -> f64 {
        let (Mass::Share(total) | Mass::Balls(total)) = self.mass;
        total
    }

    pub(super) fn shapes(&self) -> &'a Pyramid<'a> {
        self.shapes
    }

    /// Shares the `mass` of `node` among its children. Theirs is `out` times the factor returned.
    pub(super) fn split(&self, node: Node, mass: f64, out: &mut Run) -> f64 {
        let shapes = self.shapes.children(node);
        let out = &mut out.0[..shapes.len()];
        if mass == 0.0 {
            out.fill(0.0);
            return 0.0;
        }
        let stream = (node.level << 28 | node.index) as u32;
        let total = match (node.level, self.shapes.atoms(), self.mass) {
            (1, Counts::Ones(_), Mass::Balls(_)) if mass <= (FEW_BALLS - RUN) as f64 => {
                reinforce(mass as usize, out, &mut self.key.stream(stream));
                return 1.0;
            }
            (1, Counts::Ones(_), _) => dirichlet::flat(&self.key, stream, out),
            _ => dirichlet::shaped(&self.key, stream, shapes, out),
        };
        match self.mass {
            Mass::Share(_) => mass / total,
            Mass::Balls(_) => {
                random::multinomial(mass, out, &mut self.key.stream(!stream));
                1.0
            }
        }
    }

    /// The mass of every node at `level`.
    pub fn masses(&self, level: usize) -> Vec<f64> {
        let mut masses = vec![self.total()];
        for level in (level + 1..=self.shapes.root().level).rev() {
            let mut run = Run::default();
            let mut below =
                Vec::with_capacity(self.shapes.atoms().atoms() / Node::span(level - 1) + 1);
            for (index, &mass) in masses.iter().enumerate() {
                let node = Node { level, index };
                let factor = self.split(node, mass, &mut run);
                let children = &run.0[..self.shapes.children(node).len()];
                below.extend(children.iter().map(|weight| weight * factor));
            }
            masses = below;
        }
        masses
    }
}

/// Counts the next `balls` of a Pólya urn that starts with one ball for each slot of `out`.
fn reinforce(balls: usize, out: &mut [f64], rng: &mut Stream) {
    let mut urn: Vec<u16> = Vec::with_capacity(out.len() + balls);
    urn.extend(0..out.len() as u16);
    out.fill(0.0);
    for _ in 0..balls {
        let colour = urn[rng.random_range(0..urn.len() as u64) as usize];
        urn.push(colour);
        out[usize::from(colour)] += 1.0;
    }
}
