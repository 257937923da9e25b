//! Random streams, threads, cancellation and progress, for every family of rules.
//!
//! Path `i` draws from a stream that depends on the seed, a purpose and `i` alone. So no result
//! depends on the threads, or on how the paths are split among calls.

mod chain;
#[cfg(test)]
pub(crate) mod geweke;
pub mod limit;
mod map;
mod pool;
mod streams;
mod traits;

pub use chain::{Chain, Pace};
pub use map::{Engine, Path};
pub use pool::{Monitor, Watch, default_threads};
pub use streams::{Purpose, Seed, Stream};
pub use traits::{Rule, Sampler, walk};
