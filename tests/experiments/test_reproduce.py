"""`reproduce`, its verdicts, and how sweeps pack runs."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from batches import MAZE
from projects import launch_here
from runs import meta, snapshot

from gradus.analysis.statistics.verdicts import (
    Measured,
    Published,
    comparison_page,
    comparison_table,
    mean_interval,
    verdict,
)
from gradus.cli import reproduce
from gradus.experiments.packing import as_one_command, batches_of
from gradus.experiments.reproduction.config import ReproduceConfig
from gradus.experiments.reproduction.forecast import seconds_to_train
from gradus.experiments.reproduction.mazes import MAZES
from gradus.experiments.reproduction.paper import plan_row
from gradus.experiments.sweep_config import SweepConfig
from gradus.experiments.sweep_runs import plan

PUBLISHED = Published(mean=0.5, deviation=0.1, runs=10, interquartile_mean=0.5)
SPREAD = np.array([-0.1, -0.1, 0.0, 0.1, 0.1])  # Five runs with a deviation of 0.1.


@pytest.mark.parametrize(
    ("ours", "share", "expected"),
    [
        # The standard error is sqrt(0.01 / 5 + 0.01 / 10) = 0.0548, with 8.1 degrees of freedom,
        # so a difference is established from 2.30 * 0.0548 = 0.126.
        (0.62 + SPREAD, 1, "agrees"),
        (0.63 + SPREAD, 1, "above"),
        (0.37 + SPREAD, 1, "below"),
        (0.37 + SPREAD, 0.5, "too few steps to say"),
        (0.50 + SPREAD, 0.5, "too few steps to say"),
        (0.63 + SPREAD, 0.5, "above"),
        (0.90 + SPREAD[:4], 1, "too few seeds to say"),
    ],
)
def test_verdicts_worked_by_hand(ours, share, expected):
    assert verdict(ours, PUBLISHED, share) == expected


def test_intervals_and_leads_worked_by_hand():
    assert mean_interval(0.95, 0.1, 5) == pytest.approx((0.95 - 2.776 * 0.1 / 5**0.5, 1), abs=1e-4)

    def row(name, mean, baseline=None):
        scores = (mean + SPREAD)[:, None]
        return Measured(
            name=name,
            title=name,
            baseline=baseline,
            published=PUBLISHED,
            scores=scores,
            share=1,
            changes={},
        )

    table = comparison_table([row("dr", 0.3), row("a", 0.5, "dr"), row("b", 0.3, "dr")])
    # t = 0.2 / sqrt(0.004) = 3.162 with 8 degrees of freedom gives 0.01335, which Holm doubles.
    assert table.holm_p[1:].tolist() == pytest.approx([0.0267, 1], abs=1e-4)
    assert table.lead[1:].tolist() == pytest.approx([0.2, 0])


@pytest.mark.parametrize(
    ("gaps", "run_name", "expected"),
    [
        ([1, 2, 3], "ppo", 0.0742),  # t = 2 / sqrt(1 / 3) = 3.464, with 2 degrees of freedom.
        ([1, 2, 3], "other", 0.827),  # Welch's t = 2 / sqrt(221 / 3) = 0.233, with about 4.
        ([2, 2, 2], "ppo", 0.25),  # Three signs agree by chance one time in four.
        ([0, 0, 0], "ppo", 1),
    ],
)
def test_two_rows_of_the_same_runs_are_compared_in_pairs(gaps, run_name, expected):
    scores = np.array([[10.0], [20], [30]])
    shared = {"title": "", "published": None, "share": 1, "changes": {}}
    held_out = Measured(name="held_out", baseline=None, scores=scores, run_name="ppo", **shared)
    higher = scores + np.array(gaps)[:, None]
    training = Measured(name="a", baseline="held_out", scores=higher, run_name=run_name, **shared)
    table = comparison_table([held_out, training], metric="test_returns")
    assert table.holm_p[1] == pytest.approx(expected, abs=1e-3)


def test_a_published_mean_without_a_deviation_is_taken_to_vary_as_ours():
    # The standard error is still 0.0548, but 4 degrees of freedom need 2.776 * 0.0548 = 0.152.
    published = Published(mean=0.5, runs=10)
    assert verdict(0.65 + SPREAD, published, 1) == "agrees"
    assert verdict(0.66 + SPREAD, published, 1) == "above"


def test_returns_are_not_clipped_and_an_unpublished_row_is_compared_with_its_baseline():
    shared = {"share": 1, "changes": {}}
    scores = (100 * SPREAD)[:, None]
    published = Published(mean=59, runs=10)
    rows = [
        Measured(name="a", title="A", baseline=None, published=published, scores=scores, **shared),
        Measured(name="b", title="B", baseline="a", published=None, scores=scores + 20, **shared),
    ]
    page = " ".join(comparison_page(rows, metric="test_returns", episodes=1, levels="").split())
    assert "| A | 5 | 100% | 0.0 [-12.4, 12.4] | 59.0 |" in page
    assert "| none | nothing published |" in page
    assert "| B | +20.0 | none | 0.013 | established above |" in page
    rows[1] = replace(rows[1], budget=("num_env_steps", 2))
    page = " ".join(comparison_page(rows, metric="test_returns", episodes=1, levels="").split())
    assert "| B | +20.0 | none | none | unequal budgets |" in page


def test_a_row_can_be_planned_and_timed_in_the_general_loop(tmp_path):
    accel = MAZES.select(("60_blocks/accel",))[0]
    row = replace(accel, batched=False, published=None, small={**accel.small, "num_steps": 16})
    assert len(plan_row(row, ReproduceConfig(), tmp_path).runs) == 10
    runs = plan_row(row, ReproduceConfig(preset="small", seeds=2), tmp_path).runs
    assert batches_of(runs, SweepConfig()) == [[run] for run in runs]
    assert seconds_to_train(runs) > 0
    assert not list(tmp_path.iterdir())


def test_without_a_paper_the_papers_are_listed(capsys):
    assert reproduce.main([]) == 0
    said = capsys.readouterr().out
    assert all(paper.description in said for paper in reproduce.PAPERS.values())


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["published", "small"])
def test_every_row_is_planned_for_its_loop_and_names_its_changes(tmp_path, preset):
    for row in MAZES.rows:
        planned = plan_row(row, ReproduceConfig(preset=preset, seeds=2), tmp_path)
        batches = [planned.runs] if row.batched else [[run] for run in planned.runs]
        assert batches_of(planned.runs, SweepConfig()) == batches
        assert (planned.share == 1) == (not planned.changes) == (preset == "published")
    general = [row.name for row in MAZES.rows if not row.batched]
    assert general == ["60_blocks/traced", "60_blocks/cenie"]
    assert [row.name for row in MAZES.select(("DR,Robust-PLR",))] == [
        f"{blocks}_blocks/{name}" for blocks in (60, 25) for name in ("dr", "robust_plr")
    ]


@pytest.mark.slow
def test_reproduce_trains_tests_writes_the_table_and_resumes(tmp_path, capsys, monkeypatch):
    few_mazes = tuple(replace(row, test_env_names=("MultiGrid-MiniMaze-v0",)) for row in MAZES.rows)
    monkeypatch.setitem(reproduce.PAPERS, "mazes", replace(MAZES, rows=few_mazes, episodes=5))
    monkeypatch.setattr("gradus.experiments.reproduction.running.launch", launch_here)
    argv = f"mazes --preset small --seeds 2 --methods 60_blocks/dr accel --output {tmp_path}"
    argv += " --device cpu --max_parallel 1 --budget"
    assert reproduce.main([*argv.split(), "0.002"]) == 0
    said = capsys.readouterr().out
    assert said.index("should take about") < said.index("too few seeds to say")
    assert (tmp_path / "table.md").read_text() in said
    assert "`--recurrent_hidden_size`" in said
    table = pd.read_csv(tmp_path / "table.csv", index_col="method")
    tested = pd.read_csv(tmp_path / "tests/60_blocks-accel.csv", index_col="metric")
    assert table["mean"]["60_blocks/accel"] == pytest.approx(tested.iloc[0].mean())
    assert table["published_mean"].tolist() == [0.62, 0.875]
    assert meta(tmp_path / "runs/60_blocks-accel_9")["args"]["batched"]

    before = snapshot(tmp_path)
    assert reproduce.main([*argv.split(), "0.002"]) == 0
    assert snapshot(tmp_path) == before
    assert reproduce.main([*argv.split(), "0.001"]) == 2
    assert "started with a larger budget" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        ("walkers", "none of: mazes"),
        ("mazes --methods acel", "60_blocks/accel"),
        ("mazes --budget 0", "--budget"),
    ],
)
def test_bad_input_is_refused_before_any_work(tmp_path, capsys, argv, message):
    assert reproduce.main([*argv.split(), "--output", str(tmp_path)]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_a_sweep_packs_runs_that_can_share_a_batch(tmp_path):
    grid = {"xpid": ["r"], "lr": [0.1, 0.2], "recurrent_arch": ["lstm", "gru"]}
    (tmp_path / "grid.json").write_text(json.dumps({"grid": grid}))
    config = SweepConfig(json=str(tmp_path / "grid.json"), num_trials=2, sweep_dir=str(tmp_path))
    extra = [*MAZE.replace("--lr 0.003", "").split(), f"--log_dir={tmp_path}"]

    def sizes(*flags, **changes):
        return sorted(
            map(len, batches_of(plan(config, [*extra, *flags]), replace(config, **changes)))
        )

    assert sizes() == sizes(cluster="slurm", gpus=1) == [1, 1, 1, 1, 4]
    assert sizes(max_parallel=2) == [1, 1, 1, 1, 2, 2]
    assert sizes(cluster="slurm") == sizes("--batched=False") == [1] * 8
    batch = max(batches_of(plan(config, extra), config), key=len)
    (word,) = as_one_command(batch).words
    with open(word.removeprefix("--runs_file=")) as file:
        assert json.load(file) == [run.words for run in batch]
