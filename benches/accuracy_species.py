"""Fits a random part of real counts and predicts the new species in the rest.

Run `python benches/accuracy_species.py FILE...`. Each file is a spectrum: two columns, frequency
and species, split by commas or spaces, perhaps gzipped. The words of Python's manual are built in.
"""

import re
import sys
from collections import Counter
from pathlib import Path
from pydoc_data.topics import topics

import finetti as ft
import numpy as np
from scipy import stats

SHARES = {"half": 1 / 2, "fifth": 1 / 5, "twentieth": 1 / 20}
SPLITS = 20


def good_toulmin(counts, more):
    """Beyond twice the sample it diverges, so it is smoothed as by Orlitsky, Suresh and Wu."""
    ratio, spectrum = more / counts.sum(), np.bincount(counts[counts <= 100])[1:]
    sizes, kept = np.arange(1, len(spectrum) + 1), 1.0
    if ratio > 1:
        terms = np.ceil(np.log(counts.sum() * ratio**2 / (ratio - 1)) / np.log(3) / 2)
        kept = stats.binom(terms, 2 / (ratio + 2)).sf(sizes - 1)
    return np.clip(-((-ratio) ** sizes * kept) @ spectrum, 0, more)


def chao(counts, more):
    """iNEXT's extrapolation, towards the Chao1 estimate."""
    size, once, twice = counts.sum(), np.sum(counts == 1), np.sum(counts == 2)
    unseen = (size - 1) / size * (once**2 / twice if twice else once * (once - 1)) / 2
    return unseen * (1 - (1 - once / (size * unseen + once)) ** more) if unseen else 0.0


def compare(counts, share, rng):
    """The mean truth, each estimate's root mean square error, and the intervals' coverage."""
    rows, items = [], np.repeat(np.arange(len(counts)), counts)
    size = int(np.ceil(share * len(items)))
    for _ in range(SPLITS):
        part = np.bincount(items[rng.choice(len(items), size, replace=False, shuffle=False)])
        part, more = part[part > 0], len(items) - size
        truth = len(counts) - len(part)
        post = (
            ft.Species()
            .fit(counts=part)
            .posterior(ft.NewSpecies(), horizon=more, draws=400, rng=rng)
        )
        low, high = post.interval()
        errors = np.array([post.mean, good_toulmin(part, more), chao(part, more)]) - truth
        rows.append([truth, *errors**2, low <= truth <= high])
    truth, *squares, covered = np.mean(rows, axis=0)
    return truth, np.sqrt(squares), covered


def data_sets():
    words = Counter(re.findall(r"[a-z]+", " ".join(topics.values()).lower()))
    yield "Python's manual", np.array(list(words.values()))
    for path in map(Path, sys.argv[1:]):
        delimiter = "," if path.suffix == ".csv" else None
        table = np.genfromtxt(path, delimiter=delimiter)
        spectrum = table[~np.isnan(table[:, 0])].astype(int)
        yield path.name.split(".")[0], np.repeat(*spectrum.T)


def main():
    rng, wins = np.random.default_rng(0), []
    print("| data | fitted | new species | `Species()` | Good-Toulmin | Chao | covered |")
    print("|---" * 7 + "|")
    for name, counts in data_sets():
        for part, share in SHARES.items():
            truth, errors, covered = compare(counts, share, rng)
            wins.append(errors.argmin() == 0)
            cells = [
                f"**{e / truth:.1%}**" if e == errors.min() else f"{e / truth:.1%}" for e in errors
            ]
            title = f"{name} (n = {counts.sum():,})" if part == "half" else ""
            print(
                f"| {title} | {part} | {truth:,.0f} | {' | '.join(cells)} | {covered:.0%} |",
                flush=True,
            )
    print(f"\nSpecies() has the smallest error in {sum(wins)} of {len(wins)} rows.")


if __name__ == "__main__":
    main()
