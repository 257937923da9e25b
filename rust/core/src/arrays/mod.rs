//! Exchangeable arrays: graphs from graphons, their motifs, and the block model.

mod adjacency;
pub mod blocks;
pub mod dense;
mod jumps;
mod motifs;
pub mod sparse;
mod surface;

pub use adjacency::{Adjacency, compress};
pub use motifs::{Motif, StepGraphon, count_cycles};
pub use surface::{Edge, Frame, Nodes, Surface};
