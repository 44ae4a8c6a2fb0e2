"""Reading logs.csv: ours, the originals', and that of a run which is still writing it."""

import csv
import io
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.sheets import Header, Sheet, find_header, plain
from run_store.text import read_text

MAX_LOG_BYTES = 2**30
_MARKS = ("_tick", "step", "steps")


def read_log(path: Path) -> pd.DataFrame:
    """The rows in order of `step`, as floats. An empty cell is NaN.

    A run that was restarted from an earlier checkpoint has steps twice. The later rows count.
    """
    text = read_text(path, MAX_LOG_BYTES)
    header = find_header(text, _MARKS)
    if not re.search(r"[\r\n]\s*\S", text):  # no row yet
        return pd.DataFrame({"step": []})
    if header is None:
        raise ValueError(f"{path} has no header with a step column. Is it a run's log?")
    text = _without_cut_cell(text, header)
    names = _all_names(path, header)
    table = _read_clean(text, header, names)
    if table is None:
        table = _read_any(Sheet(path, text, header), names)
    return _in_order(table, path)


def _without_cut_cell(text: str, header: Header) -> str:
    """Without a line break the last number may be half written, and a short row is not whole."""
    last = text[max(text.rfind("\n"), text.rfind("\r")) + 1 :]
    cells = next(csv.reader([last], delimiter=header.separator), [])
    if len(cells) < len(header.names):
        return text.removesuffix(last)
    return text[: text.rfind(header.separator) + 1]


def _all_names(path: Path, header: Header) -> list[str]:
    """The originals add a column that appears late to fields.csv, and not to the header."""
    names, fields = header.names, path.with_name("fields.csv")
    if fields.is_file():
        latest = (read_text(fields, MAX_LOG_BYTES).strip().splitlines() or [""])[-1].split(",")
        names = latest if latest[: len(names)] == names else names
    names = [_lower_metric(name) or f"unnamed {index}" for index, name in enumerate(names)]
    if twice := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"{path} has two columns named {twice[0]}. Keep one.")
    return names


def _lower_metric(name: str) -> str:
    """`solved_rate:<env>` keeps the letter case of its environment."""
    metric, colon, rest = name.partition(":")
    of_env = plain(metric) not in ("train", "train_eval", "test")
    return plain(metric) + colon + (rest if of_env else plain(rest))


def _read_clean(text: str, header: Header, names: list[str]) -> pd.DataFrame | None:
    """The fast way, for a file of nothing but plain numbers."""
    if header.separator != "," or "\0" in text:
        return None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", pd.errors.ParserWarning)  # rows that are too long
            data, skip = io.BytesIO(text.encode()), header.line + 1
            return pd.read_csv(data, skiprows=skip, names=names, index_col=False, dtype=float)
    except (ValueError, pd.errors.ParserWarning):
        return None


def _read_any(sheet: Sheet, names: list[str]) -> pd.DataFrame:
    """Any separator and notation. A column without a digit, such as one of remarks, is empty."""
    rows = []
    numeric = {i for row in sheet.rows.values() for i, c in enumerate(row) if re.search(r"\d", c)}
    for line, cells in sheet.rows.items():
        if any(cells[len(names) :]):
            raise ValueError(
                f"{sheet.path}, line {line} has {len(cells)} cells for {len(names)} columns. "
                "Remove the line if a crash cut it, or restore the run's fields.csv."
            )
        cells = [cells[i] if i in numeric and i < len(cells) else "" for i in range(len(names))]
        rows.append([sheet.number(cell, line) for cell in cells])
    return pd.DataFrame(rows, columns=names, dtype=float)


def _in_order(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    if "step" not in table:
        if "steps" not in table:
            raise ValueError(f"{path} has no step column. Is it a run's log?")
        table["step"] = table["steps"]
    if (np.diff(table["step"].to_numpy(), prepend=-np.inf) > 0).all():
        return table
    table = table.dropna(subset="step")
    table = table.sort_values("_tick" if "_tick" in table else "step", kind="stable")
    step = table["step"].to_numpy()
    earliest_after = np.minimum.accumulate(np.append(step, np.inf)[:0:-1])[::-1]
    return table[step < earliest_after].reset_index(drop=True)
