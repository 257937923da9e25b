//! Futures that were simulated elsewhere, so that the same readers serve them.

use super::{Fresh, Population, Table};
use crate::Result;
use crate::engine::{Path, Sampler};
use crate::error::require;

/// Each path has the next `per_path` of the `rows`, all of one `weight`.
pub struct Listed<'a> {
    pub rows: Table<'a>,
    pub per_path: usize,
    pub weight: f64,
}

impl<'a> Sampler for Listed<'a> {
    type Draw = Population<'a>;

    fn cost(&self) -> f64 {
        2.0 * self.per_path as f64
    }

    fn draw(&self, path: &mut Path) -> Result<Population<'a>> {
        let first = path.slot * self.per_path;
        require!(first + self.per_path <= self.rows.rows(), "path {} has no rows", path.slot);
        let values = self.rows.slice(first, self.per_path);
        Ok(Fresh::atoms(values, vec![self.weight; self.per_path]).into())
    }
}
