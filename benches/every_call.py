"""Times every rule's verbs and targets through the Python API, to find what lags its neighbours.

Each line has the milliseconds of a call with 1000 draws: at n = 50, at the rule's large size on one
thread and on all, and at ten times that size, with the peak memory that the last adds. A question
is dropped after a second. It needs Linux. Name some rules to time only those.
"""

import re
import signal
import sys
import time
import warnings
from functools import partial
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from tour import STOPS, call

REFUSED = (ValueError, TypeError, MemoryError)


def calls(stop, size, threads):
    data, rule = stop.sample(size, seed=1), stop.kind(**stop.settings)
    offered = {"rng": 0, "threads": threads, "progress": False}
    yield "fit", partial(call, rule.fit, offered, **data)
    yield "predictive", partial(call, rule.predictive, stop.arguments | offered)
    yield "log_evidence", rule.log_evidence
    yield "simulate", partial(call, rule.simulate, offered, steps=100, paths=1000)
    ask = partial(rule.posterior, draws=1000, **offered)
    yield "own limit", ask
    yield "own limit, gaussian", partial(ask, method="gaussian")
    for target in stop.limits:
        yield repr(target)[:36], partial(ask, target)
    for target in [*stop.limits[:1], *stop.finite]:
        yield f"{repr(target)[:23]}, horizon 1000", partial(ask, target, horizon=1000)
    first = [*stop.finite, *stop.limits][0]
    yield "100 literal steps", partial(ask, first, horizon=100, method="simulate")


def memory(name):
    return int(re.search(rf"{name}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def give_up(*_):
    raise TimeoutError


def measure(name, function):
    """The best milliseconds of up to three runs, and the MiB that the peak adds."""
    Path("/proc/self/clear_refs").write_text("5")
    before, times, limit = memory("VmRSS"), [], 60 if name == "fit" else 1
    while len(times) < 3 and sum(times) < 0.03:
        start = time.perf_counter()
        signal.setitimer(signal.ITIMER_REAL, limit)
        try:
            function()
        except REFUSED:
            return "-", "-"
        except TimeoutError:
            return f">{1000 * limit:.0f}", "-"
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
        times.append(time.perf_counter() - start)
    return f"{1000 * min(times):.1f}", f"{memory('VmHWM') - before:.0f}"


def main():
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGALRM, give_up)
    for stop in (each for each in STOPS if each.kind.__name__ in sys.argv[1:] or not sys.argv[1:]):
        runs = [(50, None), (stop.large, 1), (stop.large, None), (10 * stop.large, None)]
        columns = [
            [(name, measure(name, each)) for name, each in calls(stop, *run)] for run in runs
        ]
        titles = "n=50", "1 thread", f"n={stop.large}", "10n", "MiB"
        print(f"\n{stop.name:40}", *(f"{title:>9}" for title in titles))
        for row in zip(*columns, strict=True):
            cells = [*(result[0] for _, result in row), row[-1][1][1]]
            print(f"  {row[0][0]:38}", *(f"{cell:>9}" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
