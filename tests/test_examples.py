import ast

import pandas as pd
import pytest
from matplotlib.image import imread
from PIL import Image
from runs import ROOT, meta

from examples import demo, plain_ppo
from gradus.experiments.reproduction.mazes import TWELVE_MAZES
from gradus.run_store import baselines

pytestmark = pytest.mark.slow


def test_the_plain_loop_learns_with_nothing_of_ours_but_level_replay():
    tree = ast.parse((ROOT / "examples/plain_ppo.py").read_text())
    modules = {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    assert {name for name in modules if name.startswith("gradus")} == {"gradus.level_replay"}
    returns = plain_ppo.train(updates=15)
    assert returns[-1] > 0.93 > 0.85 > returns[0]


def test_the_demo_prints_its_rates_beside_the_baselines_and_films_a_solved_maze(tmp_path, capsys):
    small = "--num_student_updates 2 --level_replay_seed_buffer_size 64 --test_env_names MiniMaze"
    video = demo.main([*small.split(), f"--log_dir={tmp_path}"])
    output = " ".join(capsys.readouterr().out.split())
    assert output.endswith(str(video))
    assert 10 < Image.open(video).n_frames < 2 * 21 * 21  # The episode ends before its limit.
    assert imread(tmp_path / "report/figures/curves.png").std() > 0
    assert str(tmp_path / "report/index.html") in output
    assert "The curriculum of curriculum" in (tmp_path / "report/index.html").read_text()
    methods = "Method,Robust PLR with PPO,Domain randomisation with PPO\n"
    assert methods in (tmp_path / "report/tables/conditions.csv").read_text()
    for name in ("Curriculum", "DR"):
        results = meta(tmp_path / f"{name.lower()}_0")["results"]["transfer"]
        assert f"{name} {results['solved_rate:MultiGrid-MiniMaze-v0']:.2f} (each" in output
    table = pd.read_csv(baselines.FOLDER / "best/scores.csv", index_col="metric")
    rates = table.loc[[f"solved_rate:{name}" for name in TWELVE_MAZES]]
    assert f"The recipe {rates.mean().mean():.2f} (each run: {rates['0'].mean():.2f}," in output


def test_the_demos_methods_differ_only_in_how_levels_are_chosen():
    curriculum, dr = map(set, demo.methods().values())
    differing = {word.partition("=")[0] for word in curriculum ^ dr}
    assert {flag for flag in differing if not flag.startswith("--level_replay_")} == {
        "--xpid",
        "--ued_algo",
        "--weight_log_interval",
    }
