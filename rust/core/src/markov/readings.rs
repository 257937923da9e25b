//! What can be read from one transition matrix.

use super::matrix::add_scaled;
use super::{Matrix, Solver};
use crate::Result;
use crate::engine::Watch;

/// `from` lists rows, and `of` and `goals` list states.
#[derive(Clone, Debug)]
pub enum Reading {
    Transitions {
        from: Vec<usize>,
    },
    Stationary {
        of: Vec<usize>,
    },
    /// The mean number of steps to the first of the goals.
    Passage {
        from: Vec<usize>,
        goals: Vec<usize>,
    },
    /// The chance that each goal is the first reached.
    Absorption {
        from: Vec<usize>,
        goals: Vec<usize>,
    },
    Timescales {
        count: usize,
    },
    /// The law of the state after each of these ascending numbers of steps.
    Forecast {
        from: usize,
        steps: Vec<usize>,
    },
}

impl Reading {
    fn width(&self, states: usize) -> usize {
        match self {
            Self::Transitions { from } => from.len() * states,
            Self::Stationary { of } => of.len(),
            Self::Passage { from, .. } => from.len(),
            Self::Absorption { from, goals } => from.len() * goals.len(),
            Self::Timescales { count } => *count,
            Self::Forecast { steps, .. } => steps.len() * states,
        }
    }

    /// Rough nanoseconds on a matrix of this many rows and entries.
    fn cost(&self, rows: f64, entries: f64) -> f64 {
        match self {
            Self::Transitions { .. } => entries,
            Self::Timescales { .. } => 200.0 * rows * rows,
            Self::Forecast { steps, .. } => entries * steps.last().map_or(0.0, |&last| last as f64),
            _ => 5.0 * entries + 100.0 * rows,
        }
    }
}

pub struct Reader {
    pub readings: Vec<Reading>,
    /// Where each row goes in an order that keeps neighbours close, if not its own.
    pub places: Option<Vec<usize>>,
}

impl Reader {
    pub fn width(&self, states: usize) -> usize {
        self.readings.iter().map(|reading| reading.width(states)).sum()
    }

    pub(super) fn cost(&self, rows: f64, entries: f64) -> f64 {
        self.readings.iter().map(|reading| reading.cost(rows, entries)).sum()
    }

    /// Fills `out`. A finite population's `shares` of visits stand in for the stationary law.
    pub fn read(
        &self,
        matrix: &Matrix,
        shares: Option<&[f64]>,
        watch: &Watch,
        mut out: &mut [f64],
    ) -> Result<()> {
        let (states, rows) = (matrix.states, matrix.rows());
        let solver = Solver::new(matrix, self.places.as_deref(), watch);
        let ending_in = |goals: &[usize]| -> Vec<_> {
            goals.iter().flat_map(|&goal| (goal..rows).step_by(states)).collect()
        };
        let marked = |marks: &[usize], on: f64| {
            let mut rewards = vec![1.0 - on; rows];
            marks.iter().for_each(|&row| rewards[row] = on);
            rewards
        };
        let by_state = |law: &[f64], out: &mut [f64]| {
            law.chunks(states).for_each(|block| add_scaled(out, 1.0, block));
        };
        out.fill(0.0);
        for reading in &self.readings {
            let own;
            (own, out) = out.split_at_mut(reading.width(states));
            match (reading, shares) {
                (Reading::Transitions { from }, _) => {
                    for (&row, out) in from.iter().zip(own.chunks_mut(states)) {
                        matrix.add_row(row, 1.0, out);
                    }
                }
                (Reading::Stationary { of }, Some(shares)) => pick(shares, of, own),
                (Reading::Stationary { of }, None) => {
                    let mut shares = vec![0.0; states];
                    by_state(&solver.stationary()?, &mut shares);
                    pick(&shares, of, own);
                }
                (Reading::Passage { from, goals }, _) => {
                    let stops = ending_in(goals);
                    pick(&solver.totals(&stops, &[marked(&stops, 0.0)])?[0], from, own);
                }
                (Reading::Absorption { from, goals }, _) => {
                    let prizes: Vec<_> =
                        goals.iter().map(|&goal| marked(&ending_in(&[goal]), 1.0)).collect();
                    let chances = solver.totals(&ending_in(goals), &prizes)?;
                    for (&row, out) in from.iter().zip(own.chunks_mut(goals.len())) {
                        out.iter_mut()
                            .zip(&chances)
                            .for_each(|(slot, of)| *slot = of[row].min(1.0));
                    }
                }
                (Reading::Timescales { count }, _) => {
                    own.copy_from_slice(&solver.timescales(*count)?);
                }
                (Reading::Forecast { from, steps }, _) => {
                    let (mut law, mut taken) = (marked(&[*from], 1.0), 0);
                    for (&wanted, out) in steps.iter().zip(own.chunks_mut(states)) {
                        for _ in taken..wanted {
                            watch.check()?;
                            law = matrix.advance(&law);
                        }
                        taken = wanted;
                        by_state(&law, out);
                    }
                }
            }
        }
        Ok(())
    }
}

fn pick(values: &[f64], wanted: &[usize], out: &mut [f64]) {
    out.iter_mut().zip(wanted).for_each(|(slot, &at)| *slot = values[at]);
}
