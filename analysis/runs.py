"""A stored run, as the analysis sees it. It may be ours or the original code's."""

import json
import re
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from analysis.logs import read_log
from analysis.sheets import plain
from envs.families import short_name
from envs.procgen.games import GAMES, return_range
from run_store.meta import check_version
from run_store.text import read_text

MAX_META_BYTES = 2**26
GAP, ALL_STEPS = "gap", "all_steps"  # columns that are worked out from two others
_OF_GAP = ("train_eval:mean_episode_return", "test:mean_episode_return")
# What says best how well a run does, in order of preference.
_HEADLINES = (
    "test:mean_episode_return",
    "eval/success_rate",
    "solved_rate",
    "test_returns",
    "train:mean_episode_return",
    "mean_agent_return",
)
_LABELS = {
    "step": "Environment steps",
    ALL_STEPS: "Environment steps of all players and probes",
    "total_student_grad_updates": "Gradient updates of the student",
    "test:mean_episode_return": "Mean test return",
    "train_eval:mean_episode_return": "Mean return on training levels",
    "train:mean_episode_return": "Mean return in training",
    "solved_rate": "Mean solved rate",
    "eval/success_rate": "Success rate",
    GAP: "Training return less test return",
}


def axis_label(column: str) -> str:
    return _LABELS.get(column, column)


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.meta = _read_meta(folder / "meta.json")
        self.args: dict[str, Any] = self.meta.get("args", {})

    @cached_property
    def log(self) -> pd.DataFrame:
        return read_log(self.folder / "logs.csv")

    @property
    def is_ours(self) -> bool:
        return "format_version" in self.meta

    @property
    def stem(self) -> str:
        """The name without its index. Of a run in `<name>/<index>/`, the name."""
        folder = self.folder.absolute()
        return folder.parent.name if folder.name.isdigit() else re.sub(r"_\d+$", "", folder.name)

    @cached_property
    def env(self) -> str:
        """From its settings, or else from its name; empty if neither tells."""
        if name := self.args.get("env_name", self.args.get("environment.task.name")):
            task = self.args.get("task")
            return f"{name}/{task}" if task and task != "default" else str(name)
        named = re.search(r"M(ini|ulti)Grid-.+?-v\d", self.stem)
        return named[0] if named else next((w for w in self.stem.split("-") if w in GAMES), "")

    def is_on(self, env: str) -> bool:
        return not self.env or short_name(self.env) == short_name(env)

    @property
    def mode(self) -> str:
        """Procgen's difficulty."""
        by_name = "hard" if "hard" in self.stem.split("-") else "easy"
        return str(self.args.get("distribution_mode", by_name))

    @property
    def return_range(self) -> tuple[float, float] | None:
        return return_range(self.env, self.mode)

    @property
    def steps(self) -> int:
        logged = int(self.log["step"].max()) if len(self.log) else 0
        return max(logged, self.meta.get("step", 0))

    @property
    def is_unfinished(self) -> bool:
        """The originals keep no status, so theirs is judged by the budget, if it is known."""
        if self.is_ours:
            return bool(self.meta.get("status") != "finished")
        return self.steps < 0.98 * float(self.args.get("num_env_steps") or 0)

    @property
    def headline(self) -> str:
        """The column to show if none is asked for."""
        found = (name for name in _HEADLINES if len(self._values(name).dropna()))
        return next(found, _HEADLINES[0])

    def series(self, y: str, x: str = "step") -> pd.Series:
        """The rows that have both columns, indexed by `x`. Of equal x, the last."""
        across, values = self.column(x).to_numpy(), self.column(y).to_numpy()
        known = np.isfinite(across) & np.isfinite(values)
        series = pd.Series(values[known], index=across[known])
        return series[~series.index.duplicated(keep="last")].sort_index()

    def column(self, name: str) -> pd.Series:
        """A column, or for a name such as `solved_rate` the mean of all `<name>:<env>`."""
        if name == GAP:
            return self.column(_OF_GAP[0]) - self.column(_OF_GAP[1])
        if name == ALL_STEPS:
            return self.log["step"] + self.log.get("other_steps", 0)
        values = self._values(name)
        if len(values) < len(self.log):
            known = list(self.log.columns)
            nearest = get_close_matches(name, known, n=1, cutoff=0)[0]
            raise ValueError(
                f"{self.folder} has no column {name!r}. Did you mean {nearest}? "
                f"It has {', '.join(known)}."
            )
        return values

    def columns_by_env(self, metric: str) -> list[str]:
        """The columns `<metric>:<env>`."""
        groups = ("train", "train_eval", "test")
        return [c for c in self.log if c.startswith(f"{metric}:") and metric not in groups]

    def _values(self, name: str) -> pd.Series:
        for column in self.log:
            if plain(column) == plain(name):
                return self.log[column]
        if parts := self.columns_by_env(name):
            return self.log[parts].mean(axis=1, skipna=False)
        return pd.Series(dtype=float)


def _read_meta(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    text = read_text(path, MAX_META_BYTES)
    try:
        meta = json.loads(text)
    except (ValueError, RecursionError):
        meta = None
    if not isinstance(meta, dict) or not isinstance(meta.get("args", {}), dict):
        raise ValueError(f"{path} is damaged. Restore it, or move the run elsewhere.")
    if "format_version" in meta:
        check_version(path, meta["format_version"])
    return meta
