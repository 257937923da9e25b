//! Species sampling rules and the Indian buffet.

mod buffet;
mod seating;
mod spectrum;

pub use buffet::Buffet;
pub use seating::{Learn, PitmanYor, slice_step};
pub use spectrum::Spectrum;
