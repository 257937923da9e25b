"""Repeats a trial on fresh samples, and tabulates how often each of its sets covers."""

import zlib
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import groupby
from typing import NamedTuple

import numpy as np


class Study(NamedTuple):
    table: str
    row: str
    # Takes a Generator, and returns for each column whether its set held the truth. It must pickle.
    trial: Callable
    # Coverage outside this range is starred.
    target: tuple[float, float] | None = (0.93, 0.97)


def covers(ends, truth):
    return bool(np.all((ends[0] <= truth) & (truth <= ends[1])))


def print_tables(studies, repeats):
    with ProcessPoolExecutor() as pool:
        for table, members in groupby(studies, key=lambda study: study.table):
            error = np.sqrt(0.95 * 0.05 / repeats)
            print(f"\n{table} ({repeats} samples each, standard error {error:.2%})\n")
            for index, study in enumerate(members):
                rngs = np.random.default_rng(zlib.crc32(study.row.encode())).spawn(repeats)
                trials = list(pool.map(study.trial, rngs, chunksize=25))
                columns = list(trials[0])
                if index == 0:
                    print(
                        "| truth |", " | ".join(columns), "|\n" + "|---" * (len(columns) + 1) + "|"
                    )
                low, high = study.target or (0, 1)
                rates = [np.mean([trial[column] for trial in trials]) for column in columns]
                cells = [f"{rate:.1%}" + ("" if low <= rate <= high else "*") for rate in rates]
                print("|", " | ".join([study.row, *cells]), "|", flush=True)
