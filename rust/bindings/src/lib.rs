//! `finetti._core`: arrays in, arrays out, errors mapped. Its types are in `_core.pyi`.

mod conjugate;
mod query;
mod run;
mod urn;

use pyo3::prelude::*;

/// The vector instructions that the kernels use here, and the default number of threads.
#[pyfunction]
fn hardware() -> (String, usize) {
    (finetti_core::numerics::vector::instruction_set(), finetti_core::engine::default_threads())
}

#[pymodule]
mod _core {
    #[pymodule_export]
    use super::conjugate::{
        conjugate_futures, conjugate_learn, conjugate_limits, conjugate_outlook, conjugate_simulate,
    };
    #[pymodule_export]
    use super::hardware;
    #[pymodule_export]
    use super::query::linearise;
    #[pymodule_export]
    use super::urn::{
        fresh_atoms, hoppe_evidence, hoppe_futures, hoppe_simulate, reinforced_futures,
        reinforced_learn, reinforced_simulate,
    };

    #[pymodule_export]
    #[allow(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
