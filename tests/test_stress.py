"""No argument makes a public call panic, abort, hang, or give NaN without an error."""

import subprocess
import sys
from functools import cache

import numpy as np
import pytest
import stress
from hypothesis import given, settings, strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from tour import STOPS

sites = cache(stress.all_sites)

numbers = st.integers(-3, 30) | st.floats(-30, 30) | st.sampled_from([np.nan, np.inf, 1e300])
values = st.one_of(
    st.sampled_from(stress.AWKWARD),
    numbers,
    st.lists(numbers, max_size=6),
    arrays(np.float64, array_shapes(max_dims=2, min_side=0, max_side=5), elements=numbers),
    st.dictionaries(st.integers(0, 3) | st.text(max_size=2), numbers, max_size=4),
)


@settings(max_examples=1500)
@given(st.data())
def test_any_one_argument_may_be_awkward(data):
    site = sites()[data.draw(st.integers(0, len(sites()) - 1))]
    argument = data.draw(st.sampled_from(site.arguments()), label=site.name)
    stress.strain(site, argument, data.draw(values))


OVERSIZED = """
import resource, warnings
from functools import partial
import finetti as ft, numpy as np, pytest
from tour import STOPS

warnings.simplefilter("ignore")
rules = [(stop.fitted(), (stop.finite + stop.limits)[0]) for stop in STOPS]
resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2)
graphons = ft.Graphon.blocks([[0.5]]), ft.Graphon(np.minimum)
requests = [partial(graphon.sample, 10**7) for graphon in graphons]
for rule, target in rules:
    for size in 4 * 10**8, 10**12:
        requests += [
            partial(rule.posterior, target, draws=size, horizon=9),
            partial(rule.simulate, size, paths=10),
            partial(rule.simulate, 10, paths=size),
        ]
for request in requests:
    with pytest.raises((MemoryError, ValueError)):
        request()
print(len(requests))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_oversized_requests_are_refused_under_a_cap_of_2_gb(request):
    folder = request.path.parent
    counted = subprocess.check_output([sys.executable, "-c", OVERSIZED], cwd=folder, timeout=300)
    assert int(counted) == 2 + 6 * len(STOPS)
