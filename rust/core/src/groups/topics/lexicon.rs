//! Each word's chance under each topic, and the vector kernel that relabels tokens by it.
//!
//! The kernel works in single precision, which moves a token's law by about 10⁻⁷.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use rand::Rng;

use super::{Corpus, Labelling, words};
use crate::Result;
use crate::engine::{Engine, Path, Purpose, Stream};
use crate::error::require;
use crate::numerics::lanes::LANES;
use crate::population::Table;

/// This many documents take turns, so that one's arithmetic fills the waits of another's.
pub const TOGETHER: usize = 8;

/// Floors whose product is still a normal number. Only a topic that is not offered has zeros.
pub(super) const LEAST_CHANCE: f32 = 1e-20;
const LEAST_PRIOR: f32 = 1e-17;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(super) struct Block(pub [f32; LANES]);

/// Row i has a one in lane i.
static UNITS: [Block; LANES] = {
    let (mut units, mut lane) = ([Block([0.0; LANES]); LANES], 0);
    while lane < LANES {
        units[lane].0[lane] = 1.0;
        lane += 1;
    }
    units
};

pub struct Lexicon {
    /// For each word, as many blocks as `prior` has.
    chances: Vec<Block>,
    /// Each topic's weight in an empty document.
    prior: Vec<Block>,
}

/// A document's words and their labels.
pub type Document<'a> = (&'a [u32], &'a mut [u16]);

impl Lexicon {
    fn blank(prior: impl ExactSizeIterator<Item = f64>, vocabulary: usize) -> Self {
        let mut blocks = vec![Block::default(); prior.len().div_ceil(LANES)];
        for (slot, weight) in blocks.iter_mut().flat_map(|block| &mut block.0).zip(prior) {
            *slot = (weight as f32).max(LEAST_PRIOR);
        }
        Self { chances: vec![Block::default(); vocabulary * blocks.len()], prior: blocks }
    }

    /// Known topics, one in each row.
    fn known(topics: Table, prior: &[f64]) -> Self {
        let mut lexicon = Self::blank(prior.iter().copied(), topics.columns());
        for topic in 0..topics.rows() {
            let words = lexicon.chances.chunks_mut(lexicon.prior.len());
            for (word, &chance) in words.zip(topics.row(topic)) {
                word[topic / LANES].0[topic % LANES] = chance as f32 + LEAST_CHANCE;
            }
        }
        lexicon
    }

    /// Draws each `offered` topic given its tokens. Those past the state's own have none.
    pub(super) fn drawn(
        state: &Labelling,
        vocabulary: usize,
        offered: &[bool],
        path: &mut Path,
    ) -> Result<Self> {
        let prior = state.weights.iter().map(|weight| weight * state.hierarchy.concentration);
        let mut lexicon = Self::blank(prior, vocabulary);
        words::draw(&mut lexicon.chances, state, offered, path)?;
        Ok(lexicon)
    }

    /// Fills a row of `out` with each document's mean mix of known `topics`, by Gibbs sampling.
    pub fn mixes(
        engine: &mut Engine,
        corpus: Corpus,
        topics: Table,
        prior: &[f64],
        out: &mut [f64],
    ) -> Result<()> {
        const WARM_UP: usize = 20;
        const SWEEPS: usize = 100;
        let (count, documents) = (prior.len(), corpus.documents().collect::<Vec<_>>());
        require!(
            (topics.rows(), topics.columns(), out.len())
                == (count, corpus.vocabulary, count * documents.len()),
            "the topics do not fit the documents"
        );
        let (lexicon, concentration) = (Self::known(topics, prior), prior.iter().sum::<f64>());
        let cost = (10 * (WARM_UP + SWEEPS) * corpus.words.len() / documents.len().max(1)) as f64;
        engine.fill_blocks(Purpose::Sweep, cost, TOGETHER, (out, count), |paths, mixes| {
            let ranges = &documents[paths[0].slot..][..paths.len()];
            let spread = |tokens: usize| (0..tokens).map(|token| (token % count) as u16).collect();
            let mut labels: Vec<Vec<_>> = ranges.iter().map(|range| spread(range.len())).collect();
            let words = ranges.iter().map(|range| &corpus.words[range.clone()]);
            let mut documents: Vec<_> =
                words.zip(labels.iter_mut().map(Vec::as_mut_slice)).collect();
            let mut batch = Batch::new(&lexicon);
            batch.count(&documents);
            mixes.chunks_mut(count).for_each(|mix| mix.copy_from_slice(prior));
            for sweep in 0..WARM_UP + SWEEPS {
                batch.relabel(&mut documents, &mut paths[0])?;
                for (document, mix) in
                    mixes.chunks_mut(count).enumerate().filter(|_| sweep >= WARM_UP)
                {
                    for (total, count) in mix.iter_mut().zip(batch.counts(document)) {
                        *total += f64::from(count) / SWEEPS as f64;
                    }
                }
            }
            for (mix, range) in mixes.chunks_mut(count).zip(ranges) {
                mix.iter_mut().for_each(|total| *total /= concentration + range.len() as f64);
            }
            Ok(())
        })
    }
}

/// A token that is being relabelled.
#[derive(Clone, Copy, Default)]
struct Token {
    document: usize,
    /// Where its word's blocks begin, and where its document's do.
    row: usize,
    own: usize,
    topic: usize,
    lane: usize,
}

/// The topic counts of up to [`TOGETHER`] documents.
pub(super) struct Batch<'a> {
    lexicon: &'a Lexicon,
    counts: Vec<Block>,
    /// Room for each one's running weights, down each lane.
    running: Vec<Block>,
}

impl<'a> Batch<'a> {
    pub fn new(lexicon: &'a Lexicon) -> Self {
        let blocks = |count| vec![Block::default(); count * lexicon.prior.len()];
        Self { lexicon, counts: blocks(TOGETHER), running: blocks(TOGETHER) }
    }

    pub fn count(&mut self, documents: &[Document]) {
        self.counts.fill(Block::default());
        for (counts, (_, labels)) in self.counts.chunks_mut(self.lexicon.prior.len()).zip(documents)
        {
            for topic in labels.iter().copied().map(usize::from) {
                counts[topic / LANES].0[topic % LANES] += 1.0;
            }
        }
    }

    pub fn counts(&self, document: usize) -> impl Iterator<Item = f32> {
        let blocks = self.lexicon.prior.len();
        self.counts[document * blocks..][..blocks].iter().flat_map(|block| block.0)
    }

    /// One Gibbs step for each token of the documents that were counted.
    pub fn relabel(&mut self, documents: &mut [Document], path: &mut Path) -> Result<()> {
        const STRETCH: usize = 1 << 12;
        let longest = documents.iter().map(|document| document.0.len()).max().unwrap_or(0);
        for first in (0..longest).step_by(STRETCH) {
            path.watch.check()?;
            let (positions, rng) = (first..longest.min(first + STRETCH), &mut path.rng);
            dispatch!(Level::new(), simd => self.stretch(simd, documents, positions, rng));
        }
        Ok(())
    }

    #[inline(always)]
    fn stretch<S: Simd>(
        &mut self,
        simd: S,
        documents: &mut [Document],
        positions: std::ops::Range<usize>,
        stream: &mut Stream,
    ) {
        let load = |block: &Block| f32x16::load_array_ref(simd, &block.0);
        let (prior, chances) = (&self.lexicon.prior[..], &self.lexicon.chances[..]);
        let (counts, running) = (&mut self.counts[..], &mut self.running[..]);
        let (blocks, mut rng) = (prior.len(), stream.clone());
        let mut tokens = [Token::default(); TOGETHER];
        // Each stage serves every document before the next begins, so that their waits overlap.
        for position in positions {
            let mut count = 0;
            for (document, (words, labels)) in documents.iter().enumerate() {
                if let Some(&word) = words.get(position) {
                    let (row, own) = (word as usize * blocks, document * blocks);
                    tokens[count] =
                        Token { document, row, own, topic: labels[position].into(), lane: 0 };
                    count += 1;
                }
            }
            let tokens = &mut tokens[..count];
            for &Token { own, topic, .. } in &*tokens {
                // Whole vectors are stored, since a load cannot be fed from a narrower store.
                let block = &mut counts[own + topic / LANES];
                (load(block) - load(&UNITS[topic % LANES])).store_array(&mut block.0);
            }
            for &Token { row, own, .. } in &*tokens {
                let (row, counts) = (&chances[row..][..blocks], &counts[own..][..blocks]);
                let mut total = f32x16::splat(simd, 0.0);
                for (block, running) in running[own..][..blocks].iter_mut().enumerate() {
                    total = (load(&counts[block]) + load(&prior[block]))
                        .mul_add(load(&row[block]), total);
                    total.store_array(&mut running.0);
                }
            }
            // One uniform picks a lane, and another a block within it.
            for token in tokens.iter_mut() {
                let mut total = load(&running[token.own + blocks - 1]);
                total += total.shift_elements_right::<1>(0.0);
                total += total.shift_elements_right::<2>(0.0);
                total += total.shift_elements_right::<4>(0.0);
                total += total.shift_elements_right::<8>(0.0);
                let below = total.simd_le(fraction(&mut rng) * total[LANES - 1]);
                token.lane = below.to_bitmask().count_ones() as usize % LANES;
            }
            for Token { row, own, topic, lane, .. } in tokens.iter_mut() {
                let (running, lane) = (&running[*own..][..blocks], *lane % LANES);
                let depth = fraction(&mut rng) * running[blocks - 1].0[lane];
                let above = running[..blocks - 1].iter().filter(|block| block.0[lane] <= depth);
                let new = above.count() * LANES + lane;
                // No token leaves a topic that is not offered, and rounding must not send one there.
                let chance = |topic: usize| chances[*row + topic / LANES].0[topic % LANES];
                if chance(*topic) > 0.0 && chance(new) > 0.0 {
                    *topic = new;
                }
            }
            for &Token { document, own, topic, .. } in &*tokens {
                let block = &mut counts[own + topic / LANES];
                (load(block) + load(&UNITS[topic % LANES])).store_array(&mut block.0);
                documents[document].1[position] = topic as u16;
            }
        }
        *stream = rng;
    }
}

/// Uniform on the midpoints of 2²³ equal parts of (0, 1).
#[inline(always)]
fn fraction(rng: &mut Stream) -> f32 {
    ((rng.next_u64() >> 40) as i32 | 1) as f32 / 16_777_216.0
}
