"""The posterior of each of the block model's targets."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from finetti import _arguments, _core
from finetti._arrays import _motifs, _network, _reading
from finetti._arrays._frame import MOST_NODES
from finetti._arrays._network import Fit, Reading
from finetti._arrays._targets import EdgeProbability, MotifDensity
from finetti._engine import Job, allocate
from finetti._latent._targets import Clusters
from finetti._posterior import Axis, Layout, Part
from finetti._rule import Answer, Request
from finetti._targets import Target
from finetti._types import Array

_PROBABILITY = 0.0, 1.0
_PILOT_DRAWS, _COMPLETIONS, _GIBBS_STEPS = 256, 4, 64


class _Plan(NamedTuple):
    reading: Reading
    layout: Layout
    finish: Callable[[Array], Array] = np.asarray


def answer(fit: Fit, targets: list[Target], request: Request) -> Answer:
    job, notes = request.job, _notes(fit)
    if not fit.network.node_effects and fit.network.nodes:
        notes.append("The nodes of a block are taken as alike; if they vary, intervals miss.")
    if request.horizon is not None:
        notes.append("New nodes link as their blocks do, without the variation within blocks.")
        return fit.chains.answer(_at_horizon(fit, targets, request), *notes)
    plans = [_plan(fit, target, job) for target in targets]
    widths = [int(np.prod(plan.layout.shape)) for plan in plans]
    kernel = _network.kernel(fit.network, *(plan.reading for plan in plans))
    pieces = np.split(fit.chains.draw(kernel, sum(widths), job), np.cumsum(widths)[:-1], axis=1)
    parts = [
        Part(plan.finish(piece.reshape(-1, *plan.layout.shape)), plan.layout)
        for piece, plan in zip(pieces, plans, strict=True)
    ]
    return fit.chains.answer(parts, *notes)


def _plan(fit: Fit, target: Target, job: Job) -> _Plan:
    graph = fit.graph
    if isinstance(target, MotifDensity):
        motif = _motifs.named(target.motif, graph.bipartite)
        return _Plan(Reading(motif), _layout(motif), partial(_anchored, fit, motif, job))
    if isinstance(target, Clusters):
        layout = target._part(np.zeros(1), "blocks").layout
        return _Plan(Reading("blocks", least=target._smallest(fit.network.nodes)), layout)
    assert isinstance(target, EdgeProbability)
    found, shape = _reading.asked(target.pairs, graph)
    if 0 in shape:
        raise ValueError("EdgeProbability needs at least one pair")
    remedy = "ask for EdgeProbability(pairs) or MotifDensity, or take means from predictive()"
    allocate((job.paths, *shape), remedy)
    axes: tuple[Axis, ...] = ()
    if found is None:
        heads = ("row", "column") if graph.bipartite else ("from", "to")
        axes = tuple(map(Axis, heads, map(tuple, graph.names)))
    elif shape:
        axes = (Axis("pair", tuple(_reading.labelled(found, graph))),)
    pairs = None if found is None else _network.numbered(found, graph)
    return _Plan(Reading("chances", pairs), Layout("edge probability", axes, _PROBABILITY))


def _anchored(fit: Fit, motif: str, job: Job, draws: Array) -> Array:
    """Scales the blocks' densities by the ratio of the motif's count to what the blocks predict.

    Blocks miss the wedges and cycles that arise among their own nodes, whereas the graph's count
    is unbiased under any graphon.
    """
    places = _motifs.places(motif, fit.graph.frame, fit.graph.bipartite)
    if motif == "edge" or not places or not fit.network.node_effects:
        return draws
    pilot = Job(_PILOT_DRAWS, fit.seed, job.threads, False, job.executor)
    predicted = fit.chains.mean(_network.kernel(fit.network, Reading(motif)), 1, pilot)[0]
    observed = np.mean([graph.density(motif) for graph in fit.completed(pilot, _COMPLETIONS)])
    rng = job.generator(list(_motifs.NODES).index(motif))
    ratios = _ratios(places * observed, places * predicted, len(draws), rng)
    return np.asarray(np.minimum(draws * ratios, 1))


def _ratios(count: float, predicted: float, draws: int, rng: "np.random.Generator") -> Array:
    """Draws of r, if the `count` is Poisson(r × `predicted`) and r has the prior 1/(1 + r)².

    That prior is an exponential law whose rate is exponential, so both conditionals are gamma.
    """
    ratios = np.ones(draws)
    for _ in range(_GIBBS_STEPS):
        rates = rng.standard_gamma(2, draws) / (1 + ratios)
        ratios = rng.standard_gamma(count + 1, draws) / (predicted + rates)
    return ratios


def _layout(motif: str) -> Layout:
    return Layout(f"{motif.replace('_', '-')} density", bounds=_PROBABILITY)


def _at_horizon(fit: Fit, targets: list[Target], request: Request) -> list[Part]:
    motifs = [target.motif for target in targets if isinstance(target, MotifDensity)]
    if len(motifs) < len(targets):
        raise ValueError("only MotifDensity changes with new nodes; drop horizon=")
    horizon = _arguments.whole("horizon", request.horizon, 0, MOST_NODES)
    futures = fit.futures((horizon,) * (1 + fit.graph.bipartite), request.job, request.with_data)
    draws = allocate((request.job.paths, len(motifs)), "ask for fewer draws")
    for row, future in zip(draws, futures, strict=True):
        row[:] = [future.density(motif) for motif in motifs]
    return [Part(column, _layout(motif)) for column, motif in zip(draws.T, motifs, strict=True)]


def _notes(fit: Fit) -> list[str]:
    notes, (first, second) = [], fit.graph.edges.T
    if not fit.graph.bipartite and (first == second).any():
        notes.append(f"The graph's loops ({np.count_nonzero(first == second):,}) were ignored.")
    most = _core.arrays.MOST_BLOCKS
    if any(state["labels"].max(initial=0) + 1 >= 0.98 * most for state in fit.chains.states):
        notes.append(f"The chains are at the limit of {most} blocks; the graph may hold more.")
    return notes
