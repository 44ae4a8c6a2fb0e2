import ast

from matplotlib.image import imread
from runs import ROOT, meta

from examples import demo, plain_ppo


def test_the_plain_loop_learns_with_nothing_of_ours_but_level_replay():
    tree = ast.parse((ROOT / "examples/plain_ppo.py").read_text())
    modules = {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    assert {name for name in modules if (ROOT / name.split(".")[0]).exists()} == {"level_replay"}
    returns = plain_ppo.train(updates=15)
    assert returns[-1] > 0.93 > 0.85 > returns[0]


def test_the_demo_prints_both_returns_and_draws_them(tmp_path, capsys):
    small = "--num_env_steps 2048 --num_processes 8 --final_num_test_seeds 5 --num_train_seeds 9"
    figure = demo.main([*small.split(), f"--log_dir={tmp_path}"])
    output = capsys.readouterr().out
    assert imread(figure).std() > 0
    assert str(figure) in output
    assert output.endswith("report/index.html\n")
    assert "The curriculum of plr" in (tmp_path / "report/index.html").read_text()
    for name in ("Uniform", "PLR"):
        result = meta(tmp_path / f"{name.lower()}_1")["results"]["test"]["mean_episode_return"]
        assert f"{name:<8} {result:.3f}" in output
