"""What `plot.py` does: choose runs, gather their curves, draw and save them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from analysis.conditions import cautions
from analysis.config import PlotConfig
from analysis.curve_figure import draw_curves
from analysis.experiments import plot_experiments
from analysis.figures import file_name, look, save
from analysis.panels import Measure, Panels, is_a_return, panel_for_each_env, procgen_average
from analysis.runs import GAP, axis_label
from analysis.selection import select
from envs.families import display_name
from envs.procgen.games import GAMES
from run_store.config import expand


@dataclass(frozen=True, kw_only=True)
class Drawn:
    paths: list[Path]
    notices: list[str]


def plot(config: PlotConfig, defaults: Mapping[str, Any] | None = None) -> Drawn:
    if config.env_family:
        return Drawn(paths=plot_experiments(config), notices=[])
    if config.experiments or config.n_ticks or config.metrics != PlotConfig().metrics:
        raise ValueError("--experiments, --metrics and --n_ticks go with --env_family. Give it.")
    if config.grid and config.avg_procgen:
        raise ValueError("--grid and --avg_procgen are two figures. Ask for one at a time.")
    if config.gap and config.y_axis:
        raise ValueError("--gap chooses what is drawn. Leave out -y.")
    conditions = select(config, defaults)
    y = GAP if config.gap else config.y_axis or conditions[0].runs[0].headline
    measure = Measure(y=y, x=config.x_axis, alpha=config.alpha, max_x=config.max_x)
    if config.avg_procgen:
        panels = procgen_average(conditions, measure)
    else:
        games = any(run.env in GAMES for condition in conditions for run in condition.runs)
        all_games = config.grid and games and not config.env_name
        panels = panel_for_each_env(conditions, measure, GAMES if all_games else ())

    normalised = " (normalised)" * (config.avg_procgen and is_a_return(y))
    style = replace(
        config,
        x_label=config.x_label or axis_label(config.x_axis),
        y_label=config.y_label or axis_label(y) + normalised,
    )
    name = config.savename or file_name(f"{y}-{_subject(config, panels)}")
    with look(config.fontsize, config.style):
        stem = expand(config.save_path or "figures") / name.removesuffix(".pdf").removesuffix(
            ".png"
        )
        paths = save(draw_curves(panels, style), stem, config.dpi * config.png_scale)
    return Drawn(paths=paths, notices=[*panels.notices, *cautions(conditions)])


def _subject(config: PlotConfig, panels: Panels) -> str:
    if config.avg_procgen:
        return "average"
    return "grid" if len(panels.curves) > 1 else display_name(next(iter(panels.curves)))
