//! Hierarchical urns and models with latent structure.
