"""The rows of `reproduce best` and `reproduce ingredients`."""

from dataclasses import replace

import pandas as pd
import pytest
from projects import launch_here

from gradus.cli import reproduce
from gradus.envs.grid.mazes.catalogue import DESIGNED, VALIDATION
from gradus.experiments.reproduction.best import BEST, INGREDIENTS
from gradus.experiments.reproduction.config import ReproduceConfig
from gradus.experiments.reproduction.paper import plan_row


def flags_of(row, folder):
    return plan_row(row, ReproduceConfig(seeds=1), folder).runs[0].settings.as_flags()


@pytest.mark.parametrize("row", BEST.rows, ids=lambda row: row.name)
def test_a_recipe_keeps_the_task_and_watches_only_validation_mazes(row, tmp_path):
    flags = flags_of(row, tmp_path)
    published = DESIGNED["MultiGrid-GoalLastAdversarial-v0"]
    assert replace(DESIGNED[flags["env_name"]], blocks=published.blocks) == published
    assert (flags["view"], flags["view_size"]) == ("partial", 5)
    assert set(flags["test_env_names"].split(",")) <= set(VALIDATION)


def test_each_row_of_the_ingredients_changes_the_flags_that_it_names(tmp_path):
    whole, *rows = (flags_of(row, tmp_path) for row in INGREDIENTS.rows)
    changed = [{name for name in whole if row[name] != whole[name]} - {"xpid"} for row in rows]
    assert changed == [
        {"env_name"},
        {
            "use_plr",
            "no_exploratory_grad_updates",
            "level_replay_score_transform",
            "staleness_coef",
        },
        {"level_replay_strategy"},
        {"gamma", "gae_lambda"},
        {"observe_direction"},
        {"lr_schedule"},
    ]
    best = flags_of(BEST.rows[0], tmp_path)
    assert {name for name in best if best[name] != whole[name]} == {"xpid", "num_student_updates"}


@pytest.mark.slow
def test_a_maze_that_is_also_tested_is_kept_and_is_no_part_of_the_mean(tmp_path, monkeypatch):
    scored, other = "MultiGrid-MiniAdversarial-v0", "MultiGrid-Labyrinth-v0"
    small = {"num_student_updates": 1, "test_interval": 0}
    row = replace(BEST.rows[1], test_env_names=(scored,), also_tested=(other,), small=small)
    monkeypatch.setitem(reproduce.PAPERS, "best", replace(BEST, rows=(row,)))
    monkeypatch.setattr("gradus.experiments.reproduction.running.launch", launch_here)
    monkeypatch.setattr("gradus.experiments.reproduction.running.forecast", lambda *_: 0)
    assert reproduce.main(f"best --preset small --seeds 1 --output {tmp_path}".split()) == 0
    tested = pd.read_csv(tmp_path / "tests/tuned-dr.csv", index_col="metric")["0"]
    mean = pd.read_csv(tmp_path / "table.csv")["mean"].item()
    assert mean == tested[f"solved_rate:{scored}"] > tested[f"solved_rate:{other}"]
