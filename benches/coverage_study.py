"""Runs `ft.coverage` for each row of a table, and prints the table as Markdown."""

import zlib
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import groupby
from typing import NamedTuple

import finetti as ft
import numpy as np


class Study(NamedTuple):
    table: str
    row: str
    # The arguments of `ft.coverage`: `rule`, `truth`, and perhaps `target`, `n` or `draws`.
    design: dict
    # Takes the `ft.Coverage`, and returns the cell of each column: a rate, or text.
    columns: Callable
    # A rate outside this range is starred.
    target: tuple[float, float] | None = (0.93, 0.97)
    # The share of the command's `--repeats` that a slow study takes.
    share: float = 1.0


def print_tables(studies, repeats):
    with ProcessPoolExecutor() as pool:
        for table, members in groupby(studies, key=lambda study: study.table):
            for index, study in enumerate(members):
                count, seed = max(1, int(study.share * repeats)), zlib.crc32(study.row.encode())
                result = ft.coverage(**study.design, repeats=count, rng=seed, executor=pool)
                cells = study.columns(result)
                if index == 0:
                    error = np.sqrt(0.95 * 0.05 / count)
                    print(f"\n{table} ({count} samples each, standard error {error:.2%})\n")
                    print("| truth |", " | ".join(cells), "|\n" + "|---" * (len(cells) + 1) + "|")
                shown = [_shown(cell, study.target or (0, 1)) for cell in cells.values()]
                print("|", " | ".join([study.row, *shown]), "|", flush=True)


def _shown(cell, target):
    if isinstance(cell, str):
        return cell
    return f"{cell:.1%}" + ("" if target[0] <= cell <= target[1] else "*")
