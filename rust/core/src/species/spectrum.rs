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

    /// A few weighted sizes over which any smooth function of ln size has nearly the same sum.
    ///
    /// Each crowded stretch of sizes is replaced by the nodes of its Chebyshev interpolant.
    pub(super) fn condensed(&self) -> Vec<(f64, f64)> {
        const NODES: usize = 10;
        let mut classes = self.classes.clone();
        classes.sort_by(|a, b| a.0.total_cmp(&b.0));
        let stretch = |class: &(f64, f64)| (class.0.log2() / 2.0) as u32;
        let mut condensed = Vec::new();
        for run in classes.chunk_by(|a, b| stretch(a) == stretch(b)) {
            if run.len() <= 3 * NODES / 2 || run[0].0 == run[run.len() - 1].0 {
                condensed.extend(run);
                continue;
            }
            let (low, high) = (run[0].0.ln(), run[run.len() - 1].0.ln());
            let nodes: [f64; NODES] = std::array::from_fn(|index| {
                let angle = std::f64::consts::PI * (index as f64 + 0.5) / NODES as f64;
                low + (high - low) * (1.0 - angle.cos()) / 2.0
            });
            let logs: Vec<_> = run.iter().map(|class| (class.0.ln(), class.1)).collect();
            for node in nodes {
                let others = || nodes.iter().filter(move |&&other| other != node);
                let basis = |x: f64| others().map(|other| x - other).product::<f64>();
                let weight: f64 = logs.iter().map(|&(x, blocks)| blocks * basis(x)).sum();
                condensed.push((node.exp(), weight / basis(node)));
            }
        }
        condensed
    }

    /// The same for functions that are also singular just above the `largest` possible size.
    pub(super) fn condensed_below(&self, largest: f64) -> Self {
        let mirror = |(size, blocks): (f64, f64)| (largest + 1.0 - size, blocks);
        let (low, high): (Vec<_>, Vec<_>) =
            self.classes.iter().partition(|class| 2.0 * class.0 <= largest);
        let mut classes = Self::new(low).condensed();
        classes.extend(Self::new(high.into_iter().map(mirror)).condensed().into_iter().map(mirror));
        Self { classes, ..*self }
    }

    /// ln Π (1 − discount)₍size − 1₎, the factor that all Gibbs-type laws share.
    pub fn log_repeats(&self, discount: f64) -> f64 {
        let class = |&(size, blocks): &(f64, f64)| blocks * ln_rising(1.0 - discount, size - 1.0);
        self.classes.iter().map(class).sum()
    }
}
