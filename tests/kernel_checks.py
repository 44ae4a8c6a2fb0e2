"""Each Triton kernel against its plain version. Without a GPU, run this with TRITON_INTERPRET=1."""

import sys
from contextlib import contextmanager
from unittest.mock import patch

import torch
from batches import METHODS, batch_of

from gradus.algos.masks import when
from gradus.config.batch import BatchConfig
from gradus.kernels import compiling
from gradus.models import lstm_kernels
from gradus.models.lstm_scan import plain_scan
from gradus.training.batched import buffer, buffer_kernels, gpu_buffer
from gradus.training.batched.engine import tensor_cores
from gradus.training.batched.fused_play import FusedPlayer
from gradus.training.batched.play import Moment, PlainPlayer

AWKWARD_LSTMS = ((4, 2, 5, 8), (3, 1, 17, 72))  # Steps, runs, environments and units.
PUBLISHED = "--env_name GoalLastAdversarial --recurrent_hidden_size 256 --hidden_size 32"
ROLLOUTS = (
    f"{METHODS['dr']} --num_processes 17 --recurrent_hidden_size 40 --hidden_size 33",
    f"{METHODS['plr']} --env_name GoalLastOpaqueWallsAdversarial --redraw_start_direction",
    f"{METHODS['plr']} --view_size 3 --redraw_start_direction False",
)


def check_lstm(device, tolerance, shapes=AWKWARD_LSTMS):
    generator = torch.Generator().manual_seed(0)
    for steps, runs, envs, units in shapes:
        weight = torch.randn(runs, 16 + units, 4 * units, generator=generator) / units**0.5
        features = torch.randn(runs, steps, envs, 16, generator=generator)
        keep = (torch.rand(runs, steps, envs, generator=generator) > 0.1).to(device)
        # Real gradients are about this small.
        given = 1e-8 * torch.randn(runs, steps, envs, units, generator=generator)
        results = []
        for scan, dtype in ((plain_scan, torch.float64), (lstm_kernels.scan, torch.float32)):
            inputs = [x.to(device, dtype).requires_grad_() for x in (weight, features)]
            hidden = scan(*inputs, keep)
            results.append((hidden, *torch.autograd.grad(hidden, inputs, given.to(hidden))))
        for plain, fused in zip(*results, strict=True):
            assert (fused - plain).abs().max() <= tolerance * plain.abs().max()


def check_draws(device):
    for block in (4, 16):  # The buffer has three blocks, or a part of one.
        with patch.object(gpu_buffer, "LARGEST_BLOCK", block):
            _check_draws(device)


def _check_draws(device):
    generator = torch.Generator().manual_seed(0)
    size, shape = torch.tensor([1, 5, 11, 0]), (4, 40)
    inputs = (
        torch.rand(shape, generator=generator) < 0.7,
        1.5 * torch.rand(shape, generator=generator, dtype=torch.float64) - 0.75,
        size,
        (torch.rand(shape, generator=generator) * size[:, None]).long(),
        torch.randint(10, (4, 11), generator=generator),
        torch.tensor([9, 12, 30, 10]),
    )
    inputs[1][inputs[1] >= 0] /= 0.75
    plain, fused = [x.clone() for x in inputs], [x.to(device, copy=True) for x in inputs]
    buffer_kernels.draw_in_turn(*(x.numpy() for x in plain))
    gpu_buffer.draw_in_turn(*fused)
    assert not plain[3].equal(inputs[3])
    assert all(a.equal(b.cpu()) for a, b in zip(plain, fused, strict=True))


def check_admissions(device, capacity=11):
    generator = torch.Generator().manual_seed(0)
    scores, new = (torch.randint(9, (3, n), generator=generator).double() for n in (capacity, 12))
    staleness = torch.randint(50, (3, capacity), generator=generator).double()
    staleness[0] = 0
    doubled = torch.arange(2 * capacity + 1).clamp(min=2).double()
    inputs = (
        torch.rand(3, 12, generator=generator) < 0.8,
        *(new, scores, buffer._doubled_ranks(scores), staleness, torch.zeros(3, capacity).long()),
        (2 / doubled).log() / torch.tensor([[0.1], [0.3], [1]]),
        torch.tensor([0.3, 0.3, 0.9], dtype=torch.float64),
    )
    for by_score_alone in (False, True):
        plain, fused = [x.clone() for x in inputs], [x.to(device, copy=True) for x in inputs]
        buffer._admit_in_turn(*plain, by_score_alone)
        gpu_buffer.admit_in_turn(*fused, by_score_alone=by_score_alone)
        assert plain[5].any(dim=1).all()
        assert plain[5].equal(fused[5].cpu())


def check_steps(device, tolerance, rollouts=ROLLOUTS, steps=4):
    """Both players take each step from the same state, in which many episodes have just ended."""
    generator = torch.Generator().manual_seed(0)

    def both(player, scene, last, noise, *chosen):
        ends = (torch.rand(last.done.shape, generator=generator) < 0.3).to(device)
        late = last.time + ends.roll(1) * (player.mazes.blueprint.time_limit - 2)
        last = Moment(**vars(last) | {"done": last.done | ends, "time": late})
        plain, fused = (
            step(player, scene, last, noise, *chosen) for step in (plain_step, fused_step)
        )
        # Rounding may change an action whose quantile is on a boundary.
        edges = plain.outputs[..., :-1].softmax(dim=-1).cumsum(dim=-1)
        is_clear = (edges - noise[..., None]).abs().amin(dim=-1) > tolerance
        for name, expected in vars(plain).items():
            found, near = vars(fused)[name], tolerance * expected.is_floating_point()
            torch.testing.assert_close(found[is_clear], expected[is_clear], atol=near, rtol=near)
        compared.append(is_clear.float().mean())
        return plain

    plain_step, fused_step = PlainPlayer.step, FusedPlayer.step
    for flags in rollouts:
        compared = []
        with _stepping_by(both):
            batch = batch_of(f"{flags} --num_steps {steps} --actor_gain 3", device=device)
            student, held = batch.method._protagonist, batch.parts.get("buffer")
            if held is None:
                batch.method.iterate()
            else:  # The first run replays, and the second repeats its levels.
                held.levels.copy_(batch.parts["levels"].sample(held.capacity))
                held.size.fill_(held.capacity)
                source = when(torch.tensor([True, False], device=device), held.as_source)
                first = batch.parts["levels"].sample(student.student.num_envs)
                student.student.play(first, source, learn=False)
        assert len(compared) == steps
        assert sum(compared) > 0.7 * steps


@contextmanager
def _stepping_by(step):
    with (
        patch.object(compiling, "runs_on", lambda device: False),
        patch("gradus.training.batched.assembly.PlainPlayer", FusedPlayer),
        patch.object(FusedPlayer, "step", step),
    ):
        yield


def compile_for_an_h100():
    """Compile each kernel for the arguments of its launches, at the published sizes."""
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.runtime.jit import JITFunction, mangle_type

    compiled = set()

    def compile_only(kernel, *arguments, grid, warmup, num_warps=4, num_stages=3, **named):
        given = dict(zip(kernel.arg_names, arguments, strict=False)) | named
        constants = {x.name: given[x.name] for x in kernel.params if x.is_constexpr}
        constants |= {name: x for name, x in given.items() if x is None}
        types = {n: "constexpr" if n in constants else mangle_type(x) for n, x in given.items()}
        types |= {x.name: "i32" for x in kernel.params if x.do_not_specialize}
        aligned = {
            (place,): [["tt.divisibility", 16]]
            for place, name in enumerate(kernel.arg_names)
            if types[name].startswith("*") or name.endswith("stride")
        }
        if kernel not in compiled:
            built = triton.compile(
                triton.compiler.ASTSource(kernel, types, constants, aligned),
                target=GPUTarget("cuda", 90, 32),
                options={"num_warps": num_warps, "num_stages": num_stages},
            )
            assert built.asm["cubin"]
            assert built.metadata.shared <= 99 * 1024  # What a block may have on a gaming GPU.
            compiled.add(kernel)

    def fused(*arguments):
        fused_step(*arguments)
        return plain_step(*arguments)

    plain_step, fused_step = PlainPlayer.step, FusedPlayer.step
    with patch.object(JITFunction, "run", compile_only), tensor_cores(BatchConfig()):
        weight, keep = torch.zeros(4, 416, 1024, requires_grad=True), torch.zeros(4, 1, 32) > 0
        lstm_kernels.scan(weight, torch.zeros(4, 1, 32, 160), keep).sum().backward()
        chances, whole = torch.zeros(1, 4000).double(), torch.zeros(1, 100_000).long()
        gpu_buffer.draw_in_turn(chances[:, :32] > 0, chances, whole, whole, whole, whole)
        admitted = (chances[:, :32] > 0, chances, chances, whole, chances, whole, chances, chances)
        gpu_buffer.admit_in_turn(*admitted, by_score_alone=False)
        with _stepping_by(fused):
            batch_of(f"{METHODS['dr']} {PUBLISHED} --num_steps 2").iterate()
    assert len(compiled) == 6


if __name__ == "__main__":
    if sys.argv[1] == "compile":
        compile_for_an_h100()
    else:
        check_lstm("cpu", 1e-5)
        check_draws("cpu")
        check_admissions("cpu")
        check_steps("cpu", 1e-5)
