//! Species sampling rules and the Indian buffet.
//!
//! A [`Model`] integrates over the parameters of its families. Each future draws parameters and
//! then follows an urn, if only the number of species matters, or else draws the whole community.

mod buffet;
mod census;
mod community;
mod contour;
mod enriched;
mod family;
mod features;
mod forecast;
mod free;
mod futures;
mod model;
mod quadrature;
mod rarefaction;
mod rates;
mod readings;
mod seating;
mod spectrum;
mod urn;
mod walks;

pub use buffet::Buffet;
pub use contour::TotalMass;
pub use enriched::Enriched;
pub use family::{Family, Law};
pub use features::{Features, Settings};
pub use futures::Questions;
pub use model::Model;
pub use readings::Reading;
pub use seating::{ConcentrationPrior, Learn, PitmanYor, slice_step};
pub use spectrum::Spectrum;
pub use walks::simulate;
