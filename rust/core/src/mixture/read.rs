//! What is read or drawn from each path's mixing distribution.

use crate::Result;
use crate::engine::{Engine, Purpose, Stream};
use crate::error::require;
use crate::numerics::{random, vector};
use crate::population::Table;

/// Stores each path's mean of each row of `functions`.
pub fn means(engine: &mut Engine, mixings: Table, functions: Table, out: &mut [f64]) -> Result<()> {
    let width = check(mixings, functions, out)?;
    let cost = (width * (20 + mixings.columns()) / 10) as f64;
    engine.fill_blocks(Purpose::Jump, cost, 16, (out, width), |paths, rows| {
        for (paths, rows) in paths.chunks(4).zip(rows.chunks_mut(4 * width)) {
            let four = [0, 1, 2, 3].map(|k| mixings.row(paths[k.min(paths.len() - 1)].slot));
            for index in 0..width {
                let means = vector::dots(four, functions.row(index));
                rows.chunks_mut(width).zip(means).for_each(|(row, mean)| row[index] = mean);
            }
        }
        Ok(())
    })
}

/// Stores, for each path and each observation's row of `likelihoods`, a point from its posterior.
///
/// With the chance in `doubts`, the observation's prior is the first `guess` and not the path's own.
pub fn origins(
    engine: &mut Engine,
    mixings: Table,
    likelihoods: Table,
    (guess, doubts): (&[f64], &[f64]),
    out: &mut [f64],
) -> Result<()> {
    let width = check(mixings, likelihoods, out)?;
    require!((guess.len(), doubts.len()) == (mixings.columns(), width), "wrong shapes");
    let cost = (width * (20 + mixings.columns())) as f64;
    engine.fill(Purpose::Sweep, cost, (out, width), |path, row| {
        let mut joint = vec![0.0; mixings.columns()];
        for (index, point) in row.iter_mut().enumerate() {
            path.watch.check()?;
            let doubted = random::uniform(&mut path.rng) < doubts[index];
            let mixing = if doubted { guess } else { mixings.row(path.slot) };
            for ((to, mass), likelihood) in joint.iter_mut().zip(mixing).zip(likelihoods.row(index))
            {
                *to = (mass + 1e-100) * likelihood;
            }
            *point =
                random::pick(&joint, random::uniform(&mut path.rng) * vector::sum(&joint)) as f64;
        }
        Ok(())
    })
}

/// Stores independent observations, each as a point and a level in that point's law.
pub fn sample(engine: &mut Engine, mixings: Table, steps: usize, out: &mut [f64]) -> Result<()> {
    require!(out.len() == mixings.rows() * 2 * steps, "each path needs a row");
    let cost = (40 * steps + mixings.columns()) as f64;
    engine.fill(Purpose::Walk, cost, (out, 2 * steps), |path, record| {
        let mut cumulative = mixings.row(path.slot).to_vec();
        vector::accumulate(&mut cumulative);
        for slot in record.as_chunks_mut().0 {
            path.watch.check()?;
            let point = random::locate(&cumulative, random::uniform(&mut path.rng));
            *slot = [point as f64, level(&mut path.rng)];
        }
        Ok(())
    })
}

/// Replaces each path's `masses` of some cells by how many of `steps` observations fall in each.
pub fn tally(engine: &mut Engine, steps: u64, masses: &mut [f64], cells: usize) -> Result<()> {
    engine.fill(Purpose::Walk, 40.0 * cells as f64, (masses, cells), |path, row| {
        random::multinomial(steps as f64, row, &mut path.rng);
        Ok(())
    })
}

fn check(mixings: Table, rows: Table, out: &[f64]) -> Result<usize> {
    require!(
        mixings.columns() == rows.columns() && out.len() == mixings.rows() * rows.rows(),
        "the rows do not fit this grid"
    );
    Ok(rows.rows())
}

/// A uniform variate whose quantiles are finite.
pub(super) fn level(rng: &mut Stream) -> f64 {
    random::uniform(rng).max(f64::EPSILON / 4.0)
}
