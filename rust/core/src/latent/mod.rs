//! Mixtures, hidden Markov models and latent features, on one set of conjugate components.
