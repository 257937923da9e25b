"""The copula rule as JAX users run it: compiled, in single precision, one step at a time."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr, ndtri
from scipy.optimize import minimize_scalar


def step(state, i, v, rho):
    cdf, log_pdf = state
    weight, spread = (2 - 1 / i) / (i + 1), jnp.sqrt(1 - rho**2)
    z, w = (ndtri(jnp.clip(each, 1e-6, 1 - 1e-6)) for each in (cdf, v))
    t = (z - rho * w) / spread
    density = jnp.exp((z**2 - t**2) / 2) / spread
    return cdf + weight * (ndtr(t) - cdf), log_pdf + jnp.log1p(weight * (density - 1))


@jax.jit
def evidence(rho, orders):
    def one(y):
        def observe(state, i):
            return step(state, i + 1.0, state[0][i], rho), state[1][i]

        start = ndtr(y), jax.scipy.stats.norm.logpdf(y)
        return jax.lax.scan(observe, start, jnp.arange(y.size))[1].sum()

    return jax.vmap(one)(orders).mean()


@jax.jit
def _futures(cdf, seen, rho, uniforms):
    def one(levels):
        steps = seen + 1.0 + jnp.arange(levels.size), levels
        start = cdf, jnp.zeros_like(cdf)
        return jax.lax.scan(lambda state, each: (step(state, *each, rho), None), start, steps)[0]

    return jax.vmap(one)(uniforms)


def futures(cdf, seen, rho, paths, steps):
    uniforms = jax.random.uniform(jax.random.key(0), (paths, steps))
    return jax.block_until_ready(_futures(jnp.asarray(cdf), seen, rho, uniforms))


def fit(x):
    rng, z = np.random.default_rng(0), (x - x.mean()) / x.std()
    orders = jnp.asarray([rng.permutation(z) for _ in range(10)])
    return minimize_scalar(
        lambda rho: -float(evidence(float(rho), orders)),
        bounds=(0.05, 0.999),
        options={"xatol": 1e-3},
    ).x
