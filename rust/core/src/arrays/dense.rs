//! Graphs that toss a coin for every pair, sixteen at a time, and keep one bit for each.
//!
//! A tile is a strip of 64 rows and one path of the engine. It has a word for each column, whose
//! bit b is the strip's row b. Coins are tossed in single precision, which is within 10⁻⁷ of each
//! chance and exact at 0 and 1.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};

use super::{Edge, Frame, Nodes, Surface};
use crate::Result;
use crate::engine::{Engine, Path, Purpose};
use crate::numerics::lanes::{Key, LANES, Lanes};

pub const STRIP: usize = 64;

/// `Lanes::whole` is uniform up to this.
const CERTAIN: f32 = 2_147_483_648.0;
const WORD_COST: f64 = 10.0;
const COLUMNS_PER_CHECK: usize = 4096;

type Word<S> = [f32x16<S>; STRIP / LANES];
type Block = [u64; STRIP];

/// One chance for each row of a strip, times `CERTAIN`.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Line([f32; STRIP]);

impl Line {
    const ZERO: Self = Self([0.0; STRIP]);

    fn new(chances: impl Iterator<Item = f64>) -> Self {
        let mut line = Self::ZERO;
        line.0.iter_mut().zip(chances).for_each(|(slot, chance)| *slot = chance as f32 * CERTAIN);
        line
    }

    #[inline(always)]
    fn load<S: Simd>(&self, simd: S) -> Word<S> {
        let parts = self.0.as_chunks::<LANES>().0;
        [
            f32x16::load_array_ref(simd, &parts[0]),
            f32x16::load_array_ref(simd, &parts[1]),
            f32x16::load_array_ref(simd, &parts[2]),
            f32x16::load_array_ref(simd, &parts[3]),
        ]
    }
}

#[inline(always)]
fn coins<S: Simd>(lanes: &mut Lanes<S>, [a, b, c, d]: Word<S>) -> u64 {
    lanes.whole().simd_le(a).to_bitmask()
        | lanes.whole().simd_le(b).to_bitmask() << LANES
        | lanes.whole().simd_le(c).to_bitmask() << (2 * LANES)
        | lanes.whole().simd_le(d).to_bitmask() << (3 * LANES)
}

impl Frame {
    fn first_column(&self, top: usize) -> usize {
        if self.symmetric { top } else { 0 }
    }

    /// The bits of a `column`'s word that are pairs, in the strip that starts at row `top`.
    fn pairs(&self, top: usize, column: usize) -> u64 {
        let lowest = |count: usize| if count < STRIP { (1 << count) - 1 } else { u64::MAX };
        let [above, through] = [column, column + 1].map(|row| lowest(row.saturating_sub(top)));
        let allowed = lowest(self.rows - top) & if self.symmetric { through } else { u64::MAX };
        if self.diagonal { allowed } else { allowed & !(through ^ above) }
    }

    /// Clears the bits that are no pairs. Only a strip's own columns can have any set.
    fn trim(&self, top: usize, words: &mut [u64]) {
        for (column, word) in words.iter_mut().enumerate().skip(top).take(STRIP) {
            *word &= self.pairs(top, column);
        }
    }
}

/// Draws the engine's next tiles into `bits`, which starts as zeros.
pub fn draw(
    engine: &mut Engine,
    surface: Surface,
    nodes: Nodes,
    frame: Frame,
    bits: &mut [u64],
) -> Result<()> {
    let (first_tile, each) = (engine.first_path as usize, frame.rows.div_ceil(STRIP));
    let places: Vec<_> = match surface {
        Surface::Product { .. } => Vec::new(),
        _ => (nodes.columns.iter().map(|&column| surface.place(1, column)))
            .map(|(cell, along)| (cell as u32, along as f32))
            .collect(),
    };
    let cost = WORD_COST * (frame.columns * nodes.rank) as f64;
    engine.fill(Purpose::Jump, cost, (bits, frame.columns), |path, words| {
        let (graph, strip) = ((first_tile + path.slot) / each, (first_tile + path.slot) % each);
        let tile = Tile { surface, nodes: nodes.of(graph, &frame), frame, top: strip * STRIP };
        if places.is_empty() {
            dispatch!(Level::new(), simd => tile.product(simd, path, words))?;
        } else {
            let places = &places[graph * frame.columns % places.len()..][..frame.columns];
            dispatch!(Level::new(), simd => tile.grid(simd, places, path, words));
        }
        frame.trim(tile.top, words);
        Ok(())
    })
}

struct Tile<'a> {
    surface: Surface<'a>,
    nodes: Nodes<'a>,
    frame: Frame,
    top: usize,
}

impl Tile<'_> {
    fn rows(&self) -> impl Iterator<Item = &[f64]> {
        self.nodes.rows.chunks(self.nodes.rank).skip(self.top).take(STRIP)
    }

    #[inline(always)]
    fn grid<S: Simd>(&self, simd: S, places: &[(u32, f32)], path: &mut Path, words: &mut [u64]) {
        let first = self.frame.first_column(self.top);
        let rows: Vec<_> = self.rows().map(|row| self.surface.place(0, row[0])).collect();
        let line = |index| Line::new(rows.iter().map(|&row| self.surface.profile(row, index)));
        let lines: Vec<_> = (0..self.surface.classes(1)).map(line).collect();
        let smooth = matches!(self.surface, Surface::Bilinear { .. });
        let mut lanes = Lanes::new(simd, &Key::new(&mut path.rng), 0);
        for (word, &(cell, along)) in words[first..].iter_mut().zip(&places[first..]) {
            let mut chances = lines[cell as usize].load(simd);
            if smooth {
                for (left, &right) in chances.iter_mut().zip(&lines[cell as usize + 1].load(simd)) {
                    *left = (right - *left).mul_add(along, *left);
                }
            }
            *word = coins(&mut lanes, chances);
        }
    }

    #[inline(always)]
    fn product<S: Simd>(&self, simd: S, path: &mut Path, words: &mut [u64]) -> Result<()> {
        let rank = self.nodes.rank;
        let line = |index: usize| Line::new(self.rows().map(|row| row[index]));
        let lines: Vec<_> = (0..rank).map(line).collect();
        let Surface::Product { ceiling, capped } = self.surface else { unreachable!() };
        let ceiling = f32x16::splat(simd, ceiling as f32 * CERTAIN);
        let mut lanes = Lanes::new(simd, &Key::new(&mut path.rng), 0);
        let columns = words.iter_mut().zip(self.nodes.columns.chunks(rank)).enumerate();
        for (index, (word, column)) in columns.skip(self.frame.first_column(self.top)) {
            if index % COLUMNS_PER_CHECK == 0 {
                path.watch.check()?;
            }
            let mut chances = Line::ZERO.load(simd);
            for (line, &factor) in lines.iter().zip(column) {
                for (total, &part) in chances.iter_mut().zip(&line.load(simd)) {
                    *total = part.mul_add(factor as f32, *total);
                }
            }
            let [a, b, c, d] = chances;
            let (least, most) = (a.min(b).min(c.min(d)), a.max(b).max(c.max(d)));
            if capped {
                chances = [a.min(ceiling), b.min(ceiling), c.min(ceiling), d.min(ceiling)];
            } else if (least.simd_lt(0.0) | most.simd_gt(ceiling)).any_true() {
                self.check(index, column)?;
            }
            *word = coins(&mut lanes, chances);
        }
        Ok(())
    }

    fn check(&self, index: usize, column: &[f64]) -> Result<()> {
        let pairs = self.frame.pairs(self.top, index);
        let mut rows = self.rows().enumerate().filter(|(bit, _)| pairs >> bit & 1 == 1);
        rows.try_for_each(|(bit, row)| {
            self.surface.check(self.surface.chance(row, column), self.top + bit, index)
        })
    }
}

/// Draws the engine's next tile from column `left` on, given the `chances` row after row.
///
/// Returns whether they are all between 0 and 1.
pub fn toss(
    engine: &Engine,
    frame: Frame,
    chances: &[f64],
    left: usize,
    words: &mut [u64],
) -> bool {
    let top = engine.first_path as usize % frame.rows.div_ceil(STRIP) * STRIP;
    let width = chances.len() / STRIP.min(frame.rows - top);
    let key = Key::new(&mut engine.seed.stream(Purpose::Jump, engine.first_path));
    let part = &mut words[left..left + width];
    let valid = dispatch!(Level::new(), simd => {
        toss_rows(simd, Lanes::new(simd, &key, left as u32), chances, part)
    });
    frame.trim(top, words);
    valid
}

#[inline(always)]
fn toss_rows<S: Simd>(simd: S, mut lanes: Lanes<S>, chances: &[f64], words: &mut [u64]) -> bool {
    let mut blocks = vec![[0; STRIP]; words.len().div_ceil(STRIP)];
    let mut valid = true;
    for (row, chances) in chances.chunks(words.len()).enumerate() {
        let (whole, rest) = chances.as_chunks::<STRIP>();
        let mut last = [0.0; STRIP];
        last[..rest.len()].copy_from_slice(rest);
        for (index, block) in blocks.iter_mut().enumerate() {
            let mut line = Line::ZERO;
            for (slot, &chance) in line.0.iter_mut().zip(whole.get(index).unwrap_or(&last)) {
                valid &= (0.0..=1.0).contains(&chance);
                *slot = chance as f32 * CERTAIN;
            }
            block[row] = coins(&mut lanes, line.load(simd));
        }
    }
    for (words, block) in words.chunks_mut(STRIP).zip(&blocks) {
        words.copy_from_slice(&transposed(block)[..words.len()]);
    }
    valid
}

/// Swaps the rows and columns of up to 64 words, by swapping ever smaller quadrants.
#[inline(always)]
fn transposed(words: &[u64]) -> Block {
    #[inline(always)]
    fn swap<const HALF: usize>(block: &mut Block) {
        let mask = u64::MAX / ((1 << HALF) + 1);
        for pair in block.chunks_exact_mut(2 * HALF) {
            let (upper, lower) = pair.split_at_mut(HALF);
            for (upper, lower) in upper.iter_mut().zip(lower) {
                let differing = (*upper >> HALF ^ *lower) & mask;
                *upper ^= differing << HALF;
                *lower ^= differing;
            }
        }
    }
    let mut block = [0; STRIP];
    block[..words.len()].copy_from_slice(words);
    swap::<32>(&mut block);
    swap::<16>(&mut block);
    swap::<8>(&mut block);
    swap::<4>(&mut block);
    swap::<2>(&mut block);
    swap::<1>(&mut block);
    block
}

/// One graph's `strip` by rows: word r of block c holds row r's columns from 64c on.
fn by_rows(frame: &Frame, bits: &[u64], strip: usize) -> Vec<Block> {
    let blocks = bits[strip * frame.columns..][..frame.columns].chunks(STRIP).enumerate();
    let empty = frame.first_column(strip * STRIP) / STRIP;
    blocks
        .map(|(index, words)| if index < empty { [0; STRIP] } else { transposed(words) })
        .collect()
}

/// Writes one graph's adjacency matrix, with both triangles if it is symmetric.
pub fn to_matrix(engine: &mut Engine, frame: Frame, bits: &[u64], out: &mut [bool]) -> Result<()> {
    let flags: [[bool; 8]; 256] =
        std::array::from_fn(|byte| std::array::from_fn(|bit| byte >> bit & 1 == 1));
    let unpack = |word: u64, out: &mut [bool; STRIP]| {
        for (index, out) in out.as_chunks_mut().0.iter_mut().enumerate() {
            *out = flags[usize::from((word >> (8 * index)) as u8)];
        }
    };
    let mut strips: Vec<_> = out.chunks_mut(STRIP * frame.columns).collect();
    let cost = WORD_COST * frame.columns as f64;
    engine.fill(Purpose::Jump, cost, (&mut strips, 1), |path, strip| {
        let mut blocks = by_rows(&frame, bits, path.slot);
        if frame.symmetric {
            for (block, above) in blocks[..=path.slot].iter_mut().zip(bits.chunks(frame.columns)) {
                block
                    .iter_mut()
                    .zip(&above[path.slot * STRIP..])
                    .for_each(|(row, word)| *row |= word);
            }
        }
        for (row, out) in strip[0].chunks_mut(frame.columns).enumerate() {
            let (whole, rest) = out.as_chunks_mut::<STRIP>();
            for (out, block) in whole.iter_mut().zip(&blocks) {
                unpack(block[row], out);
            }
            let last = blocks[blocks.len() - 1][row];
            rest.iter_mut().enumerate().for_each(|(bit, out)| *out = last >> bit & 1 == 1);
        }
        Ok(())
    })
}

/// Writes one graph's edges in ascending order. `out` has a slot for each bit that is set.
pub fn to_edges(
    engine: &mut Engine,
    frame: Frame,
    bits: &[u64],
    mut out: &mut [Edge],
) -> Result<()> {
    let cost = WORD_COST * frame.columns as f64 + (STRIP * out.len() / frame.rows) as f64;
    let piece = |words: &[u64]| {
        let count: usize = words.iter().map(|word| word.count_ones() as usize).sum();
        out.split_off_mut(..count).expect("`out` has the room")
    };
    let mut pieces: Vec<_> = bits.chunks(frame.columns).map(piece).collect();
    engine.fill(Purpose::Jump, cost, (&mut pieces, 1), |path, piece| {
        let (blocks, mut next) = (by_rows(&frame, bits, path.slot), 0);
        for row in 0..STRIP {
            for (index, block) in blocks.iter().enumerate() {
                let mut word = block[row];
                while word != 0 {
                    let column = index * STRIP + word.trailing_zeros() as usize;
                    piece[0][next] = [(path.slot * STRIP + row) as i64, column as i64];
                    (word, next) = (word & (word - 1), next + 1);
                }
            }
        }
        Ok(())
    })
}
