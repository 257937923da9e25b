"""Times finetti beside its baselines, and prints each ratio with its target.

Run `python benches/speed.py` for everything, or name some groups. A family adds a module
`speed_<family>.py` whose `rows()` yields `timing.Row`s.
"""

import sys
from importlib import import_module
from pathlib import Path

import finetti as ft


def main():
    known = [path.stem.removeprefix("speed_") for path in Path(__file__).parent.glob("speed_*.py")]
    print(f"finetti {ft.__version__}, {ft.hardware()}\n")
    print("| workload | finetti | beside | result | target | |\n|---|---|---|---|---|---|")
    for group in sys.argv[1:] or sorted(known, reverse=True):
        for row in import_module(f"speed_{group}").rows():
            verdict = "" if not row.target else "met" if row.met else "MISSED"
            print("|", " | ".join([*row[:-1], verdict]), "|", flush=True)


if __name__ == "__main__":
    main()
