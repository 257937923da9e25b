//! Finds the rows that have given scores, one response after another.

use super::points::Level;
use super::{Copula, FARTHEST};
use crate::Result;
use crate::population::Table;

const MOST_ITERATIONS: usize = 80;

/// Newton's method inside a bracket, on all of `wanted`'s rows together, from those at `start`.
///
/// A row whose score is within `tolerance` takes one last step, which about squares its error.
///
/// `evaluate` takes a leading part of the copula, some guessed rows, and their ascending positions
/// in `wanted`. It gives the level of each of that part's responses at each row.
pub fn solve(
    copula: &Copula,
    wanted: Table,
    start: Table,
    tolerance: f64,
    evaluate: impl Fn(&Copula, Table, &[usize]) -> Result<Vec<Level>>,
) -> Result<Vec<f64>> {
    let (count, width) = (wanted.rows(), wanted.columns());
    let mut rows = start.slice(0, count).to_vec();
    for response in 0..copula.responses.len() {
        let (leading, column) = (copula.leading(response + 1), copula.covariates.len() + response);
        let mut brackets = vec![(-FARTHEST, FARTHEST); count];
        let mut misses = vec![f64::INFINITY; count];
        let mut active: Vec<_> = (0..count).collect();
        for _ in 0..MOST_ITERATIONS {
            let guesses: Vec<_> =
                active.iter().flat_map(|&row| &rows[row * width..][..width]).copied().collect();
            let levels = evaluate(&leading, Table::new(&guesses, width)?, &active)?;
            let mut levels = levels.iter().skip(response).step_by(response + 1);
            active.retain(|&row| {
                let level = levels.next().expect("there is a level for each guess");
                let (x, (low, high)) = (&mut rows[row * width + column], &mut brackets[row]);
                let miss = wanted.row(row)[column] - level.score;
                *(if miss > 0.0 { &mut *low } else { &mut *high }) = x.clamp(-FARTHEST, FARTHEST);
                let slope = level.ratio * ((level.score.powi(2) - x.powi(2)) / 2.0).exp();
                let (guess, done) = (*x + miss / slope, miss.abs() < tolerance);
                let helped = miss.abs() < 0.7 * std::mem::replace(&mut misses[row], miss.abs());
                if helped && (*low..=*high).contains(&guess) {
                    *x = guess;
                } else if !done {
                    *x = (*low + *high) / 2.0;
                }
                !done && *high - *low > tolerance.powi(2) / 10.0
            });
            if active.is_empty() {
                break;
            }
        }
    }
    Ok(rows)
}
