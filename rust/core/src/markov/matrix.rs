//! Sparse rows, and the transition matrices made of them.

use std::ops::Range;

use crate::Result;
use crate::engine::Stream;
use crate::error::require;
use crate::numerics::{random, vector};

/// Compressed rows: row `i` has the `columns` and `values` from `starts[i]` to `starts[i + 1]`.
#[derive(Clone, Debug)]
pub struct Sparse {
    pub starts: Vec<usize>,
    pub columns: Vec<u32>,
    pub values: Vec<f64>,
}

impl Sparse {
    /// No rows yet, and room for this many.
    pub fn with_capacity(rows: usize, entries: usize) -> Self {
        let mut starts = Vec::with_capacity(rows + 1);
        starts.push(0);
        Self { starts, columns: Vec::with_capacity(entries), values: Vec::with_capacity(entries) }
    }

    /// Every entry of a table that is stored row after row.
    pub fn full(values: Vec<f64>, width: usize) -> Self {
        let rows = values.len() / width;
        let starts = (0..=rows).map(|row| row * width).collect();
        Self { starts, columns: (0..rows).flat_map(|_| 0..width as u32).collect(), values }
    }

    /// Fails unless each row's columns ascend and stay below `width`.
    pub fn check(&self, width: usize) -> Result<()> {
        require!(
            self.starts.first() == Some(&0)
                && self.starts.is_sorted()
                && self.starts.last() == Some(&self.values.len())
                && self.columns.len() == self.values.len()
                && self.columns.iter().all(|&column| (column as usize) < width)
                && (0..self.rows()).all(|row| self.row(row).0.is_sorted_by(|a, b| a < b)),
            "these are not compressed rows of {width} columns"
        );
        Ok(())
    }

    pub fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn range(&self, row: usize) -> Range<usize> {
        self.starts[row]..self.starts[row + 1]
    }

    pub fn row(&self, row: usize) -> (&[u32], &[f64]) {
        (&self.columns[self.range(row)], &self.values[self.range(row)])
    }

    pub fn entries(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let (columns, values) = self.row(row);
        columns.iter().zip(values).map(|(&column, &value)| (column as usize, value))
    }

    pub fn push(&mut self, column: u32, value: f64) {
        self.columns.push(column);
        self.values.push(value);
    }

    pub fn end_row(&mut self) {
        self.starts.push(self.values.len());
    }

    /// Scales each row to sum to one.
    pub fn normalise(&mut self) {
        for ends in self.starts.windows(2) {
            normalise(&mut self.values[ends[0]..ends[1]]);
        }
    }
}

pub fn normalise(values: &mut [f64]) {
    let scale = vector::sum(values).recip();
    values.iter_mut().for_each(|value| *value *= scale);
}

/// Rows of balls, with the running totals that it takes to draw one.
pub struct Balls {
    pub rows: Sparse,
    totals: Vec<f64>,
}

impl Balls {
    pub fn new(rows: Sparse) -> Self {
        let mut totals = rows.values.clone();
        (0..rows.rows()).for_each(|row| vector::accumulate(&mut totals[rows.range(row)]));
        Self { rows, totals }
    }

    pub fn total(&self, row: usize) -> f64 {
        self.totals[self.rows.range(row)].last().copied().unwrap_or(0.0)
    }

    /// The column of the ball at `position`, which is below the row's total.
    pub fn at(&self, row: usize, position: f64) -> u32 {
        let range = self.rows.range(row);
        self.rows.columns[range.start + random::locate(&self.totals[range], position)]
    }

    /// Draws from a row's balls together with one more for each column in `added`.
    pub fn draw_with(&self, row: usize, added: &[u32], rng: &mut Stream) -> u32 {
        let position = random::uniform(rng) * (added.len() as f64 + self.total(row));
        let ball = added.get(position as usize).copied();
        ball.unwrap_or_else(|| self.at(row, position - added.len() as f64))
    }
}

/// The chance of each next state after each context.
#[derive(Clone, Debug)]
pub struct Matrix {
    pub states: usize,
    pub listed: Sparse,
    /// Whether every row lists every state, in order.
    pub full: bool,
    /// The share of each row that is not listed, and the law that spreads it over the states.
    pub rest: Option<(Vec<f64>, Vec<f64>)>,
    pub reversible: bool,
}

impl Matrix {
    /// Rows whose columns ascend and whose values sum to one.
    pub fn new(states: usize, listed: Sparse) -> Self {
        let full = listed.values.len() == states * listed.rows();
        Self { states, listed, full, rest: None, reversible: false }
    }

    pub fn rows(&self) -> usize {
        self.listed.rows()
    }

    /// The row that follows `row` if the next state is 0. State j leads j rows further.
    pub fn shift(&self, row: usize) -> usize {
        if self.rows() == self.states { 0 } else { row * self.states % self.rows() }
    }

    /// Adds `scale` times a row's chances to `out`, which has a slot for each state.
    pub fn add_row(&self, row: usize, scale: f64, out: &mut [f64]) {
        self.add_listed(row, scale, out);
        if let Some((shares, law)) = &self.rest {
            add_scaled(out, scale * shares[row], law);
        }
    }

    fn add_listed(&self, row: usize, scale: f64, out: &mut [f64]) {
        if self.full {
            add_scaled(out, scale, self.listed.row(row).1);
        } else {
            self.listed.entries(row).for_each(|(state, chance)| out[state] += scale * chance);
        }
    }

    /// The law of the context one step after `law`.
    pub fn advance(&self, law: &[f64]) -> Vec<f64> {
        let mut next = vec![0.0; self.rows()];
        for (row, &mass) in law.iter().enumerate().filter(|(_, mass)| **mass != 0.0) {
            self.add_listed(row, mass, &mut next[self.shift(row)..]);
        }
        if let Some((shares, spread)) = &self.rest {
            let blocks = self.rows() / self.states;
            for (block, next) in next.chunks_mut(self.states).enumerate() {
                let rows = (block..self.rows()).step_by(blocks);
                add_scaled(next, rows.map(|row| law[row] * shares[row]).sum(), spread);
            }
        }
        next
    }

    /// The expected `values` of the context one step after each.
    pub fn expect(&self, values: &[f64]) -> Vec<f64> {
        let listed = |row| {
            let values = &values[self.shift(row)..][..self.states];
            if self.full {
                vector::dot(self.listed.row(row).1, values)
            } else {
                self.listed.entries(row).map(|(state, chance)| chance * values[state]).sum()
            }
        };
        let mut means: Vec<f64> = (0..self.rows()).map(listed).collect();
        if let Some((shares, spread)) = &self.rest {
            let rests: Vec<_> =
                values.chunks(self.states).map(|block| vector::dot(block, spread)).collect();
            for ((mean, share), rest) in means.iter_mut().zip(shares).zip(rests.iter().cycle()) {
                *mean += share * rest;
            }
        }
        means
    }
}

pub fn add_scaled(out: &mut [f64], scale: f64, values: &[f64]) {
    out.iter_mut().zip(values).for_each(|(slot, value)| *slot += scale * value);
}
