//! Online generalized linear models.
