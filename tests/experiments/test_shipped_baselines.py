"""The baselines that this copy of Gradus ships, and the figures that the manual gives for them."""

from dataclasses import replace

import pandas as pd
import pytest
from runs import ROOT, meta

import gradus
from gradus.config.command_lines import parse
from gradus.experiments.grids import FIRST_SEED, GridConfig, trials
from gradus.experiments.reproduction.best import BEST
from gradus.experiments.reproduction.config import ReproduceConfig
from gradus.experiments.reproduction.keys import KEYS
from gradus.experiments.reproduction.mazes import MAZES
from gradus.experiments.reproduction.paper import plan_row
from gradus.experiments.reproduction.shipping import shipped_name
from gradus.run_store import baselines

SHIPPED = baselines.shipped_rows()
ROWS = [row for row in (*MAZES.rows, *BEST.rows) if row.name in SHIPPED]
each_row = pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)


def solved_rates(row):
    table = pd.read_csv(SHIPPED[row.name] / baselines.TABLE, index_col="metric")
    return table.loc[[f"solved_rate:{name}" for name in row.test_env_names]]


def test_the_baselines_take_under_15_megabytes():
    assert len(ROWS) == sum(not name.startswith("small/") for name in SHIPPED) > 0
    assert sum(path.stat().st_size for path in baselines.FOLDER.rglob("*")) < 15e6


@each_row
def test_every_run_spent_the_whole_budget_with_the_published_settings(row):
    grid = trials(GridConfig(json=row.grid))[0]
    name = grid.pop("xpid").removesuffix("_0")
    values = parse([f"--{flag}={text}" for flag, text in grid.items()]).settings.as_flags()
    published = {flag: values[flag] for flag in grid.keys() - {"seed", "log_dir"}}
    for index in solved_rates(row):
        stored = meta(SHIPPED[row.name] / f"{name}_{index}")
        assert stored["args"] | published == stored["args"]
        assert stored["args"]["seed"] == FIRST_SEED + int(index)
        if row.budget_flag == "num_student_updates":
            assert stored["student_updates"] == published["num_student_updates"]
        else:
            assert 0 <= published["num_env_steps"] - stored["step"] < 32 * 256


@pytest.mark.slow
@each_row
def test_the_shipped_agent_scores_as_its_table_says(row):
    mazes, shipped = row.test_env_names[:4], solved_rates(row)["0"]
    scores = gradus.evaluate(gradus.load(f"baseline:{row.name}"), mazes, num_episodes=100)
    for maze in mazes:  # Rounding differs between CPUs, which can change an episode here and there.
        expected = pytest.approx(shipped[f"solved_rate:{maze}"], abs=0.05)
        assert scores.loc[maze, "success_rate"] == expected


@each_row
@pytest.mark.parametrize("page", ["README.md", "docs/reference/results.md"])
def test_the_manual_gives_the_shipped_figures(row, page):
    means = solved_rates(row).mean()
    assert f"| {row.title} | {len(means)} | {means.mean():.2f} " in (ROOT / page).read_text()


@pytest.mark.slow
def test_the_small_rows_have_their_preset_its_whole_budget_and_the_manuals_figures(tmp_path):
    config, page = ReproduceConfig(preset="small"), (ROOT / "docs/reference/results.md").read_text()
    plans = (plan_row(row, config, tmp_path) for row in (*MAZES.select(("60_blocks",)), *KEYS.rows))
    planned = {shipped_name(plan, config): plan for plan in plans}
    for name in (name for name in SHIPPED if name.startswith("small/")):
        row = planned[name].row
        for run in planned[name].runs:
            stored, flags = meta(SHIPPED[name] / run.folder.name), run.settings.as_flags()
            expected = {flag: flags[flag] for flag in (*planned[name].changes, "seed")}
            assert stored["args"] | expected == stored["args"]
            spent = stored["step" if row.budget_flag == "num_env_steps" else "student_updates"]
            assert spent == flags[row.budget_flag]
        means = solved_rates(replace(row, name=name)).mean()
        assert f"| {row.title} | {len(means)} | {means.mean():.2f} " in page
