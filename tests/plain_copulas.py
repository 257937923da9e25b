"""The published equations in plain NumPy, on the standard scale."""

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import norm


def standard(values, like=None):
    like = values if like is None else like
    return (values - like.mean(axis=0)) / like.std(axis=0)


def weight(i):
    return (2 - 1 / i) / (i + 1)


def copula(u, v, rho):
    """H(u, v) and c(u, v)."""
    z, s = ndtri(np.clip(u, 1e-300, 1 - 1e-16)), np.sqrt(1 - np.square(rho))
    t = (z - rho * ndtri(v)) / s
    return ndtr(t), np.exp((z**2 - t**2) / 2) / s


def joint_step(u, p, v, a, rho):
    """Updates the conditional cdfs `u`, whose last axis is the columns, and the density `p`."""
    H, c = copula(u, v, rho)
    through = np.cumprod(c, axis=-1)
    before = np.concatenate([np.ones_like(c[..., :1]), through[..., :-1]], axis=-1)
    return ((1 - a) * u + a * before * H) / (1 - a + a * before), p * (1 - a + a * through[..., -1])


def density(rows, points, rho):
    """The log evidence, and the conditional cdfs and the density at `points`."""
    both = np.vstack([rows, points])
    u, p, total = ndtr(both), norm.pdf(both).prod(axis=1), 0.0
    for i in range(len(rows)):
        total += np.log(p[i])
        u, p = joint_step(u, p, u[i], weight(i + 1), rho)
    return total, u[len(rows) :], p[len(rows) :]


def local_weight(X, x, a, rho):
    near = copula(ndtr(X), ndtr(x), rho)[1].prod(axis=-1)
    return a * near / (1 - a + a * near)


def regression(rows, points, rho):
    both = np.vstack([rows, points])
    X, u, p, total = both[:, :-1], ndtr(both[:, -1]), norm.pdf(both[:, -1]), 0.0
    for i in range(len(rows)):
        total += np.log(p[i])
        w, (H, c) = local_weight(X, X[i], weight(i + 1), rho[:-1]), copula(u, u[i], rho[-1])
        u, p = (1 - w) * u + w * H, p * (1 - w + w * c)
    return total, u[len(rows) :], p[len(rows) :]


def class_step(q, r, y, w, rho):
    m = np.minimum(q, r)
    return q * (1 - w + w * (1 - rho + rho * np.where(y, m / (q * r), (q - m) / (q * (1 - r)))))


def classifier(X, y, points, rho):
    both = np.vstack([X, points])
    q, total = np.full(len(both), 0.5), 0.0
    for i, label in enumerate(y):
        total += np.log(q[i] if label else 1 - q[i])
        w = local_weight(both, both[i], weight(i + 1), rho[:-1])
        q = class_step(q, q[i], label, w, rho[-1])
    return total, q[len(X) :]


def quantile_rule(terms, y, c):
    """The coefficients at each level. Outside the grid of levels, the tails are exponential."""
    u = np.arange(1, 200) / 200
    beta = np.zeros((199, terms.shape[1]))
    beta[:, 0] = y.min() + np.ptp(y) * u
    for i, (x, value) in enumerate(zip(terms, y, strict=True), 1):
        Q = np.sort(beta @ x)
        v = np.interp(value, Q, u)
        if value < Q[0]:
            v = u[0] * 6 ** ((value - Q[0]) / (Q[5] - Q[0]))
        if value > Q[-1]:
            v = 1 - u[0] * 6 ** ((Q[-1] - value) / (Q[-1] - Q[-6]))
        H = copula(u, np.clip(v, 1e-28, 1 - 1e-16), np.sqrt(1 - c / np.sqrt(i)))[0]
        beta += np.sqrt(12) * y.std() * np.outer(u - H, x) / (i + 1)
        beta = np.sort(beta, axis=0) if len(x) == 1 else beta
    return beta
