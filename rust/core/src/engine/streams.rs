//! Reproducible random streams.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

/// The generator that samplers draw from. Unlike `SmallRng`, its values are fixed for good.
pub type Stream = rand_xoshiro::Xoshiro256PlusPlus;

/// What a stream is for. Streams with different purposes are independent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Drawing where a path ends without taking its steps.
    Jump = 0,
    /// Taking a path's steps.
    Walk = 1,
    /// Sweeping a Markov chain.
    Sweep = 2,
}

/// The root of all randomness in a run.
#[derive(Clone, Copy, Debug)]
pub struct Seed([u8; 32]);

impl Seed {
    pub fn new(key: [u8; 32]) -> Self {
        Self(key)
    }

    /// The stream of one path. `index` must be below 2⁵⁶.
    pub fn stream(&self, purpose: Purpose, index: u64) -> Stream {
        let mut cipher = ChaCha8Rng::from_seed(self.0);
        cipher.set_stream((purpose as u64) << 56 | index);
        Stream::from_rng(&mut cipher)
    }
}
