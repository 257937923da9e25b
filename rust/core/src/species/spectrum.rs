//! The frequencies of frequencies, which are all that an exchangeable partition's law depends on.

use crate::numerics::special::ln_rising;

#[derive(Clone, Debug, Default)]
pub struct Spectrum {
    /// Each block size that occurs, and how many blocks have it.
    classes: Vec<(f64, f64)>,
    items: f64,
    blocks: f64,
}

impl Spectrum {
    /// From pairs of a block size and the number of blocks of that size. Zeros are dropped.
    pub fn new(classes: impl IntoIterator<Item = (f64, f64)>) -> Self {
        let classes: Vec<_> =
            classes.into_iter().filter(|&(size, blocks)| size > 0.0 && blocks > 0.0).collect();
        let items = classes.iter().fold(0.0, |sum, (size, blocks)| sum + size * blocks);
        let blocks = classes.iter().fold(0.0, |sum, (_, blocks)| sum + blocks);
        Self { classes, items, blocks }
    }

    /// From the size of each block. Empty blocks are dropped.
    pub fn from_sizes(sizes: impl IntoIterator<Item = usize>) -> Self {
        let mut sizes: Vec<_> = sizes.into_iter().collect();
        sizes.sort_unstable();
        Self::new(sizes.chunk_by(usize::eq).map(|run| (run[0] as f64, run.len() as f64)))
    }

    pub fn classes(&self) -> &[(f64, f64)] {
        &self.classes
    }

    pub fn items(&self) -> f64 {
        self.items
    }

    pub fn blocks(&self) -> f64 {
        self.blocks
    }

    /// ln Π (1 − discount)₍size − 1₎, the factor that all Gibbs-type laws share.
    pub fn log_repeats(&self, discount: f64) -> f64 {
        let class = |&(size, blocks): &(f64, f64)| blocks * ln_rising(1.0 - discount, size - 1.0);
        self.classes.iter().map(class).sum()
    }
}
