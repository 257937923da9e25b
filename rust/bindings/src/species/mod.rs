//! Species sampling rules and the Indian buffet.

mod buffet;
mod enriched;
mod model;

use finetti_core::species::{Reading, Spectrum};
use numpy::PyReadwriteArray2;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::run::Vector;

type Codes<'py> = PyReadwriteArray2<'py, i64>;

/// Each frequency, and how many species have it.
#[derive(FromPyObject)]
struct Classes<'py>(Vector<'py>, Vector<'py>);

impl Classes<'_> {
    fn spectrum(&self) -> Spectrum {
        let (sizes, species) = (self.0.as_array(), self.1.as_array());
        Spectrum::new(sizes.iter().copied().zip(species.iter().copied()))
    }
}

/// `finetti._species._targets.Reading`.
#[derive(FromPyObject)]
struct Asked(String, f64, Vec<f64>);

fn readings(asked: Vec<Asked>) -> PyResult<Vec<Reading>> {
    let reading = |Asked(kind, number, sizes)| {
        Ok(match kind.as_str() {
            "new" => Reading::New(number),
            "richness" => Reading::Richness(number),
            "curve" => Reading::Curve { at_least: number, sizes },
            "unseen" => Reading::Unseen,
            "hill" => Reading::Hill(number),
            "entropy" => Reading::Entropy,
            "growth" => Reading::Growth,
            "effort" => Reading::Effort(number),
            "mixture" => Reading::Weights { sticks: number as usize, composed: false },
            "composition" => Reading::Weights { sticks: number as usize, composed: true },
            "parameters" => Reading::Parameters,
            "trial" => Reading::Trial,
            _ => return Err(PyValueError::new_err(format!("no reading {kind}"))),
        })
    };
    asked.into_iter().map(reading).collect()
}

#[pymodule(submodule, name = "species")]
pub mod module {
    #[pymodule_export]
    use super::{
        buffet::Features,
        enriched::Enriched,
        model::{Model, log_blocks, read_walks, total_mass_density, total_mass_moment},
    };
}
