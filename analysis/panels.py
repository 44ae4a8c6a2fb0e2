"""Gathering the curves of conditions into the panels of a figure."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from analysis.conditions import Condition, listed
from analysis.curves import Curves, across_games, smooth
from analysis.runs import GAP, Run
from envs.procgen.games import GAMES


@dataclass(frozen=True, kw_only=True)
class Measure:
    """What to read from each run."""

    y: str
    x: str = "step"
    alpha: float = 1.0
    max_x: float | None = None

    def of(self, run: Run) -> pd.Series:
        return smooth(run.series(self.y, self.x).loc[: self.max_x], self.alpha)


@dataclass(frozen=True, kw_only=True)
class Panels:
    labels: list[str]
    curves: dict[str, dict[str, Curves]]  # by title, then by label; a condition may be missing
    notices: list[str] = field(default_factory=list)


def panel_for_each_env(
    conditions: Sequence[Condition], measure: Measure, expected: Sequence[str] = ()
) -> Panels:
    """A panel for every environment that is `expected`, or that some condition has."""
    series, notices = _read(conditions, measure)
    tested = {
        frozenset(run.columns_by_env(measure.y))
        for own in series.values()
        for runs in own.values()
        for run in runs
    }
    if len(tested) > 1:
        notices.append(f"The runs' {measure.y} is a mean over different test environments.")
    elif (count := len(*tested)) and all(len(own) == 1 for own in series.values()):
        title = f"Mean over {count} test environments"  # wherever each condition was trained
        series = {
            label: dict(zip([title], own.values(), strict=True)) for label, own in series.items()
        }
    envs = dict.fromkeys([*expected, *sorted(env for own in series.values() for env in own)])
    for label, own in series.items():
        if missing := [env for env in envs if env not in own]:
            notices.append(f"{label} has no runs on {listed(missing, 16)}.")
    curves = {
        env: {
            label: Curves.of(list(own[env].values())) for label, own in series.items() if env in own
        }
        for env in envs
    }
    return Panels(labels=list(series), curves=curves, notices=notices)


def procgen_average(conditions: Sequence[Condition], measure: Measure) -> Panels:
    """The mean over games. Returns are min-max normalised first (Cobbe et al., 2020)."""
    series, notices = _read(conditions, measure)
    games = [game for game in GAMES if all(game in own for own in series.values())]
    if not games:
        raise ValueError("No Procgen game has runs in every condition. Leave out --avg_procgen.")
    if left_out := [game for game in GAMES if game not in games]:
        notices.append(f"The mean leaves out {listed(left_out, 16)}: not every condition has them.")
    curves = {}
    for label, own in series.items():
        runs = {g: [_normalised(run, y, measure.y) for run, y in own[g].items()] for g in games}
        if len(counts := {len(each) for each in runs.values()}) > 1:
            notices.append(
                f"{label} has {min(counts)} runs of some game; so many of each are used."
            )
        if averaged := across_games(runs):
            curves[label] = Curves.of(averaged)
        else:
            notices.append(f"{label} has no steps that all its games cover.")
    title = f"Mean of {len(games)} of {len(GAMES)} games" if left_out else ""
    return Panels(labels=list(series), curves={title: curves}, notices=notices)


def is_a_return(column: str) -> bool:
    return column == GAP or column.endswith("episode_return")


def _normalised(run: Run, values: pd.Series, column: str) -> pd.Series:
    if not is_a_return(column):
        return values
    if run.return_range is None:
        raise ValueError(f"{run.env} has no published range in {run.mode} mode. Use --grid.")
    low, high = run.return_range
    return (values - (0 if column == GAP else low)) / (high - low)


def _read(
    conditions: Sequence[Condition], measure: Measure
) -> tuple[dict[str, dict[str, dict[Run, pd.Series]]], list[str]]:
    """Each run's curve, by label and environment."""
    series: dict[str, dict[str, dict[Run, pd.Series]]] = {}
    empty = []
    for condition in conditions:
        own = series[condition.label] = {}
        for run in condition.runs:
            if len(values := measure.of(run)):
                own.setdefault(run.env, {})[run] = values
            else:
                empty.append(run.folder.name)
    if not any(series.values()):
        limit = "" if measure.max_x is None else f" up to --max_x {measure.max_x:g}"
        raise ValueError(f"No run has a value of {measure.y}{limit}. Choose another with -y.")
    return series, [f"Left out, with no value of {measure.y}: {listed(empty)}."] * bool(empty)
