"""The formulas, generators and kernels of the batched loop, each against an independent version."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from batches import METHODS
from runs import ROOT
from scipy.stats import chisquare, ks_2samp

from gradus.algos.batched_ppo import batched_gae
from gradus.algos.masks import when
from gradus.algos.random_streams import RandomStreams, splitmix64
from gradus.algos.returns import gae
from gradus.config.batch import BatchConfig
from gradus.envs.config import EnvConfig
from gradus.envs.families import make_task
from gradus.envs.grid.cells import GOAL, is_agent
from gradus.envs.grid.mazes.batched import optimal_returns
from gradus.kernels import compiling
from gradus.methods.parts.random_levels import RandomLevels
from gradus.models.lstm_scan import lstm_scan
from gradus.training.batched.engine import tensor_cores
from gradus.training.batched.levels import BatchedEditor, BatchedLevelGenerator

CPU = torch.device("cpu")


def test_splitmix64_gives_the_reference_outputs():
    outputs = splitmix64(torch.tensor(1234567), 3).numpy().view(np.uint64).tolist()
    assert outputs == [6457827717110365317, 3203168211198807973, 9817491932198370423]


def test_a_stream_is_uniform_and_stands_still_while_its_run_is_inactive():
    pair, alone = RandomStreams([1, 2], CPU), RandomStreams([2], CPU)
    when(torch.tensor([True, False]), pair.uniform, 5)
    numbers = pair.integers(10, 10_000)
    assert numbers[1].equal(alone.integers(10, 10_000)[0])
    assert chisquare((10 * numbers[0] + numbers[1]).bincount()).pvalue > 0.01


@pytest.mark.parametrize("steps", [1, 5, 64])
def test_gae_by_doubling_equals_the_recursion(steps):
    generator = torch.Generator().manual_seed(steps)
    td_error = torch.randn(2, steps, 3, generator=generator)
    done = torch.rand(2, steps, 3, generator=generator) < 0.1
    expected = gae(td_error=td_error[1], done=done[1], gamma=0.9, gae_lambda=0.95)
    torch.testing.assert_close(batched_gae(td_error, 0.9 * 0.95 * ~done)[1], expected)


def test_the_plain_scan_equals_torchs_lstm_with_its_gradients():
    torch.manual_seed(0)
    cells = [torch.nn.LSTMCell(3, 4) for _ in range(2)]
    x, keep, probe = torch.randn(2, 6, 5, 3), torch.rand(2, 6, 5) > 0.3, torch.randn(2, 6, 5, 4)
    expected = torch.zeros(2, 6, 5, 4)
    for run, cell in enumerate(cells):
        state = torch.zeros(2, 5, 4)
        for step in range(6):
            state = cell(x[run, step], [part * keep[run, step, :, None] for part in state])
            expected[run, step] = state[0]
    rows = [[c.weight_ih.T, (c.bias_ih + c.bias_hh)[None], c.weight_hh.T] for c in cells]
    with_ones = torch.nn.functional.pad(x, (0, 1), value=1)
    ours = lstm_scan(torch.stack([torch.cat(each) for each in rows]), with_ones, keep)
    parameters = [parameter for cell in cells for parameter in cell.parameters()]
    results = [(y, *torch.autograd.grad((y * probe).sum(), parameters)) for y in (ours, expected)]
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("by_designer", [True, False])
@pytest.mark.parametrize("name", ["NoisyAdversarial", "GoalLastVariableBlocksAdversarialEnv"])
def test_random_levels_are_distributed_as_the_general_loops(name, by_designer):
    task = make_task(EnvConfig(env_name=name))
    generator = BatchedLevelGenerator(
        task.blueprint, RandomStreams([0], CPU), by_designer=by_designer
    )
    ours = generator.sample(600)[0]
    theirs = RandomLevels(task, by_designer=by_designer, seed=0).sample(600)
    assert is_agent(ours).sum(dim=(1, 2)).eq(1).all()
    assert (ours == GOAL).sum(dim=(1, 2)).eq(1).all()
    assert len(ours[is_agent(ours)].unique()) == 4
    for one, other in zip(
        task.features(ours).values(), task.features(theirs).values(), strict=True
    ):
        assert ks_2samp(one, other, method="asymp").pvalue > 0.01


@pytest.mark.parametrize("name", ["GoalLastEmptyAdversarialEnv-Edit", "MediumAdversarial"])
def test_edits_are_distributed_as_the_general_loops(name):
    task = make_task(EnvConfig(env_name=name))
    parents = task.to_editable(torch.zeros(1000, dtype=torch.long))
    editor = BatchedEditor(task.blueprint, redraw_start_direction=False)
    ours = editor.edit(parents[None], 5, RandomStreams([0], CPU))[0]
    theirs = task.edit(parents, 5, torch.Generator().manual_seed(0))
    changes = [(children != parents).sum(dim=(1, 2)) for children in (ours, theirs)]
    assert ks_2samp(*changes, method="asymp").pvalue > 0.01


@pytest.mark.parametrize("compiled", [True, False])
def test_the_backward_search_finds_the_optimal_return_from_every_direction(compiled, monkeypatch):
    monkeypatch.setattr(compiling, "runs_on", lambda device: compiled)
    task = make_task(EnvConfig(env_name="MediumAdversarial"))
    levels = RandomLevels(task, by_designer=True, seed=0).sample(60)
    expected = [task.optimal_returns(task.face(levels, torch.tensor(d))) for d in range(4)]
    assert 0 < (expected[0] == 0).sum() < 60
    torch.testing.assert_close(optimal_returns(task.blueprint, levels), torch.stack(expected, 1))


@pytest.mark.slow
@pytest.mark.parametrize("check", ["interpret", "compile"])
def test_each_kernel_equals_its_plain_version_and_compiles_for_an_h100(check, tmp_path):
    pytest.importorskip("triton")
    variables = {"PYTHONPATH": str(ROOT), "TRITON_CACHE_DIR": str(tmp_path)}
    variables["TRITON_INTERPRET"] = str(int(check == "interpret"))
    command = [sys.executable, ROOT / "tests/kernel_checks.py", check]
    subprocess.run(command, env=os.environ | variables, check=True)


@pytest.mark.gpu
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 2e-5), ("auto", 1e-2)])
def test_the_lstms_kernels_equal_the_plain_scan_on_the_gpu(precision, tolerance):
    import kernel_checks

    # The programs of the last shape cannot all run at once.
    shapes = (*kernel_checks.AWKWARD_LSTMS, (9, 2, 8, 300), (256, 4, 32, 256), (32, 80, 32, 256))
    with tensor_cores(BatchConfig(precision=precision)):
        kernel_checks.check_lstm("cuda", tolerance, shapes)


@pytest.mark.gpu
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 2e-5), ("auto", 1e-2)])
@pytest.mark.parametrize("case", range(4))
def test_the_fused_step_equals_the_plain_one_on_the_gpu(case, precision, tolerance):
    import kernel_checks

    flags = (*kernel_checks.ROLLOUTS, f"{METHODS['plr']} {kernel_checks.PUBLISHED}")[case]
    with tensor_cores(BatchConfig(precision=precision)):
        kernel_checks.check_steps("cuda", tolerance, [flags], steps=200)


@pytest.mark.gpu
def test_the_buffers_kernels_equal_their_plain_versions_on_the_gpu():
    import kernel_checks

    kernel_checks.check_draws("cuda")
    for capacity in (11, 4000):
        kernel_checks.check_admissions("cuda", capacity)
