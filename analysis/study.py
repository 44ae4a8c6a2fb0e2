"""Conditions that can be compared, and what their comparison allows one to claim."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from analysis import estimates
from analysis.conditions import ENOUGH_RUNS, cautions, listed
from analysis.estimates import Estimate, estimate
from analysis.scores import Scores
from analysis.significance import Floats, holm, welch
from envs.families import display_name

MAX_CONDITIONS = 40


@dataclass(frozen=True, kw_only=True)
class Difference:
    better: str  # by the mean
    worse: str
    mean: float
    improvement: Estimate  # the chance that a run of the better beats one of the worse
    p: float  # NaN with too few runs
    holm_p: float


def studies(all_scores: Sequence[Scores]) -> list["Study"]:
    """Conditions go together if they measure the same thing on at least one task."""
    groups: list[list[Scores]] = []
    for scores in all_scores:
        linked = [
            group
            for group in groups
            if any(s.metric == scores.metric and set(s.tasks) & set(scores.tasks) for s in group)
        ]
        groups = [group for group in groups if not any(group is each for each in linked)]
        groups.append([*(member for group in linked for member in group), scores])
    order = {id(scores): index for index, scores in enumerate(all_scores)}
    ordered = [sorted(group, key=lambda scores: order[id(scores)]) for group in groups]
    return [Study(group) for group in sorted(ordered, key=lambda group: order[id(group[0])])]


class Study:
    """Aggregates are over `shared`, the tasks that every condition has."""

    def __init__(self, scores: list[Scores]) -> None:
        if len(scores) > MAX_CONDITIONS:
            raise ValueError(
                f"{len(scores)} conditions are over the limit of {MAX_CONDITIONS}. Name fewer runs."
            )
        self.scores = scores
        self.metric = scores[0].metric
        self.conditions = [each.condition for each in scores if each.condition]
        self.tasks = list(dict.fromkeys(task for each in scores for task in each.tasks))
        self.shared = [task for task in self.tasks if all(task in each.tasks for each in scores)]
        frames = {each.label: each.sample(self.shared) for each in scores}
        layouts = {tuple(tuple(part.columns) for part in parts) for parts in frames.values()}
        whole = all(len(part) for parts in frames.values() for part in parts)
        self.samples: dict[str, list[Floats]] = {}
        if self.shared and len(layouts) == 1 and whole:
            self.samples = {k: [part.to_numpy() for part in parts] for k, parts in frames.items()}
        self.is_normalised = any(task in each.ranges for each in scores for task in self.shared)

    def aggregates(self) -> dict[str, dict[str, Estimate]]:
        """By statistic, then by label. The optimality gap needs a scale on which 1 is the goal."""
        statistics = {"Interquartile mean": estimates.interquartile_mean, "Mean": estimates.mean}
        strata = [stratum for sample in self.samples.values() for stratum in sample]
        if self.is_normalised or all(((s >= 0) & (s <= 1)).all() for s in strata):
            statistics["Optimality gap"] = estimates.optimality_gap
        return {
            name: {label: estimate(statistic, sample) for label, sample in self.samples.items()}
            for name, statistic in statistics.items()
        }

    def differences(self) -> list[Difference]:
        """Every pair, with Welch's test on the runs' mean scores, corrected for their number."""
        means = {label: float(estimates.mean(sample)) for label, sample in self.samples.items()}
        pairs = [sorted(pair, key=lambda k: -means[k]) for pair in combinations(self.samples, 2)]
        runs = {k: [stratum.mean(axis=1) for stratum in s] for k, s in self.samples.items()}
        p_values = [welch(runs[better], runs[worse]) for better, worse in pairs]
        return [
            Difference(
                better=better,
                worse=worse,
                mean=means[better] - means[worse],
                improvement=estimate(
                    estimates.probability_of_improvement,
                    *(self.samples[label] for label in (better, worse)),
                    resamples=2000,
                ),
                p=p,
                holm_p=float(adjusted),
            )
            for (better, worse), p, adjusted in zip(pairs, p_values, holm(p_values), strict=True)
        ]

    def cautions(self) -> Iterator[str]:
        for each in self.scores:
            yield from each.notices
        yield from cautions(self.conditions)
        if left_out := [display_name(task) for task in self.tasks if task not in self.shared]:
            yield f"Aggregates leave out {listed(left_out, 16)}: not every condition has them."
        if not self.samples:
            yield "These conditions share no tasks in the same way, so there are no aggregates."
        counts = {label: [len(s) for s in sample] for label, sample in self.samples.items()}
        if few := [f"{k} ({min(n)})" for k, n in counts.items() if min(n) < ENOUGH_RUNS]:
            yield (
                f"Too few seeds: {listed(few)}. With fewer than {ENOUGH_RUNS} runs intervals are "
                "too narrow and tests weak; with one there are neither."
            )
        if uneven := [label for label, n in counts.items() if len(set(n)) > 1]:
            yield f"Games with more runs weigh more in the interquartile mean of {listed(uneven)}."
        for each in self.scores if self.samples else ():
            if any(np.isnan(s.filter(self.shared).to_numpy()).any() for s in each.strata):
                yield f"Aggregates leave out the runs of {each.label} that lack a task."
        if len(self.conditions) < len(self.scores) > 1:
            yield "A result table does not record its budget. Check that budgets are equal."
        yield from self._overlaps()

    def _overlaps(self) -> Iterator[str]:
        runs = [run for condition in self.conditions for run in condition.runs]
        finals = [run.meta.get("results", {}) for run in runs]
        shares = [results["test_overlap"] for results in finals if "test_overlap" in results]
        if None in shares:
            yield "Whether test levels repeat the layout of a training level was not measured."
        if most := max(filter(None, shares), default=0):
            yield f"Up to {most:.1%} of the test levels have the layout of a training level."
