"""APPO, the off-policy loop and the replaying curricula on a GPU."""

import pytest
from robot_runs import run_robot
from runs import EARLY_REPLAYS, METHODS, TINY_MAZE, appo, meta, run

from gradus.cli import train

pytestmark = pytest.mark.gpu


def trained_on_the_gpu(folder):
    return meta(folder)["status"] == "finished" and meta(folder)["starts"][-1]["device"] != "cpu"


@pytest.mark.parametrize("name", METHODS)
def test_curricula(tmp_path, name):
    flags = f"{METHODS[name]} {EARLY_REPLAYS} --device cuda"
    assert trained_on_the_gpu(run(tmp_path, 6, flags, TINY_MAZE))


@pytest.mark.parametrize("algo", ["sac", "td3", "ddpg"])
def test_off_policy(tmp_path, algo):
    flags = f"--algo {algo} --buffer.per.mode proportional --device cuda"
    assert trained_on_the_gpu(run_robot(tmp_path, 100, flags))


def test_appo(tmp_path):
    assert train.main(appo(tmp_path, 1024, "--device gpu --use_cpc")) == 0
    assert trained_on_the_gpu(tmp_path / "run")
