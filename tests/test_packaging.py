"""The library works with its required dependencies alone, and loads little at first."""

import subprocess
import sys

WITHOUT_EXTRAS = """
import sys
for name in "matplotlib", "pandas", "polars", "arviz", "xarray", "networkx", "sklearn":
    sys.modules[name] = None
import finetti as ft

post = ft.BayesianBootstrap().fit([3, 1, 4]).posterior(ft.Mean())
assert not any(name.startswith(("scipy", "finetti._species")) for name in sys.modules)
graph = ft.Graphon.blocks([[0.5]]).sample(5)
everything = [getattr(ft, name) for name in ft.__all__]
uses = post.plot, post.to_pandas, post.to_arviz, graph.to_networkx
for use in *uses, lambda: __import__("finetti.sklearn"):
    try:
        use()
    except ImportError as error:
        print(str(error).split("[")[1].split("]")[0])
"""


def test_a_missing_extra_is_named():
    named = subprocess.check_output([sys.executable, "-c", WITHOUT_EXTRAS], text=True).split()
    assert named == ["plot", "pandas", "arviz", "networkx", "sklearn"]
