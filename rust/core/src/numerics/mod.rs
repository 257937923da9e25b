//! Vector kernels, scalar samplers and special functions that the families share.

pub mod dirichlet;
pub mod exp;
pub mod lanes;
pub mod polya;
pub mod random;
pub mod special;
pub mod stable;
pub mod vector;
