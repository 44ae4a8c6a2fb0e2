"""Each run's final score on each task, from run folders and from result tables."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.conditions import Condition, listed
from analysis.config import ReportConfig
from analysis.logs import MAX_LOG_BYTES
from analysis.panels import is_a_return
from analysis.results import ByEnv, read_results
from analysis.runs import Run
from analysis.sheets import Sheet, find_header
from analysis.significance import Floats
from envs.families import full_name
from envs.procgen.games import return_range
from run_store.text import read_text

TEST_RETURN = "test:mean_episode_return"


@dataclass(frozen=True, kw_only=True)
class Scores:
    """A condition's results. A stratum has a row for each run, and a column for each task."""

    label: str
    metric: str
    strata: list[pd.DataFrame]
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)  # Procgen's, by task
    condition: Condition | None = None  # None for a table
    notices: list[str] = field(default_factory=list)
    worst_case: dict[str, Floats] = field(default_factory=dict)  # by `cvar_<percentage>:<env>`
    worst_levels: Path | None = None  # a picture

    @property
    def tasks(self) -> list[str]:
        return [task for stratum in self.strata for task in stratum.columns]

    def on(self, task: str) -> Floats:
        """Each run's raw score; empty if there is none."""
        found = [stratum[task].dropna().to_numpy() for stratum in self.strata if task in stratum]
        return found[0] if found else np.zeros(0)

    def sample(self, tasks: list[str]) -> list[pd.DataFrame]:
        """The normalised scores of the runs that have all of those tasks, in order of task."""
        parts = [s[sorted(set(s.columns) & set(tasks))].dropna() for s in self.strata]
        parts = sorted((part for part in parts if part.shape[1]), key=lambda p: p.columns[0])
        for part in parts:
            for task in set(part.columns) & self.ranges.keys():
                low, high = self.ranges[task]
                part[task] = (part[task] - low) / (high - low)
        return parts


def scores_of_runs(condition: Condition, metric: str = "") -> list[Scores]:
    """One for the condition, or one for each environment if they were tested on the same tasks."""
    metric = metric or next((run.headline for run in condition.runs if len(run.log)), TEST_RETURN)
    finals = {run: _final(run, metric) for run in condition.runs}
    strata, ranges = {}, {}
    for env, runs in condition.by_env().items():
        if rows := [finals[run] for run in runs if finals[run]]:
            strata[env] = pd.DataFrame(rows)
        if is_a_return(metric) and (bounds := runs[0].return_range):
            ranges[env] = bounds
    notices = []
    if without := [run.folder.name for run, final in finals.items() if not final]:
        notices.append(f"Left out, with no value of {metric}: {listed(without)}.")
    tasks = [task for stratum in strata.values() for task in stratum.columns]
    if len(set(tasks)) == len(tasks):
        parts = [(condition, list(strata.values()))]
    else:
        parts = [
            (Condition(label=f"{condition.label} on {env}", runs=runs), [strata[env]])
            for env, runs in condition.by_env().items()
            if env in strata
        ]
    return [
        Scores(label=c.label, metric=metric, strata=s, ranges=ranges, condition=c, notices=notices)
        for c, s in parts
    ]


def scores_of_table(path: Path, config: ReportConfig) -> Scores:
    table = read_results(path, config.num_episodes)
    if isinstance(table, ByEnv):
        if config.metric not in ("", TEST_RETURN):
            raise ValueError(f"{path} has only {TEST_RETURN}. Leave out --metric, or the table.")
        returns = {full_name(env): runs for env, runs in table.returns.items()}
        modes = {env: table.modes.get(env, config.distribution_mode) for env in returns}
        ranges = {env: r for env, mode in modes.items() if (r := return_range(env, mode))}
        assumed = f"{path.name} is taken to be in {config.distribution_mode} mode."
        return Scores(
            label=path.stem,
            metric=TEST_RETURN,
            strata=[pd.DataFrame({env: runs}) for env, runs in returns.items()],
            ranges=ranges,
            notices=[assumed] * bool(ranges and not table.modes),
        )
    by_metric: dict[str, dict[str, Floats]] = defaultdict(dict)
    for name, runs in table.rows.items():
        kind, _, env = name.partition(":")
        by_metric[kind][full_name(env)] = runs
    metric = config.metric or ("solved_rate" if "solved_rate" in by_metric else "test_returns")
    if metric not in by_metric:
        raise ValueError(f"{path} has no {metric}. For --metric, it has {listed(by_metric)}.")
    stratum = pd.DataFrame(by_metric[metric]).dropna(axis=1, how="all")
    return Scores(
        label=path.stem,
        metric=metric,
        strata=[stratum],
        worst_case={k: x[np.isfinite(x)] for k, x in table.rows.items() if k.startswith("cvar_")},
        worst_levels=path.with_name(f"{path.stem}-worst.png"),
    )


def _final(run: Run, metric: str) -> dict[str, float]:
    """By task: from the evaluation at the run's end if there was one, or else its last row."""
    results = {} if run.is_unfinished else run.meta.get("results", {})
    if columns := run.columns_by_env(metric):
        last = {name: run.series(name) for name in columns}
        values = {name: float(series.iloc[-1]) for name, series in last.items() if len(series)}
        values |= {k: x for k, x in results.get("transfer", {}).items() if k in columns}
        return {_task_name(run, name.partition(":")[2]): x for name, x in values.items()}
    group, _, name = metric.partition(":")
    value = results.get(group, {}).get(name) if name else None
    if value is None and group == "test" and not (run.is_ours or run.is_unfinished):
        value = _original_final_test(run.folder / "final_test_eval.csv", name)
    if value is None and len(series := run.series(metric)):
        value = series.iloc[-1]
    return {} if value is None else {run.env or "unknown": float(value)}


def _task_name(run: Run, name: str) -> str:
    """Every Doom scenario has a `default`, so an APPO run's tasks carry its environment's name."""
    env = run.args.get("env_name")
    return f"{env}/{name}" if run.args.get("algo") == "appo" and name != env else full_name(name)


def _original_final_test(path: Path, name: str) -> float | None:
    text = read_text(path, MAX_LOG_BYTES) if path.is_file() else ""
    header = find_header(text, ["num_test_seeds"])
    if header is None or name not in header.names:
        return None
    sheet, column = Sheet(path, text, header), header.names.index(name)
    values = [sheet.number(row[column], n) for n, row in sheet.rows.items() if len(row) > column]
    return values[-1] if values else None
