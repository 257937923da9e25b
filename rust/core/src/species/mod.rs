//! Species sampling rules and the Indian buffet.

mod seating;
mod spectrum;

pub use seating::{Learn, PitmanYor, slice_step};
pub use spectrum::Spectrum;
