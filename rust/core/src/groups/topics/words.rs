//! Draws each topic's chances of the words, sixteen topics at a time.
//!
//! They are normalised Gamma(count + concentration) variates. Nearly all counts are zero, so the
//! whole table is drawn as if they were, and the others are then drawn over it.

use std::f32::consts::E;

use fearless_simd::{Level, dispatch, prelude::*};

use super::lexicon::{Block, LEAST_CHANCE};
use super::{Labelling, RUN};
use crate::Result;
use crate::engine::{Path, Stream};
use crate::numerics::exp::exp;
use crate::numerics::lanes::{Key, LANES, Lanes};
use crate::numerics::random;

/// Fills `chances`, which has a few blocks for each word. Topics that are not `offered` get zeros.
pub fn draw(
    chances: &mut [Block],
    state: &Labelling,
    offered: &[bool],
    path: &mut Path,
) -> Result<()> {
    let (each, blocks) = (state.word_concentration, offered.len().div_ceil(LANES));
    let runs = chances.chunks_mut(RUN * blocks).zip(&state.cells).collect();
    let sums = path.split(runs, |(chances, cells), path| {
        let rng = &mut path.rng;
        dispatch!(Level::new(), simd => gammas(simd, each, chances, rng));
        for cell in cells {
            let (word, topic) = (cell.word as usize % RUN, usize::from(cell.topic));
            let gamma = random::gamma(f64::from(cell.count) + each, rng);
            chances[word * blocks + topic / LANES].0[topic % LANES] = gamma as f32;
        }
        let mut sums = vec![Block::default(); blocks];
        for (sum, block) in chances.chunks(blocks).flat_map(|word| (0..).zip(word)) {
            sums[sum].0 = std::array::from_fn(|lane| sums[sum].0[lane] + block.0[lane]);
        }
        Ok(sums)
    })?;
    let mut factors = vec![[Block::default(); 2]; blocks];
    for topic in (0..offered.len()).filter(|&topic| offered[topic]) {
        let (block, lane) = (topic / LANES, topic % LANES);
        let sum = if topic >= state.sizes.len() && each * ((chances.len() / blocks) as f64) < 1.0 {
            // All of this topic's variates may have underflowed.
            let mut exact = vec![each; chances.len() / blocks];
            random::dirichlet(&mut exact, &mut path.rng);
            chances
                .chunks_mut(blocks)
                .zip(exact)
                .for_each(|(word, chance)| word[block].0[lane] = chance as f32);
            1.0
        } else {
            sums.iter().map(|run| f64::from(run[block].0[lane])).sum()
        };
        (factors[block][0].0[lane], factors[block][1].0[lane]) = (sum.recip() as f32, LEAST_CHANCE);
    }
    path.split(chances.chunks_mut(RUN * blocks).collect(), |chances, _| {
        for word in chances.chunks_mut(blocks) {
            for (block, [scale, floor]) in word.iter_mut().zip(&factors) {
                block.0 = std::array::from_fn(|lane| block.0[lane] * scale.0[lane] + floor.0[lane]);
            }
        }
        Ok(())
    })?;
    Ok(())
}

/// Ahrens and Dieter's method, whose first proposal is accepted in all but about `shape` of lanes.
#[inline(always)]
fn gammas<S: Simd>(simd: S, shape: f64, out: &mut [Block], rng: &mut Stream) {
    if shape > 1.0 {
        let slots = out.iter_mut().flat_map(|block| &mut block.0);
        return slots.for_each(|slot| *slot = random::gamma(shape, rng) as f32);
    }
    let mut lanes = Lanes::new(simd, &Key::new(rng), 0);
    let (tail, stretch) = ((shape as f32 / E).ln_1p(), shape.recip() as f32);
    let mut failures = [(0, 0); 64];
    for blocks in out.chunks_mut(failures.len()) {
        for (block, failure) in blocks.iter_mut().zip(&mut failures) {
            let log = (lanes.exponential() - tail) * -stretch;
            let proposal = exp(simd, log.max(-60.0).min(0.0));
            proposal.store_array(&mut block.0);
            let beyond_one = log.simd_gt(0.0).to_bitmask();
            *failure =
                (beyond_one | proposal.simd_gt(lanes.exponential()).to_bitmask(), beyond_one);
        }
        for (block, (mut failed, beyond_one)) in blocks.iter_mut().zip(failures) {
            while failed != 0 {
                let lane = failed.trailing_zeros() as usize;
                block.0[lane] = settle(shape, beyond_one >> lane & 1 == 1, rng) as f32;
                failed &= failed - 1;
            }
        }
    }
}

/// Finishes a proposal from the tail, and starts afresh after a rejection.
fn settle(shape: f64, beyond_one: bool, rng: &mut Stream) -> f64 {
    if beyond_one {
        let proposal = 1.0 + random::exponential(rng);
        if random::exponential(rng) > (1.0 - shape) * proposal.ln() {
            return proposal;
        }
    }
    random::gamma(shape, rng)
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    /// Five standard errors on each of twelve means: a false alarm once in 100,000 seeds.
    #[test]
    fn the_variates_have_a_gammas_laplace_transform() {
        let (mut rng, mut out) = (Stream::seed_from_u64(0), vec![Block::default(); 20_000]);
        for shape in [0.003, 0.1, 0.9, 2.0] {
            dispatch!(Level::new(), simd => gammas(simd, shape, &mut out, &mut rng));
            for s in [0.2, 3.0, 30.0] {
                let transform = |s: f64| (1.0 + s).powf(-shape);
                let draws = out.iter().flat_map(|block| block.0).map(f64::from);
                let mean = draws.map(|x| (-s * x).exp()).sum::<f64>() / 320_000.0;
                let error = ((transform(2.0 * s) - transform(s).powi(2)) / 320_000.0).sqrt();
                assert!((mean - transform(s)).abs() < 5.0 * error, "{shape} {s}");
            }
        }
    }
}
