"""Posteriors of the rules that can only be walked."""

from collections.abc import Callable

from finetti import _core
from finetti._engine import Job, batches
from finetti._rule import Answer, Request
from finetti._species._targets import Questions
from finetti._types import Array, Indices


def read_walks(
    walk: Callable[[int, Job], Indices],
    classes: tuple[Array, Array],
    questions: Questions,
    request: Request,
) -> Answer:
    """Reads the species that `walk` gives for so many steps of each of a job's paths."""
    job, horizon = request.job, request.horizon
    if horizon is None or request.method == "exact":
        raise ValueError(
            "this rule has no closed form for the limit of these targets; pass horizon=, the "
            "number of further observations, with method='auto'"
        )
    if any(reading.kind == "composition" for reading in questions.readings):
        raise ValueError("representation='composition' needs a Gibbs-type prior; use 'mixture'")
    out, reach = questions.room(), (horizon, not request.future_only)
    for start, stop in batches(0, job.paths, horizon):
        part = job.slice(start, stop)
        part.threads = job.threads
        walks = walk(max(horizon, 1), part)[:, :horizon].copy()
        _core.species.read_walks(
            classes, questions.readings, reach, walks, out[start:stop], part.run()
        )
        job.report(stop)
    return questions.answer(out, "simulate")
