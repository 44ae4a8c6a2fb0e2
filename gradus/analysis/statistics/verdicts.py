"""Compares our results with published ones, and gives a verdict for each row of a paper's table."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

from gradus.analysis.statistics.estimates import Estimate, estimate, interquartile_mean
from gradus.analysis.statistics.significance import Floats, holm, paired_t, welch

_SIGNIFICANCE_LEVEL = 0.05
_RATE = "solved_rate"  # Any other metric is unbounded.
_MIN_SEEDS = 5  # With fewer, a test would let almost any result agree.


@dataclass(frozen=True, kw_only=True)
class Published:
    """A published result. The mean and the deviation are those of the runs' mean scores.

    A figure that the paper does not give is NaN.
    """

    mean: float
    runs: int
    deviation: float = math.nan
    interquartile_mean: float = math.nan


_UNPUBLISHED = Published(mean=math.nan, runs=0)


@dataclass(frozen=True, kw_only=True)
class Measured:
    """Our runs of one row of a paper's table.

    Attributes:
        baseline: The name of the row that the paper compares it with.
        published: The paper's result, or None if it has none for this row.
        scores: Each run's score on each test level, [runs, levels].
        share: Our budget as a share of the published one.
        changes: For each setting that differs from the paper's, its value there and here.
        run_name: The name of its runs. Two rows with the same one test the same runs in two ways.
        budget: What each run trained for. Rows whose budgets differ are not tested against each
            other.
    """

    name: str
    title: str
    baseline: str | None
    published: Published | None
    scores: Floats
    share: float
    changes: Mapping[str, tuple[object, object]]
    run_name: str = ""
    budget: tuple[object, ...] = ()

    @property
    def run_means(self) -> Floats:
        """Each run's mean score over the test levels."""
        return self.scores.mean(axis=1)


def verdict(ours: Floats, published: Published | None, share: float) -> str:
    """Compare our runs' means with a published result, by Welch's test at the 5% level.

    A smaller budget can show that we are above the published figure, but nothing else. If no
    deviation was published, the published runs are taken to vary as ours do.
    """
    if published is None:
        return "nothing published"
    if len(ours) < _MIN_SEEDS:
        return "too few seeds to say"
    p_value = _p_value(ours, published)
    if p_value < _SIGNIFICANCE_LEVEL and ours.mean() > published.mean:
        return "above"
    if share < 1:
        return "too few steps to say"
    return "below" if p_value < _SIGNIFICANCE_LEVEL else "agrees"


def _p_value(ours: Floats, published: Published) -> float:
    mean, deviation = ours.mean(), ours.std(ddof=1)
    if not math.isnan(published.deviation):
        theirs = published.mean, published.deviation, published.runs
        return float(stats.ttest_ind_from_stats(mean, deviation, len(ours), *theirs, False).pvalue)
    if deviation == 0:
        return float(mean == published.mean)
    # Only our runs estimate the deviation, so only they give degrees of freedom.
    error = deviation * math.sqrt(1 / len(ours) + 1 / published.runs)
    return float(2 * stats.t.sf(abs(mean - published.mean) / error, len(ours) - 1))


def mean_interval(
    mean: float, deviation: float, runs: int, *, is_rate: bool = True
) -> tuple[float, float]:
    """Return Student's 95% interval for the mean of several runs, within [0, 1] for a rate."""
    if runs < 2 or math.isnan(deviation):
        return math.nan, math.nan
    half = float(stats.t.ppf(1 - _SIGNIFICANCE_LEVEL / 2, runs - 1)) * deviation / math.sqrt(runs)
    low, high = mean - half, mean + half
    return (max(0.0, low), min(1.0, high)) if is_rate else (low, high)


def comparison_table(rows: Sequence[Measured], *, metric: str = _RATE) -> pd.DataFrame:
    """Tabulate each row's results with its verdict and its difference from its baseline.

    The differences from one baseline are a family of tests, which Holm's method corrects.
    """
    by_name, lines = {row.name: row for row in rows}, []
    interval = partial(mean_interval, is_rate=metric == _RATE)
    for row in rows:
        means, published = pd.Series(row.run_means), row.published or _UNPUBLISHED
        line: dict[str, object] = {
            "method": row.name,
            "seeds": len(means),
            "budget_share": row.share,
        }
        line["mean"] = means.mean()
        line["low"], line["high"] = interval(means.mean(), means.std(), len(means))
        iqm = estimate(interquartile_mean, [row.scores]) if len(means) else Estimate(value=math.nan)
        line |= {"iqm": iqm.value, "iqm_low": iqm.low, "iqm_high": iqm.high}
        line["published_mean"] = published.mean
        line["published_low"], line["published_high"] = interval(
            published.mean, published.deviation, published.runs
        )
        line["published_iqm"] = published.interquartile_mean
        line["verdict"] = verdict(row.run_means, row.published, row.share)
        line |= dict.fromkeys(("baseline", "lead", "published_lead", "p"), math.nan)
        line["equal_budgets"] = True
        if (baseline := by_name.get(row.baseline or "")) is not None:
            line["baseline"] = baseline.name
            line["lead"] = means.mean() - pd.Series(baseline.run_means).mean()
            line["published_lead"] = published.mean - (baseline.published or _UNPUBLISHED).mean
            line["equal_budgets"] = row.budget == baseline.budget
            line["p"] = _p_value_of_lead(row, baseline) if line["equal_budgets"] else math.nan
        lines.append(line)
    table = pd.DataFrame(lines)
    for indices in table.groupby("baseline").groups.values():
        table.loc[indices, "p"] = holm(table.loc[indices, "p"])
    return table.rename(columns={"p": "holm_p"})


def _p_value_of_lead(row: Measured, baseline: Measured) -> float:
    """Welch's test assumes independent runs, so two tests of the same runs are paired instead."""
    same_runs = row.run_name == baseline.run_name != "" and len(row.scores) == len(baseline.scores)
    if same_runs:
        return paired_t(row.run_means, baseline.run_means)
    return welch([row.run_means], [baseline.run_means])


def comparison_page(rows: Sequence[Measured], *, metric: str, episodes: int, levels: str) -> str:
    """Format the comparison, the leads over baselines and the changed settings as Markdown."""
    table, titles = comparison_table(rows, metric=metric), {row.name: row.title for row in rows}
    digits = 1 if table[["mean", "published_mean"]].abs().max().max() > 1 else 2
    results = [
        (
            titles[line.method],
            str(line.seeds),
            f"{100 * line.budget_share:.3g}%",
            _with_interval(line.mean, line.low, line.high, digits),
            _with_interval(line.published_mean, line.published_low, line.published_high, digits),
            _with_interval(line.iqm, line.iqm_low, line.iqm_high, digits),
            _number(line.published_iqm, digits),
            line.verdict,
        )
        for line in table.itertuples()
    ]
    header = ("Method", "Seeds", "Budget", "Mean", "Published", "IQM", "Published IQM", "Verdict")
    parts = [
        f"The {metric.replace('_', ' ')} on {levels}, over {episodes} episodes each. "
        "Brackets are 95% intervals over runs.",
        _markdown(header, results),
    ]
    leads = [
        (
            titles[line.method],
            _number(line.lead, digits, sign="+"),
            _number(line.published_lead, digits, sign="+"),
            f"{line.holm_p:.2g}" if line.equal_budgets else "none",
            _significance(line.lead, line.holm_p) if line.equal_budgets else "unequal budgets",
        )
        for line in table[table.holm_p.notna() | ~table.equal_budgets].itertuples()
    ]
    if leads:
        header_of_leads = ("Method", "Lead over its baseline", "Published", "Holm's p", "Result")
        parts.append(_markdown(header_of_leads, leads))
    changed: dict[tuple[str, str, str], list[str]] = {}
    for row in rows:
        for flag, (theirs, ours) in row.changes.items():
            changed.setdefault((f"`--{flag}`", str(theirs), str(ours)), []).append(row.name)
    if changed:
        settings = [
            (*change, "all" if len(names) == len(rows) else ", ".join(names))
            for change, names in sorted(changed.items())
        ]
        parts.append(_markdown(("Changed setting", "Published", "Here", "Methods"), settings))
    return "\n\n".join(parts) + "\n"


def _significance(lead: float, p_value: float) -> str:
    if p_value >= _SIGNIFICANCE_LEVEL:
        return "not established"
    return "established above" if lead > 0 else "established below"


def _number(value: float, digits: int, sign: str = "") -> str:
    return "none" if np.isnan(value) else f"{value:{sign}.{digits}f}"


def _with_interval(value: float, low: float, high: float, digits: int) -> str:
    interval = "" if np.isnan(low) else f" [{low:.{digits}f}, {high:.{digits}f}]"
    return _number(value, digits) + interval


def _markdown(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Format a Markdown table whose columns also line up in a terminal."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
