//! Hoppe's urn. A coloured ball is returned with one more of its colour, and a black ball with one
//! of a fresh colour from the base.
//!
//! With black balls it is the Dirichlet process. Without, it is Pólya's urn, which is the Bayesian
//! bootstrap when the colours are the data.

use super::{Jump, Walk};
use crate::Result;
use crate::error::require;
use crate::numerics::special::{ln_gamma, ln_rising};
use crate::population::{Cells, Counts, Pyramid, Table};

/// Where fresh colours come from.
#[derive(Clone, Copy)]
pub enum Paint<'a> {
    /// Independent draws from the base: `per_path` rows for each path, in the order of their slots.
    Supply { rows: Table<'a>, per_path: usize },
    /// The black balls' weight in cells, for concentrations that give too many colours to list.
    Cells(Cells<'a>),
}

#[derive(Clone, Copy)]
pub struct Base<'a> {
    /// The weight of the black balls.
    pub concentration: f64,
    pub paint: Paint<'a>,
}

/// How many fresh colours a path can need, in an urn of weight `total` with the black balls.
///
/// At a horizon more are needed with probability below 10⁻¹⁵, by Bernstein's inequality. In the
/// limit this many sticks leave about 10⁻¹² of the mass, which goes to the last of them.
pub fn fresh_atoms(concentration: f64, total: f64, horizon: Option<f64>) -> f64 {
    let Some(steps) = horizon else {
        return (28.0 * concentration + 8.0).ceil();
    };
    let mean = concentration * (1.0 / total + (steps / total).ln_1p());
    steps.min((mean + 11.5 + (133.0 + 69.0 * mean).sqrt()).ceil())
}

pub struct Hoppe<'a> {
    pub(super) colours: Table<'a>,
    pub(super) balls: Pyramid<'a>,
    pub(super) base: Option<Base<'a>>,
}

impl<'a> Hoppe<'a> {
    pub fn new(colours: Table<'a>, balls: Counts<'a>, base: Option<Base<'a>>) -> Result<Self> {
        let urn = Self { colours, balls: Pyramid::over(colours, balls)?, base };
        require!(
            urn.total() > 0.0 && urn.total().is_finite(),
            "the urn's weight is {}",
            urn.total()
        );
        if let Some(Base { concentration, paint }) = base {
            require!(concentration > 0.0, "the concentration is {concentration}");
            let fits = match paint {
                Paint::Supply { rows, per_path } => {
                    per_path > 0 && rows.columns() == colours.columns()
                }
                Paint::Cells(Cells { values, weights, edges }) => {
                    colours.columns() == 1
                        && values.len() == weights.len()
                        && edges.is_none_or(|edges| edges.len() == values.len() + 1)
                }
            };
            require!(fits, "the base does not have the shape of the colours");
        }
        Ok(urn)
    }

    pub(super) fn concentration(&self) -> f64 {
        self.base.map_or(0.0, |base| base.concentration)
    }

    pub(super) fn total(&self) -> f64 {
        self.balls.total() + self.concentration()
    }

    /// Draws the limit, or the next `horizon` balls, without taking the steps.
    pub fn jump(&self, horizon: Option<u64>) -> Jump<'_> {
        Jump::new(self, horizon)
    }

    /// Takes `steps` steps one by one.
    pub fn walk(&self, steps: u64) -> Result<Walk<'_>> {
        Walk::new(self, steps)
    }

    /// The log probability of any one sequence with these `counts` of its distinct colours.
    ///
    /// The urn starts with weight `total`, and exp(`log_weights`) of it on each of those colours.
    /// If the colours are `diffuse`, those are densities, and only a colour's first ball uses them.
    pub fn log_evidence(total: f64, log_weights: &[f64], counts: &[f64], diffuse: bool) -> f64 {
        let colour = |(&log_weight, &count): (&f64, &f64)| {
            let repeats = if diffuse {
                ln_gamma(count)
            } else {
                ln_rising(log_weight.exp() + 1.0, count - 1.0)
            };
            log_weight + repeats
        };
        let seen = log_weights.iter().zip(counts).filter(|(_, count)| **count > 0.0);
        seen.map(colour).sum::<f64>() - ln_rising(total, counts.iter().sum())
    }
}
