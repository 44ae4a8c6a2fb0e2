"""Shipping reproduced runs as baselines, and using them as a user would."""

import shutil
from dataclasses import replace

import pandas as pd
import pytest
from projects import launch_here

import gradus
from gradus.cli import eval as eval_command
from gradus.cli import report, reproduce
from gradus.experiments.reproduction.config import ReproduceConfig
from gradus.experiments.reproduction.mazes import MAZES
from gradus.experiments.reproduction.shipping import ship
from gradus.run_store import baselines

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("unrendered")]
MAZE = "MultiGrid-MiniMaze-v0"
ROWS = tuple(
    replace(row, test_env_names=(MAZE,), small_trials=range(2))
    for row in MAZES.select(("25_blocks/dr", "60_blocks/dr"))
)
PAPER = replace(MAZES, rows=ROWS, episodes=20)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Each row's two seeds are trained and shipped apart, as if on two machines."""
    root = tmp_path_factory.mktemp("baselines")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(baselines, "FOLDER", root / "shipped")
        patch.setitem(reproduce.PAPERS, "mazes", PAPER)
        patch.setattr("gradus.experiments.reproduction.running.launch", launch_here)
        patch.setattr("gradus.experiments.reproduction.running.forecast", lambda *_: 0)
        for index in (0, 1):
            flags = {"preset": "small", "seeds": index + 1, "start_index": index, "budget": 0.002}
            flags |= {"output": str(root / f"machine_{index}"), "device": "cpu"}
            assert reproduce.main(["mazes", *(f"--{k}={x}" for k, x in flags.items())]) == 0
            (root / "table.md").write_text(ship(PAPER, ReproduceConfig(**flags)))
        yield root


def test_a_row_has_every_seeds_scores_and_curves_and_the_first_seeds_weights(trained):
    row = trained / "shipped/small/60_blocks/dr"
    assert sorted(path.relative_to(row).as_posix() for path in row.glob("*/*")) == [
        *(f"60_blocks-dr_0/{name}" for name in ("logs.csv", "meta.json", "model.tar")),
        *(f"60_blocks-dr_1/{name}" for name in ("logs.csv", "meta.json")),
    ]
    tested = [pd.read_csv(trained / f"machine_{i}/tests/60_blocks-dr.csv") for i in (0, 1)]
    assert pd.read_csv(row / "scores.csv").equals(pd.merge(*tested))
    for path in (path for path in row.rglob("*") if path.is_file()):
        assert str(trained).encode() not in path.read_bytes()


def test_the_table_has_the_seeds_of_both_machines(trained):
    scores = pd.read_csv(trained / "shipped/small/60_blocks/dr/scores.csv", index_col="metric")
    mean = scores.loc[f"solved_rate:{MAZE}"].mean()
    line = next(x for x in (trained / "table.md").read_text().splitlines() if "DR, 60" in x)
    seeds, _, shown = (cell.split()[0] for cell in line.split("|")[2:5])
    assert (seeds, shown) == ("2", f"{mean:.2f}")


def test_load_and_eval_give_the_first_seeds_agent_and_its_shipped_score(trained, tmp_path):
    agent = gradus.load("baseline:small/60_blocks/dr")
    assert (agent.steps, agent.settings["seed"]) == (2 * 32 * 128, 88)
    argv = (
        f"baseline:small/60_blocks/dr --env_names {MAZE} --num_episodes 20 --result_path {tmp_path}"
    )
    assert eval_command.main(argv.split()) == 0
    shipped = pd.read_csv(trained / "shipped/small/60_blocks/dr/scores.csv")
    assert pd.read_csv(tmp_path / "60_blocks-dr_0.csv").equals(shipped[["metric", "0"]])
    with pytest.raises(gradus.InputError, match="Use small/25_blocks/dr, small/60_blocks/dr"):
        gradus.load("baseline:small/60_blocks/acel")


def test_a_report_takes_the_rows_of_its_runs_environment_and_budget(trained, tmp_path, capsys):
    def said(*paths):
        assert report.main([*map(str, paths), "--baselines", "-o", str(tmp_path / "report")]) == 0
        return capsys.readouterr().err

    assert "baseline:small/25_blocks/dr: it trained on SmallFewerBlocks" in said(
        trained / "machine_1/tests/60_blocks-dr.csv"
    )
    tasks = pd.read_csv(tmp_path / "report/tables/tasks.csv")
    assert list(tasks.columns[1:]) == ["60_blocks-dr", "baseline:small/60_blocks/dr"]

    longer = shutil.copytree(trained / "machine_1/runs/60_blocks-dr_1", tmp_path / "runs/longer")
    gradus.train(log_dir=longer.parent, xpid="longer", num_student_updates=3, test_interval=1)
    assert (
        "baseline:small/60_blocks/dr: it trained for 2 updates of the student, and no run"
        in said(longer)
    )
