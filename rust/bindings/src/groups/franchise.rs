//! The Chinese restaurant franchise. A chain's state crosses as a dict.

use finetti_core::engine::{Pace, Purpose};
use finetti_core::groups::franchise::{Franchise, Horizon, Level, Reading, Seating};
use finetti_core::species::PitmanYor;
use numpy::{IntoPyArray, PyArray1, PyArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::Wholes;
use crate::query::Out;
use crate::run::{Run, exception};

/// Where each group's cells start, their species, their counts, and the settings.
#[derive(FromPyObject)]
pub struct Model<'py>(Wholes<'py>, Wholes<'py>, Wholes<'py>, [Level; 2]);

impl Model<'_> {
    fn franchise(&self) -> PyResult<Franchise<'_>> {
        Franchise::new(self.0.as_slice()?, self.1.as_slice()?, self.2.as_slice()?, self.3)
            .map_err(exception)
    }
}

#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
pub struct State<'py> {
    tables: Bound<'py, PyArray1<u32>>,
    sizes: Bound<'py, PyArray1<u32>>,
    discount: f64,
    concentration: f64,
    oracle_discount: f64,
    oracle_concentration: f64,
}

impl<'py> State<'py> {
    fn new(py: Python<'py>, seating: Seating) -> Self {
        Self {
            tables: seating.tables.into_pyarray(py),
            sizes: seating.sizes.into_pyarray(py),
            discount: seating.group.discount,
            concentration: seating.group.concentration,
            oracle_discount: seating.oracle.discount,
            oracle_concentration: seating.oracle.concentration,
        }
    }

    fn seating(&self) -> PyResult<Seating> {
        Ok(Seating {
            tables: self.tables.to_vec()?,
            sizes: self.sizes.to_vec()?,
            group: PitmanYor { discount: self.discount, concentration: self.concentration },
            oracle: PitmanYor {
                discount: self.oracle_discount,
                concentration: self.oracle_concentration,
            },
        })
    }
}

/// Its kind, its groups, and its species or its threshold.
#[derive(FromPyObject)]
pub struct Asked(String, Vec<usize>, Vec<u32>);

fn reading(Asked(kind, groups, species): Asked) -> PyResult<Reading> {
    Ok(match kind.as_str() {
        "parameters" => Reading::Parameters,
        "tables" => Reading::Tables,
        "chances" => Reading::Chances(groups.into_iter().zip(species).collect()),
        "shares" => Reading::Shares(groups),
        "new" => Reading::NewSpecies(species.first().copied().unwrap_or(1)),
        "shared" => Reading::SharedSpecies(groups),
        "steps" => Reading::Steps(groups),
        _ => return Err(PyValueError::new_err(format!("no reading {kind}"))),
    })
}

#[pyfunction]
pub fn franchise_start<'py>(
    py: Python<'py>,
    model: Model,
    chains: usize,
    run: Run,
) -> PyResult<Vec<State<'py>>> {
    let franchise = model.franchise()?;
    let seatings = run.detached(py, |engine| {
        engine.map(Purpose::Sweep, 0.0, chains, |path| Ok(franchise.start(&mut path.rng)))
    })?;
    Ok(seatings.into_iter().map(|seating| State::new(py, seating)).collect())
}

#[pyfunction]
pub fn franchise_sweep<'py>(
    py: Python<'py>,
    model: Model,
    question: (Vec<Asked>, Option<(usize, bool, bool)>),
    states: Vec<State>,
    pace: Pace,
    mut out: Out,
    run: Run,
) -> PyResult<Vec<State<'py>>> {
    let (franchise, out) = (model.franchise()?, out.as_slice_mut()?);
    let (asked, horizon) = question;
    let horizon = horizon.map(|(steps, with_data, literal)| Horizon { steps, with_data, literal });
    let readings = asked.into_iter().map(reading).collect::<PyResult<Vec<_>>>()?;
    let mut seatings = states.iter().map(State::seating).collect::<PyResult<Vec<_>>>()?;
    run.detached(py, |engine| {
        franchise.run(engine, &mut seatings, pace, (&readings, horizon), out)
    })?;
    Ok(seatings.into_iter().map(|seating| State::new(py, seating)).collect())
}
