"""Bayesian predictive inference.

Pick a rule for predicting the next observation, fit it, and ask for the posterior of a target:

>>> import finetti as ft
>>> post = ft.BayesianBootstrap().fit([3, 1, 4, 1, 5, 9, 2, 6]).posterior(ft.Mean(), rng=0)
>>> low, high = post.interval(0.95)
"""

import sys

import lazy_loader

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    found = globals()[name] = _load(name)
    # Pickles name classes by their module, so they must not see the private ones, which may move.
    for path, module in list(sys.modules.items()):
        if path.startswith("finetti._"):
            for public in vars(module).keys() & __all__:
                if isinstance(kind := vars(module)[public], type) and kind.__module__ == path:
                    kind.__module__ = __name__
    return found
