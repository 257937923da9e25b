//! A stream's state as named lists of numbers.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Fisher, Retired};
use crate::glm::Family;
use crate::glm::expansion::Expansion;
use crate::glm::tile::{ROWS, Tile};
use crate::{Error, Result};

pub type Stored = BTreeMap<String, Vec<f64>>;

impl Fisher {
    pub fn dump(&self) -> Stored {
        let Retired { likelihood, scatter, drift, drift_slope } = self.retired.clone();
        let Expansion { value, gradient, information, weight, squares } = likelihood;
        let entries = [
            ("rows", vec![self.rows as f64]),
            ("due", vec![self.due as f64]),
            ("origin", self.origin.clone()),
            ("spread", self.spread.clone()),
            ("log_factorials", vec![self.log_factorials]),
            ("coefficients", self.coefficients.clone()),
            ("root", self.root.clone()),
            ("dispersion", vec![self.dispersion]),
            ("value", vec![value]),
            ("gradient", gradient),
            ("information", information),
            ("weight", vec![weight]),
            ("squares", vec![squares]),
            ("scatter", scatter),
            ("drift", vec![drift]),
            ("drift_slope", drift_slope),
            ("held", self.held.iter().flat_map(|tile| rows_of(tile)).collect()),
            ("filling", rows_of(&self.filling).collect()),
        ];
        entries.into_iter().map(|(name, numbers)| (name.into(), numbers)).collect()
    }

    pub fn load(family: Family, intercept: bool, stored: &Stored) -> Result<Self> {
        let lacks = |name: &str| Error::Invalid(format!("the stored rule lacks its {name}"));
        let list = |name: &str| stored.get(name).cloned().ok_or_else(|| lacks(name));
        let number = |name: &str| list(name)?.first().copied().ok_or_else(|| lacks(name));
        let terms = list("coefficients")?.len();
        let likelihood = Expansion {
            value: number("value")?,
            gradient: list("gradient")?,
            information: list("information")?,
            weight: number("weight")?,
            squares: number("squares")?,
        };
        let held = list("held")?;
        Ok(Self {
            family,
            intercept,
            rows: number("rows")? as usize,
            due: number("due")? as usize,
            origin: list("origin")?,
            spread: list("spread")?,
            log_factorials: number("log_factorials")?,
            coefficients: list("coefficients")?,
            root: list("root")?,
            dispersion: number("dispersion")?,
            retired: Retired {
                likelihood,
                scatter: list("scatter")?,
                drift: number("drift")?,
                drift_slope: list("drift_slope")?,
            },
            held: held.chunks(ROWS * (terms + 1)).map(|rows| Arc::new(tile(rows, terms))).collect(),
            filling: tile(&list("filling")?, terms),
        })
    }
}

/// Each row's terms, and then its response.
fn rows_of(tile: &Tile) -> impl Iterator<Item = f64> {
    let columns = || tile.design.iter().chain([&tile.y]);
    (0..tile.rows).flat_map(move |row| columns().map(move |column| column.0[row]))
}

fn tile(rows: &[f64], terms: usize) -> Tile {
    let mut tile = Tile::new(terms);
    for row in rows.chunks_exact(terms + 1) {
        for (column, &value) in tile.design.iter_mut().chain([&mut tile.y]).zip(row) {
            column.0[tile.rows] = value;
        }
        tile.rows += 1;
    }
    tile
}
