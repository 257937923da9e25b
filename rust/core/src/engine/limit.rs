//! The steps that carry a recursive rule to its limit.
