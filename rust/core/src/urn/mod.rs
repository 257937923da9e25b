//! Reinforced urns.

mod few;
mod hoppe;
mod jump;
mod reinforced;
mod walk;

pub use hoppe::{Base, Hoppe, Paint, fresh_atoms};
pub use jump::Jump;
pub use reinforced::{Reinforced, Reinforcement, Remainder};
pub use walk::Walk;
