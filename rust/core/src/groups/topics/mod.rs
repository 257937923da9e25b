//! The hierarchical Dirichlet process topic model, with no truncation.
//!
//! A sweep draws the topics' words, and then each document's labels independently, with its own
//! mix integrated out. So the law is exact however the documents are shared among threads.

mod lexicon;
mod reading;
mod search;
#[cfg(test)]
mod tests;
mod words;

use std::sync::Arc;

pub use lexicon::Lexicon;
use lexicon::{Batch, TOGETHER};
pub use reading::{Reading, simulate};

use super::oracle::{self, Hierarchy};
use crate::Result;
use crate::engine::{Chain, Path, Stream};
use crate::error::require;
use crate::numerics::random;
use crate::numerics::special::ln_rising;
use crate::species::Spectrum;

/// The documents of one task hold about this many tokens.
const TASK_TOKENS: usize = 1 << 14;
/// The words of one task.
const RUN: usize = 256;
/// The most topics times words.
const MOST_CELLS: usize = 1 << 29;

#[derive(Clone, Copy)]
pub struct Corpus<'a> {
    words: &'a [u32],
    /// Where each document begins, and last where they all end.
    starts: &'a [u32],
    vocabulary: usize,
}

impl<'a> Corpus<'a> {
    pub fn new(words: &'a [u32], starts: &'a [u32], vocabulary: usize) -> Result<Self> {
        require!(
            starts.first() == Some(&0)
                && starts.is_sorted()
                && starts.last() == Some(&(words.len() as u32)),
            "the documents do not fit the tokens"
        );
        require!(words.iter().all(|&word| (word as usize) < vocabulary), "a word is unknown");
        Ok(Self { words, starts, vocabulary })
    }

    fn documents(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        self.starts.windows(2).map(|ends| ends[0] as usize..ends[1] as usize)
    }
}

#[derive(Clone)]
pub struct Topics<'a> {
    corpus: Corpus<'a>,
    lengths: Spectrum,
    /// The tokens' positions, word after word, and where each word's begin.
    occurrences: Arc<(Vec<u32>, Vec<u32>)>,
    /// The concentrations of a document, of the oracle and of each word. `None` is learned.
    settings: [Option<f64>; 3],
}

/// How often a topic has a word, if it ever does.
#[derive(Clone, Copy)]
struct Cell {
    word: u32,
    topic: u16,
    count: u32,
}

#[derive(Clone)]
pub struct Labelling {
    /// Each token's topic. Every topic has a token.
    pub labels: Vec<u16>,
    /// The oracle's weight for each topic, and last for all others.
    pub weights: Vec<f64>,
    pub hierarchy: Hierarchy,
    pub word_concentration: f64,
    /// The tables of all documents together.
    pub tables: f64,
    /// The cells of each run of words, and each topic's tokens. The first sweep counts them.
    cells: Vec<Vec<Cell>>,
    sizes: Vec<u32>,
}

impl Labelling {
    fn cells(&self) -> impl Iterator<Item = &Cell> {
        self.cells.iter().flatten()
    }
}

impl<'a> Topics<'a> {
    pub fn new(corpus: Corpus<'a>, settings: [Option<f64>; 3]) -> Result<Self> {
        require!(!corpus.words.is_empty(), "there must be a token");
        let lengths = Spectrum::from_sizes(corpus.documents().map(|tokens| tokens.len()));
        let (mut positions, mut starts) =
            (vec![0; corpus.words.len()], vec![0; corpus.vocabulary + 1]);
        corpus.words.iter().for_each(|&word| starts[word as usize] += 1);
        (1..starts.len()).for_each(|word| starts[word] += starts[word - 1]);
        for (position, &word) in corpus.words.iter().enumerate().rev() {
            starts[word as usize] -= 1;
            positions[starts[word as usize] as usize] = position as u32;
        }
        Ok(Self { corpus, lengths, occurrences: Arc::new((positions, starts)), settings })
    }

    /// The state with these labels, weights and concentrations.
    pub fn labelling(
        &self,
        labels: Vec<u16>,
        weights: Vec<f64>,
        concentrations: [f64; 3],
    ) -> Result<Labelling> {
        let fits = labels.iter().all(|&label| usize::from(label) + 1 < weights.len());
        require!(
            fits && labels.len() == self.corpus.words.len(),
            "the labels do not fit the corpus"
        );
        let [concentration, oracle_concentration, word_concentration] = concentrations;
        let hierarchy = Hierarchy { concentration, oracle_concentration };
        let (cells, sizes) = Default::default();
        Ok(Labelling { labels, weights, hierarchy, word_concentration, tables: 0.0, cells, sizes })
    }

    /// Drops the topics that have no token, whatever their weights say.
    fn tidy(&self, state: &mut Labelling, path: &mut Path) -> Result<()> {
        let mut used = vec![false; state.weights.len() - 1];
        state.labels.iter().for_each(|&label| used[usize::from(label)] = true);
        let weights = used.iter().zip(&state.weights).filter(|each| *each.0).map(|each| *each.1);
        let unused = used.iter().chain(&[false]).zip(&state.weights).filter(|each| !each.0);
        state.weights = weights.chain([unused.map(|each| each.1).sum()]).collect();
        self.recount(state, &used, path)
    }

    /// Numbers the `used` topics from zero, and counts their words.
    fn recount(&self, state: &mut Labelling, used: &[bool], path: &mut Path) -> Result<()> {
        let mut topics = 0;
        let number = |&used: &bool| {
            topics += usize::from(used);
            topics.saturating_sub(1) as u16
        };
        let numbers: Vec<_> = used.iter().map(number).collect();
        path.split(state.labels.chunks_mut(8 * TASK_TOKENS).collect(), |labels, _| {
            labels.iter_mut().for_each(|label| *label = numbers[usize::from(*label)]);
            Ok(())
        })?;
        let ((positions, starts), labels) = (&*self.occurrences, &state.labels);
        let runs = (0..self.corpus.vocabulary).step_by(RUN).collect();
        state.cells = path.split(runs, |first, path| {
            let (mut cells, mut counts, mut own) = (Vec::new(), vec![0; topics], Vec::new());
            for (word, ends) in (first as u32..).zip(starts[first..].windows(2).take(RUN)) {
                path.watch.check()?;
                // Fetching the labels first lets their cache misses overlap.
                own.clear();
                own.extend(
                    positions[ends[0] as usize..ends[1] as usize]
                        .iter()
                        .map(|&at| labels[at as usize]),
                );
                own.iter().for_each(|&topic| counts[usize::from(topic)] += 1);
                if own.len() > topics {
                    own.clear();
                    own.extend(0..topics as u16);
                }
                for &topic in &own {
                    let count = std::mem::take(&mut counts[usize::from(topic)]);
                    cells.extend((count > 0).then_some(Cell { word, topic, count }));
                }
            }
            Ok(cells)
        })?;
        let mut sizes = vec![0; topics];
        state.cells().for_each(|cell| sizes[usize::from(cell.topic)] += cell.count);
        state.sizes = sizes;
        Ok(())
    }

    fn has_room(&self, topics: usize) -> bool {
        topics < usize::from(u16::MAX) && topics * self.corpus.vocabulary <= MOST_CELLS
    }

    fn check_room(&self, topics: usize) -> Result<()> {
        require!(
            self.has_room(topics),
            "{topics} topics of {} words take too much memory; drop rare words, or lower \
             oracle_concentration",
            self.corpus.vocabulary
        );
        Ok(())
    }

    /// The log probability of the words given the labels, as a function of the word concentration.
    fn log_fit(&self, state: &Labelling) -> impl Fn(f64) -> f64 + use<> {
        const LISTED: usize = 256;
        let (mut small, mut large) = ([0_u32; LISTED], Vec::new());
        for &Cell { count, .. } in state.cells() {
            match small.get_mut(count as usize) {
                Some(cells) => *cells += 1,
                None => large.push((f64::from(count), 1.0)),
            }
        }
        let cells = Spectrum::new((0..).map(f64::from).zip(small.map(f64::from)).chain(large));
        let (sizes, vocabulary) = (state.sizes.clone(), self.corpus.vocabulary as f64);
        move |each| {
            let cells =
                cells.classes().iter().map(|&(count, cells)| cells * ln_rising(each, count));
            let topics = sizes.iter().map(|&size| ln_rising(vocabulary * each, f64::from(size)));
            cells.sum::<f64>() - topics.sum::<f64>()
        }
    }

    /// Draws the words of the topics whose weight is above a random level, used or not.
    ///
    /// The level ignores the labels, so moving tokens among those topics alone is a Gibbs step.
    /// All but the smallest used topics are above it, and only a few unused ones.
    fn lexicon(&self, state: &mut Labelling, path: &mut Path) -> Result<Lexicon> {
        let level =
            random::exponential(&mut path.rng) / (self.corpus.words.len() as f64 / 8.0 + 100.0);
        let mut rest = state.weights.pop().unwrap_or(0.0);
        while rest > level {
            path.watch.check()?;
            let decay = random::exponential(&mut path.rng) / state.hierarchy.oracle_concentration;
            let stick = -rest * (-decay).exp_m1();
            rest -= stick;
            state.weights.extend((stick > level).then_some(stick));
        }
        self.check_room(state.weights.len())?;
        let offered: Vec<_> = state.weights.iter().map(|&weight| weight > level).collect();
        Lexicon::drawn(state, self.corpus.vocabulary, &offered, path)
    }

    /// Relabels every token, and returns each topic's number of tables.
    fn relabel(
        &self,
        state: &mut Labelling,
        lexicon: &Lexicon,
        path: &mut Path,
    ) -> Result<Vec<f64>> {
        let (concentration, weights) = (state.hierarchy.concentration, &state.weights);
        let (mut tasks, mut labels) = (vec![Vec::new()], &mut state.labels[..]);
        let mut tokens = 0;
        for document in self.corpus.documents().filter(|document| !document.is_empty()) {
            if tokens >= TASK_TOKENS && tasks[tasks.len() - 1].len() % TOGETHER == 0 {
                tasks.push(Vec::new());
                tokens = 0;
            }
            tokens += document.len();
            let own;
            (own, labels) = labels.split_at_mut(document.len());
            let last = tasks.len() - 1;
            tasks[last].push((&self.corpus.words[document], own));
        }
        let parts = path.split(tasks, |mut documents, path| {
            let (mut tables, mut batch) = (vec![0.0; weights.len()], Batch::new(lexicon));
            for documents in documents.chunks_mut(TOGETHER) {
                batch.count(documents);
                batch.relabel(documents, path)?;
                for document in 0..documents.len() {
                    let topics = batch.counts(document).zip(weights).zip(&mut tables);
                    for ((count, weight), tables) in topics.filter(|each| each.0.0 > 0.0) {
                        let more =
                            oracle::tables(count as u32, concentration * weight, &mut path.rng);
                        *tables += f64::from(more);
                    }
                }
            }
            Ok(tables)
        })?;
        Ok((0..weights.len()).map(|topic| parts.iter().map(|part| part[topic]).sum()).collect())
    }

    fn step_word_concentration(&self, state: &mut Labelling, rng: &mut Stream) {
        if self.settings[2].is_none() {
            let fit = self.log_fit(state);
            state.word_concentration =
                oracle::step_concentration(state.word_concentration, fit, rng);
        }
    }
}

impl Chain for Topics<'_> {
    type State = Labelling;

    fn cost(&self) -> f64 {
        20_000.0 + 10.0 * self.corpus.words.len() as f64 + 100.0 * self.corpus.vocabulary as f64
    }

    fn parts(&self) -> usize {
        self.corpus.words.len().div_ceil(TASK_TOKENS)
    }

    fn sweep(&self, state: &mut Labelling, path: &mut Path) -> Result<()> {
        if state.cells.is_empty() {
            self.tidy(state, path)?;
        }
        let lexicon = self.lexicon(state, path)?;
        let mut tables = self.relabel(state, &lexicon, path)?;
        self.recount(state, &tables.iter().map(|&count| count > 0.0).collect::<Vec<_>>(), path)?;
        tables.retain(|&count| count > 0.0);
        let learn = [self.settings[0].is_none(), self.settings[1].is_none()];
        state.hierarchy.update(&self.lengths, &tables, learn, &mut path.rng);
        state.weights = state.hierarchy.weights(&tables, &mut path.rng);
        state.tables = tables.iter().sum();
        self.step_word_concentration(state, &mut path.rng);
        Ok(())
    }
}
