"""What `report.py` does: find runs and tables, compare them, and lay out the page."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from analysis import findings
from analysis.conditions import budgets_are_equal, group
from analysis.config import CurveStyle, ReportConfig
from analysis.curve_figure import draw_curves
from analysis.figures import look
from analysis.level_sections import add_curricula
from analysis.page import Page
from analysis.panels import Measure, Panels, panel_for_each_env, procgen_average
from analysis.results import is_result_table
from analysis.robot_sections import add_off_policy
from analysis.runs import Run, axis_label
from analysis.scores import Scores, scores_of_runs, scores_of_table
from analysis.selection import relabel
from analysis.study import Study, studies
from analysis.worst_cases import add_worst_cases
from envs.families import display_name
from run_store.config import expand
from run_store.search import run_folders, what_is_in


@dataclass(frozen=True, kw_only=True)
class Report:
    path: Path
    claims: list[str]
    cautions: list[str]


def write_report(config: ReportConfig, defaults: Mapping[str, Any] | None = None) -> Report:
    scores = _gather(config, defaults)
    cautions = [notice for each in scores if not each.tasks for notice in each.notices]
    found = studies([each for each in scores if each.tasks])
    if not found:
        raise ValueError(f"There are no results yet. {' '.join(cautions)}")
    page, claims = Page("Gradus report"), []
    page.bullets(cautions, "cautions")
    with look():
        for study in found:
            own_claims, own_cautions = _add_study(page, study, config)
            claims += own_claims
            cautions += own_cautions
        path = page.write(expand(config.output))
    return Report(path=path, claims=claims, cautions=cautions)


def _gather(config: ReportConfig, defaults: Mapping[str, Any] | None) -> list[Scores]:
    if not config.paths:
        raise ValueError("Name a folder of runs or a result table, as in: report.py ~/logs/ppo.")
    folders: dict[Path, Path] = {}
    tables: list[Path] = []
    for path in map(expand, config.paths):
        if not path.exists():
            raise ValueError(f"There is no {path}. {what_is_in(path.parent)}")
        runs = run_folders(path)
        own = [path] if path.is_file() else sorted(filter(is_result_table, path.glob("*.csv")))
        if not (runs or own):
            raise ValueError(f"Found no logs.csv and no result table. {what_is_in(path)}")
        folders |= {folder.resolve(): folder for folder in runs}
        tables += [table for table in own if table not in tables]
    conditions = group([Run(folder) for folder in folders.values()], defaults)
    scores = [each for c in conditions for each in scores_of_runs(c, config.metric)]
    scores = relabel([*scores, *(scores_of_table(t, config) for t in tables)], config.labels)
    return [
        replace(each, condition=replace(each.condition, label=each.label))
        if each.condition
        else each
        for each in scores
    ]


def _add_study(page: Page, study: Study, config: ReportConfig) -> tuple[list[str], list[str]]:
    """Returns its claims and its cautions."""
    tasks = display_name(study.tasks[0]) if len(study.tasks) == 1 else f"{len(study.tasks)} tasks"
    pairs = study.differences()
    fair = budgets_are_equal(study.conditions) and len(study.conditions) in (0, len(study.scores))
    claims, cautions = list(findings.claims(pairs, config.pvalue, fair=fair)), [*study.cautions()]
    page.heading(f"{axis_label(study.metric)} on {tasks}", level=2)
    page.bullets(cautions, "cautions")
    if claims:
        page.heading("What you may claim")
        page.bullets(claims)
    if study.conditions:
        _add_curves(page, study, config)
    if study.samples:
        aggregates = study.aggregates()
        page.heading("Final scores")
        page.text(
            "Intervals are 95%, from a stratified bootstrap over runs."
            + " Returns are min-max normalised." * study.is_normalised
        )
        page.figure("aggregates", findings.draw_aggregates(aggregates))
        page.table("aggregates", findings.aggregate_table(study, aggregates))
    if pairs:
        page.heading("Differences")
        page.text(
            "Welch's test on each run's mean score. Holm's correction is over this table, and bold "
            f"is below {config.pvalue:g}."
        )
        page.table("differences", findings.difference_table(pairs, config.pvalue))
    page.heading("By task")
    page.text(
        "Raw means, with the standard deviation across runs. A star marks a difference from the "
        "first condition, Holm-corrected over this table."
    )
    page.table("tasks", findings.task_table(study, config.pvalue))
    add_worst_cases(page, study.scores)
    if study.conditions:
        page.heading("What differs between the conditions, and what a run has spent")
        page.table("settings", findings.settings_table(study))
        add_curricula(page, study.conditions)
        add_off_policy(page, study.conditions)
    return claims, cautions


def _add_curves(page: Page, study: Study, config: ReportConfig) -> None:
    measure = Measure(y=study.metric, x=config.x_axis, alpha=config.alpha)
    style = CurveStyle(
        x_label=axis_label(config.x_axis), y_label=axis_label(study.metric), pvalue=config.pvalue
    )
    page.heading("Learning curves")
    page.text(
        "The mean over runs, and one standard deviation across them. A dotted line lacks some "
        "runs. Ticks mark where a condition differs from the first, point by point and uncorrected."
    )
    if study.is_normalised and len(study.shared) > 1:
        normalised = replace(style, y_label=f"{style.y_label} (normalised)")
        page.figure("average", draw_curves(procgen_average(study.conditions, measure), normalised))
    panels = panel_for_each_env(study.conditions, measure)
    page.bullets([notice for notice in panels.notices if "test environments" in notice], "cautions")
    page.figure("curves", draw_curves(panels, _sized(style, panels)))


def _sized(style: CurveStyle, panels: Panels) -> CurveStyle:
    if len(panels.curves) == 1:
        return style
    rows = 1 if len(panels.curves) <= 3 else round(math.sqrt(len(panels.curves)))
    return replace(style, save_width=720, save_height=min(4000, 120 + 140 * rows))
