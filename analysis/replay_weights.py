"""Reading a run's replay probabilities, with the level that each belongs to."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from analysis.significance import Floats

MAX_ROWS = 2000  # of a longer file, every second row is read, or every third, and so on


@dataclass(frozen=True, kw_only=True)
class Weights:
    row: int
    step: float | None  # the originals do not record it
    seeds: NDArray[np.int64]  # [levels], those with a chance
    probability: Floats  # [levels]


def read_weights(folder: Path, most: int = 0, *, samples: int = MAX_ROWS) -> Iterator[Weights]:
    """About `samples` of the first `most` whole rows of level_weights.csv, the last among them."""
    path = folder / "level_weights.csv"
    count = sum(1 for line in _whole_lines(path) if not line.startswith("#"))
    count, first = min(count, most or count), next(_whole_lines(path), "")
    stride = -(-count // samples)
    steps = [float(line) for line in islice(_whole_lines(folder / "level_steps.csv"), 1, None)]
    is_buffer, changes = any(_changes(folder)), _changes(folder)
    if count and not (is_buffer or first.startswith("#")):
        raise ValueError(f"{path} names no seeds, and has no level_seeds.csv. Restore that file.")
    seeds = np.zeros(0, np.int64) if is_buffer else _numbers(path, first.lstrip("# ")).astype(int)

    rows = (line for line in _whole_lines(path) if not line.startswith("#"))
    for row, line in enumerate(islice(rows, count)):
        if is_buffer:
            if (change := next(changes, None)) is None:
                return  # a live run has yet to write it
            seeds = _changed(seeds, change, path.with_name("level_seeds.csv"))
        if (count - 1 - row) % stride:
            continue
        weights = _numbers(path, line)
        if len(weights) != len(seeds):
            raise ValueError(
                f"{path}, row {row + 1} has {len(weights)} weights for {len(seeds)} levels. "
                "Remove the row."
            )
        held = (weights > 0) & (seeds >= 0)
        if held.any() and (not steps or row < len(steps)):
            step, total = steps[row] if steps else None, weights[held].sum()
            yield Weights(row=row, step=step, seeds=seeds[held], probability=weights[held] / total)


def read_shares(folder: Path) -> dict[str, pd.DataFrame]:
    """curriculum.csv, by feature: a row for each step, and a column for each value."""
    path = folder / "curriculum.csv"
    found: dict[str, dict[float, dict[float, float]]] = {}
    for step, feature, *lists in csv.reader(islice(_whole_lines(path), 1, None)):
        values, shares = (_numbers(path, text, " ") for text in lists)
        found.setdefault(feature, {})[float(step)] = dict(zip(values, shares, strict=True))
    tables = {name: pd.DataFrame.from_dict(rows, "index") for name, rows in found.items()}
    return {name: table.fillna(0).sort_index().sort_index(axis=1) for name, table in tables.items()}


def _changes(folder: Path) -> Iterator[str]:
    return (row for row in _whole_lines(folder / "level_seeds.csv") if "new_seeds" not in row)


def _changed(seeds: NDArray[np.int64], line: str, path: Path) -> NDArray[np.int64]:
    new, places = (_numbers(path, cell, " ").astype(np.int64) for cell in next(csv.reader([line])))
    seeds = np.pad(seeds, (0, max(0, places.max(initial=-1) + 1 - len(seeds))), constant_values=-1)
    seeds[places] = new
    return seeds


def _numbers(path: Path, line: str, separator: str = ",") -> Floats:
    try:
        return np.array(line.split(separator) if line.strip() else [], dtype=float)
    except ValueError as error:
        raise ValueError(f"{path} is damaged ({error}). Restore it.") from None


def _whole_lines(path: Path) -> Iterator[str]:
    if path.is_file():
        with path.open(encoding="utf-8-sig") as file:
            yield from (line.strip() for line in file if line.endswith("\n") and line.strip())
