"""The Triton version of `lstm_scan`, with one launch for all the steps of a pass.

A program computes a tile of one run's environments and units, and keeps its part of the recurrent
weights on the chip. The programs of a team, which share their environments, need each other's
results of the last step. They count finished steps in a shared counter, and wait for it.
"""

from collections.abc import Iterator
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

_ENVS, _UNITS = tl.constexpr(16), tl.constexpr(32)  # Of a program's tile.


@triton.jit
def _place(counters: tl.tensor, RUNS: tl.constexpr, TEAM: tl.constexpr) -> Any:
    """Return this program's run, its environments, its rank in its team, and the team's counter.

    Places are given out as programs start. So at most one team waits for a member that has not
    started, and the others can finish and make room for it.
    """
    ticket = tl.atomic_add(counters, 1) % tl.num_programs(0)
    team = ticket // TEAM
    env = team // RUNS * _ENVS + tl.arange(0, _ENVS)
    return (team % RUNS).to(tl.int64), env[:, None], ticket % TEAM, counters + 32 * (1 + team)


@triton.jit
def _wait(counter: tl.tensor, count: tl.tensor) -> None:
    while tl.atomic_add(counter, 0, sem="acquire") < count:
        pass
    tl.debug_barrier()


@triton.jit
def _signal(counter: tl.tensor) -> None:
    tl.debug_barrier()
    tl.atomic_add(counter, 1, sem="release")


@triton.jit
def _weights(own: tl.tensor, inner: tl.tensor, column: tl.tensor, UNITS: tl.constexpr) -> Any:
    """Load recurrent weights. The columns count the four gates of each unit in turn."""
    at = own + inner * 4 * UNITS + column % 4 * UNITS + column // 4
    return tl.load(at, mask=(inner < UNITS) & (column < 4 * UNITS), other=0)


@triton.jit
def load_gates(at: tl.tensor, inside: tl.tensor, UNITS: tl.constexpr) -> Any:
    """Load the input, forget, cell and output gates."""
    return (
        tl.load(at, mask=inside, other=0).to(tl.float32),
        tl.load(at + UNITS, mask=inside, other=0).to(tl.float32),
        tl.load(at + 2 * UNITS, mask=inside, other=0).to(tl.float32),
        tl.load(at + 3 * UNITS, mask=inside, other=0).to(tl.float32),
    )


@triton.jit
def tanh(x: tl.tensor) -> Any:
    return 2 * tl.sigmoid(2 * x) - 1


@triton.jit(do_not_specialize=["first", "end"])
def forward_steps(
    gates: tl.tensor,
    weight: tl.tensor,
    keep: tl.tensor,
    hidden: tl.tensor,
    cells: tl.tensor,
    shared: tl.tensor,
    counters: tl.tensor,
    first: tl.tensor,
    end: tl.tensor,
    RUNS: tl.constexpr,
    STEPS: tl.constexpr,
    ENVS: tl.constexpr,
    UNITS: tl.constexpr,
    TEAM: tl.constexpr,
    INNER: tl.constexpr,
) -> None:
    """Compute the steps from `first` to `end`, and replace the gates' inputs by their activations.

    A team passes on its hidden state in the weights' format through `shared`, [2, runs, envs,
    units], whose two halves take turns.
    """
    run, env, rank, counter = _place(counters, RUNS, TEAM)
    unit = (rank * _UNITS + tl.arange(0, _UNITS))[None, :]
    column = (rank * 4 * _UNITS + tl.arange(0, 4 * _UNITS))[None, :]
    inner, inside = tl.arange(0, INNER), (env < ENVS) & (unit < UNITS)
    own, state = weight + run * UNITS * 4 * UNITS, shared + (run * ENVS + env) * UNITS
    held = _weights(own, inner[:, None], column, UNITS)
    before = cells + ((run * STEPS + first - 1) * ENVS + env) * UNITS + unit
    cell = tl.load(before, mask=inside & (env * 0 + first > 0), other=0)

    for step in range(first, end):
        row = (run * STEPS + step) * ENVS + env
        goes_on = tl.load(keep + row, mask=env < ENVS, other=0) != 0
        at = gates + row * 4 * UNITS + unit
        input_gate, forget_gate, cell_gate, output_gate = load_gates(at, inside, UNITS)

        _wait(counter, step * TEAM)
        earlier = state + (step + 1) % 2 * RUNS * ENVS * UNITS + inner[None, :]
        last = tl.load(earlier, (env < ENVS) & (inner[None, :] < UNITS), 0, cache_modifier=".cg")
        product = tl.dot(last, held, input_precision="ieee")
        for more in range(INNER, UNITS, INNER):
            real = (env < ENVS) & (more + inner[None, :] < UNITS)
            last = tl.load(earlier + more, real, 0, cache_modifier=".cg")
            rest = _weights(own, more + inner[:, None], column, UNITS)
            product = tl.dot(last, rest, product, input_precision="ieee")
        even, odd = tl.split(tl.reshape(tl.where(goes_on, product, 0), _ENVS, _UNITS, 2, 2))
        to_input, to_cell = tl.split(even)
        to_forget, to_output = tl.split(odd)

        input_gate = tl.sigmoid(input_gate + to_input)
        forget_gate = tl.sigmoid(forget_gate + to_forget)
        cell_gate = tanh(cell_gate + to_cell)
        output_gate = tl.sigmoid(output_gate + to_output)
        cell = forget_gate * tl.where(goes_on, cell, 0) + input_gate * cell_gate
        result = output_gate * tanh(cell)
        tl.store(state + step % 2 * RUNS * ENVS * UNITS + unit, result, mask=inside)
        _signal(counter)
        tl.store(hidden + row * UNITS + unit, result, mask=inside)
        tl.store(cells + row * UNITS + unit, cell, mask=inside)
        tl.store(at, input_gate, mask=inside)
        tl.store(at + UNITS, forget_gate, mask=inside)
        tl.store(at + 2 * UNITS, cell_gate, mask=inside)
        tl.store(at + 3 * UNITS, output_gate, mask=inside)


@triton.jit(do_not_specialize=["first", "end"])
def backward_steps(
    gates: tl.tensor,
    weight: tl.tensor,
    keep: tl.tensor,
    cells: tl.tensor,
    hidden_grad: tl.tensor,
    gates_grad: tl.tensor,
    carried: tl.tensor,
    shares: tl.tensor,
    counters: tl.tensor,
    first: tl.tensor,
    end: tl.tensor,
    RUNS: tl.constexpr,
    STEPS: tl.constexpr,
    ENVS: tl.constexpr,
    UNITS: tl.constexpr,
    TEAM: tl.constexpr,
    INNER: tl.constexpr,
) -> None:
    """Compute the gradient of the gates' inputs. `first` and `end` count from the last step.

    Each program writes its share of the gradient of the whole earlier hidden state to `shares`,
    [2, TEAM, runs, envs, units], whose two halves take turns.
    """
    run, env, rank, counter = _place(counters, RUNS, TEAM)
    unit = (rank * _UNITS + tl.arange(0, _UNITS))[None, :]
    column = (rank * 4 * _UNITS + tl.arange(0, 4 * _UNITS))[:, None]
    inner, inside = tl.arange(0, INNER)[None, :], (env < ENVS) & (unit < UNITS)
    own, state = weight + run * UNITS * 4 * UNITS, (run * ENVS + env) * UNITS
    held = _weights(own, inner, column, UNITS)
    carry = tl.load(carried + state + unit, mask=inside, other=0)

    for turn in range(first, end):
        row = (run * STEPS + STEPS - 1 - turn) * ENVS + env
        goes_on = tl.load(keep + row, mask=env < ENVS, other=0) != 0
        at = row * 4 * UNITS + unit
        input_gate, forget_gate, cell_gate, output_gate = load_gates(gates + at, inside, UNITS)
        total = tl.load(hidden_grad + row * UNITS + unit, mask=inside, other=0)
        here = cells + row * UNITS + unit
        cell = tl.load(here, mask=inside, other=0)
        last_cell = tl.load(here - ENVS * UNITS, inside & (env * 0 + turn < STEPS - 1), other=0)

        _wait(counter, turn * TEAM)
        later = shares + (turn + 1) % 2 * TEAM * RUNS * ENVS * UNITS + state + unit
        for other in tl.static_range(TEAM):
            total += tl.load(later + other * RUNS * ENVS * UNITS, inside, 0, cache_modifier=".cg")
        squashed = tanh(cell)
        cell_grad = carry + total * output_gate * (1 - squashed * squashed)
        carry = tl.where(goes_on, cell_grad * forget_gate, 0)
        to_input = cell_grad * cell_gate * input_gate * (1 - input_gate)
        to_forget = carry * last_cell * (1 - forget_gate)
        to_cell = cell_grad * input_gate * (1 - cell_gate * cell_gate)
        to_output = total * squashed * output_gate * (1 - output_gate)

        joined = tl.join(tl.join(to_input, to_cell), tl.join(to_forget, to_output))
        joined = tl.where(goes_on, tl.reshape(joined, _ENVS, 4 * _UNITS), 0).to(held.dtype)
        share = shares + (turn % 2 * TEAM + rank) * RUNS * ENVS * UNITS + state + inner
        product = tl.dot(joined, held, input_precision="ieee")
        tl.store(share, product, mask=(env < ENVS) & (inner < UNITS))
        for more in range(INNER, UNITS, INNER):
            rest = _weights(own, more + inner, column, UNITS)
            product = tl.dot(joined, rest, input_precision="ieee")
            tl.store(share + more, product, mask=(env < ENVS) & (more + inner < UNITS))
        _signal(counter)
        tl.store(gates_grad + at, to_input, mask=inside)
        tl.store(gates_grad + at + UNITS, to_forget, mask=inside)
        tl.store(gates_grad + at + 2 * UNITS, to_cell, mask=inside)
        tl.store(gates_grad + at + 3 * UNITS, to_output, mask=inside)
    tl.store(carried + state + unit, carry, mask=inside)


def scan(weight: Tensor, features: Tensor, keep: Tensor) -> Tensor:
    """Do what `lstm_scan.plain_scan` does."""
    return _Scan.apply(weight, features, keep.contiguous())  # type: ignore[no-untyped-call]


class _Scan(torch.autograd.Function):
    """The forward pass may round to float16. Gradients are too small for it, and take bfloat16."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, features: Tensor, keep: Tensor) -> Tensor:
        half = rounded_to(torch.float16)
        from_features, recurrent = _split(weight, half)
        gates = torch.bmm(features.flatten(1, 2).to(half), from_features)
        hidden, cells = (weight.new_empty(*keep.shape, recurrent.shape[1]) for _ in range(2))
        shared = gates.new_zeros(2, *hidden[:, 0].shape)
        for grid, progress, sizes in _launches(hidden):
            forward_steps[grid](gates, recurrent, keep, hidden, cells, shared, *progress, **sizes)
        ctx.save_for_backward(weight, features, keep, gates, hidden, cells)
        return hidden

    @staticmethod
    def backward(ctx: Any, hidden_grad: Tensor) -> tuple[Tensor, Tensor, None]:
        weight, features, keep, gates, hidden, cells = ctx.saved_tensors
        half = rounded_to(torch.bfloat16)
        from_features, recurrent = _split(weight, half)
        gates_grad = torch.empty_like(gates, dtype=half)
        carried = cells.new_zeros(cells[:, 0].shape)
        shares = cells.new_zeros(2, _team(hidden), *carried.shape)
        tensors = (gates, recurrent, keep, cells, hidden_grad.contiguous(), gates_grad)
        for grid, progress, sizes in _launches(hidden):
            backward_steps[grid](*tensors, carried, shares, *progress, **sizes)

        inputs, width = gates_grad.new_empty(*keep.shape, weight.shape[1]), features.shape[3]
        inputs[..., :width], inputs[:, 0, :, width:] = features, 0
        torch.mul(hidden[:, :-1], keep[:, 1:, :, None], out=inputs[:, 1:, :, width:])
        weight_grad = torch.bmm(inputs.flatten(1, 2).mT, gates_grad)
        features_grad = torch.bmm(gates_grad, from_features.mT).view_as(features)
        return weight_grad.float(), features_grad.float(), None


def rounded_to(dtype: torch.dtype) -> torch.dtype:
    """The format of a product's operands: `dtype`, unless `--precision float32` forbids it."""
    return dtype if torch.backends.cuda.matmul.allow_tf32 else torch.float32


def inner_tile(units: int) -> int:
    """How many of the LSTM's units one product takes. Without tensor cores, few fit."""
    most = 32 if rounded_to(torch.float16) == torch.float32 else 256
    return min(max(16, triton.next_power_of_2(units)), most)


def _split(weight: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    units = weight.shape[2] // 4
    return weight[:, :-units].to(dtype), weight[:, -units:].to(dtype).contiguous()


def _team(hidden: Tensor) -> int:
    return triton.cdiv(hidden.shape[3], _UNITS.value)


def _launches(hidden: Tensor) -> Iterator[tuple[tuple[int], tuple[Any, ...], dict[str, int]]]:
    """Yield each launch's grid, its counters and range of steps, and its sizes.

    Where a whole team cannot run at once, as in Triton's interpreter, each step is one launch.
    """
    (runs, steps, envs, units), team = hidden.shape, _team(hidden)
    teams, span = runs * triton.cdiv(envs, _ENVS.value), 1
    if hidden.is_cuda:
        room = torch.cuda.get_device_properties(hidden.device).multi_processor_count
        span = steps if team <= room else 1
    counters = hidden.new_zeros(1 + teams, 32, dtype=torch.int32)  # Each has its own cache line.
    sizes = {"RUNS": runs, "STEPS": steps, "ENVS": envs, "UNITS": units, "TEAM": team}
    sizes |= {"INNER": inner_tile(units), "num_stages": 1}
    for first in range(0, steps, span):
        yield (teams * team,), (counters, first, first + span), sizes
