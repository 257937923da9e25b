//! `finetti._core`: arrays in, arrays out, errors mapped. Its types are in `_core/*.pyi`.

mod arrays;
mod conjugate;
mod copula;
mod glm;
mod groups;
mod latent;
mod markov;
mod mixture;
mod query;
mod recursion;
mod run;
mod species;
mod urn;

use pyo3::prelude::*;

/// The vector instructions that the kernels use here, and the default number of threads.
#[pyfunction]
fn hardware() -> (String, usize) {
    (finetti_core::numerics::vector::instruction_set(), finetti_core::engine::default_threads())
}

#[pymodule]
mod _core {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        arrays::module as arrays, conjugate::module as conjugate, copula::module as copula,
        glm::module as glm, groups::module as groups, latent::module as latent,
        markov::module as markov, mixture::module as mixture, species::module as species,
        urn::module as urn,
    };
    #[pymodule_export]
    use super::{
        hardware,
        query::{linearise, read_listed},
        recursion::{walk_ends, walk_steps},
    };

    #[pymodule_export]
    #[allow(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");

    /// Makes each family's module importable by its full name, so that its functions pickle.
    #[pymodule_init]
    fn register(core: &Bound<PyModule>) -> PyResult<()> {
        let modules = core.py().import("sys")?.getattr("modules")?;
        for (name, item) in core.dict() {
            let Ok(family) = item.cast::<PyModule>() else { continue };
            let name = format!("finetti._core.{name}");
            family.setattr("__name__", &name)?;
            for (_, member) in family.dict() {
                if member.is_instance_of::<pyo3::types::PyCFunction>() {
                    member.setattr("__module__", &name)?;
                }
            }
            modules.set_item(name, family)?;
        }
        Ok(())
    }
}
