"""Measures how often 95% credible sets hold a fixed truth in repeated samples.

Run `python benches/calibration.py` for everything, or name some families. A family adds a module
`calibration_<family>.py` whose `studies()` yields `coverage_study.Study`s.
"""

import argparse
from importlib import import_module
from pathlib import Path

from coverage_study import print_tables


def main():
    paths = Path(__file__).parent.glob("calibration_*.py")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*")
    parser.add_argument("--repeats", type=int, default=4000)
    options = parser.parse_args()
    for family in options.families or sorted(
        path.stem.removeprefix("calibration_") for path in paths
    ):
        print_tables(import_module(f"calibration_{family}").studies(), options.repeats)


if __name__ == "__main__":
    main()
