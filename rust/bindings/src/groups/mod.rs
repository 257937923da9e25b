//! Hierarchical urns, interacting urns and topics.

mod bernoulli;
mod franchise;
mod interacting;
mod topics;

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

type Wholes<'py> = PyReadonlyArray1<'py, u32>;

#[pymodule(submodule, name = "groups")]
pub mod module {
    #[pymodule_export]
    use super::{
        bernoulli::{bernoulli_draw, bernoulli_likelihood, bernoulli_means, bernoulli_simulate},
        franchise::{franchise_start, franchise_sweep},
        interacting::{interacting_futures, interacting_learn, interacting_simulate},
        topics::{topics_mixes, topics_search, topics_simulate, topics_sweep},
    };
}
