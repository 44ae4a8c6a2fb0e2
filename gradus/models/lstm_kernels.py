"""The Triton version of the two passes in `lstm_scan.py`, each in one launch for all its steps.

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

ENV_TILE, UNIT_TILE, WARPS = 16, 32, 8


@triton.jit  # type: ignore[untyped-decorator]
def _place(
    counters: tl.tensor, RUNS: tl.constexpr, TEAM: tl.constexpr, ENV_TILE: tl.constexpr
) -> Any:
    """Return this program's run, its environments, its rank in its team, and the team's counter.

    Places are given out as programs start. So at most one team waits for a member that has not
    started, and the others can finish and make room for it.
    """
    ticket = tl.atomic_add(counters, 1) % tl.num_programs(0)
    team = ticket // TEAM
    env = team // RUNS * ENV_TILE + tl.arange(0, ENV_TILE)
    return (team % RUNS).to(tl.int64), env[:, None], ticket % TEAM, counters + 32 * (1 + team)


@triton.jit  # type: ignore[untyped-decorator]
def _wait(counter: tl.tensor, count: tl.tensor) -> None:
    while tl.atomic_add(counter, 0, sem="acquire") < count:
        pass
    tl.debug_barrier()


@triton.jit  # type: ignore[untyped-decorator]
def _signal(counter: tl.tensor) -> None:
    tl.debug_barrier()
    tl.atomic_add(counter, 1, sem="release")


@triton.jit  # type: ignore[untyped-decorator]
def _weights(own: tl.tensor, inner: tl.tensor, column: tl.tensor, UNITS: tl.constexpr) -> Any:
    """Load recurrent weights. The columns count the four gates of each unit in turn."""
    at = own + inner * 4 * UNITS + column % 4 * UNITS + column // 4
    return tl.load(at, mask=(inner < UNITS) & (column < 4 * UNITS), other=0)


@triton.jit  # type: ignore[untyped-decorator]
def load_gates(at: tl.tensor, inside: tl.tensor, UNITS: tl.constexpr) -> Any:
    """Load the input, forget, cell and output gates."""
    return (
        tl.load(at, mask=inside, other=0),
        tl.load(at + UNITS, mask=inside, other=0),
        tl.load(at + 2 * UNITS, mask=inside, other=0),
        tl.load(at + 3 * UNITS, mask=inside, other=0),
    )


@triton.jit  # type: ignore[untyped-decorator]
def tanh(x: tl.tensor) -> Any:
    return 2 * tl.sigmoid(2 * x) - 1


@triton.jit(do_not_specialize=["first", "end"])  # type: ignore[untyped-decorator]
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
    step_stride: tl.tensor,
    run_stride: tl.tensor,
    RUNS: tl.constexpr,
    ENVS: tl.constexpr,
    UNITS: tl.constexpr,
    TEAM: tl.constexpr,
    ENV_TILE: tl.constexpr,
    UNIT_TILE: tl.constexpr,
    INNER_TILE: tl.constexpr,
) -> None:
    """Compute the activations, cell states and hidden states of the steps from `first` to `end`.

    A team passes on its hidden state in the weights' format through `shared`, [2, runs, envs,
    units], whose two halves take turns.
    """
    run, env, rank, counter = _place(counters, RUNS, TEAM, ENV_TILE)
    unit = (rank * UNIT_TILE + tl.arange(0, UNIT_TILE))[None, :]
    column = (rank * 4 * UNIT_TILE + tl.arange(0, 4 * UNIT_TILE))[None, :]
    inner, inside = tl.arange(0, INNER_TILE), (env < ENVS) & (unit < UNITS)
    own, state = weight + run * UNITS * 4 * UNITS, shared + (run * ENVS + env) * UNITS
    held = _weights(own, inner[:, None], column, UNITS)
    before = ((first.to(tl.int64) - 1) * RUNS + run) * ENVS + env
    cell = tl.load(cells + before * UNITS + unit, mask=inside & (before >= 0), other=0)

    for step in range(first, end):
        time = run * 0 + step
        row = (time * RUNS + run) * ENVS + env
        goes_on = (tl.load(keep + row, mask=env < ENVS, other=0) != 0) & (row >= RUNS * ENVS)
        at = gates + time * step_stride + run * run_stride + env * 4 * UNITS + unit
        input_gate, forget_gate, cell_gate, output_gate = load_gates(at, inside, UNITS)

        _wait(counter, step * TEAM)
        earlier = state + (step + 1) % 2 * RUNS * ENVS * UNITS + inner[None, :]
        last = tl.load(earlier, (env < ENVS) & (inner[None, :] < UNITS), 0, cache_modifier=".cg")
        product = tl.dot(last, held, input_precision="ieee")
        for more in range(INNER_TILE, UNITS, INNER_TILE):
            real = (env < ENVS) & (more + inner[None, :] < UNITS)
            last = tl.load(earlier + more, real, 0, cache_modifier=".cg")
            rest = _weights(own, more + inner[:, None], column, UNITS)
            product = tl.dot(last, rest, product, input_precision="ieee")
        even, odd = tl.split(tl.reshape(tl.where(goes_on, product, 0), ENV_TILE, UNIT_TILE, 2, 2))
        to_input, to_cell = tl.split(even)
        to_forget, to_output = tl.split(odd)

        input_gate = tl.sigmoid(input_gate + to_input)
        forget_gate = tl.sigmoid(forget_gate + to_forget)
        cell_gate = tl.sigmoid(cell_gate + to_cell)
        output_gate = tl.sigmoid(output_gate + to_output)
        cell = forget_gate * tl.where(goes_on, cell, 0) + input_gate * (2 * cell_gate - 1)
        result = output_gate * tanh(cell)
        tl.store(state + step % 2 * RUNS * ENVS * UNITS + unit, result, mask=inside)
        _signal(counter)
        tl.store(hidden + row * UNITS + unit, result, mask=inside)
        tl.store(cells + row * UNITS + unit, cell, mask=inside)
        tl.store(at, input_gate, mask=inside)
        tl.store(at + UNITS, forget_gate, mask=inside)
        tl.store(at + 2 * UNITS, cell_gate, mask=inside)
        tl.store(at + 3 * UNITS, output_gate, mask=inside)


@triton.jit(do_not_specialize=["first", "end", "steps"])  # type: ignore[untyped-decorator]
def backward_steps(
    gates: tl.tensor,
    weight: tl.tensor,
    keep: tl.tensor,
    cells: tl.tensor,
    hidden_grad: tl.tensor,
    carried: tl.tensor,
    shares: tl.tensor,
    counters: tl.tensor,
    first: tl.tensor,
    end: tl.tensor,
    steps: tl.tensor,
    step_stride: tl.tensor,
    run_stride: tl.tensor,
    RUNS: tl.constexpr,
    ENVS: tl.constexpr,
    UNITS: tl.constexpr,
    TEAM: tl.constexpr,
    ENV_TILE: tl.constexpr,
    UNIT_TILE: tl.constexpr,
    INNER_TILE: tl.constexpr,
) -> None:
    """Replace activations by their inputs' gradient. `first` and `end` count from the last step.

    Each program writes its share of the gradient of the whole earlier hidden state to `shares`,
    [2, TEAM, runs, envs, units], whose two halves take turns.
    """
    run, env, rank, counter = _place(counters, RUNS, TEAM, ENV_TILE)
    unit = (rank * UNIT_TILE + tl.arange(0, UNIT_TILE))[None, :]
    column = (rank * 4 * UNIT_TILE + tl.arange(0, 4 * UNIT_TILE))[:, None]
    inner, inside = tl.arange(0, INNER_TILE)[None, :], (env < ENVS) & (unit < UNITS)
    own, state = weight + run * UNITS * 4 * UNITS, (run * ENVS + env) * UNITS
    held = _weights(own, inner, column, UNITS)
    carry = tl.load(carried + state + unit, mask=inside, other=0)

    for turn in range(first, end):
        time = run * 0 + steps - 1 - turn
        row = (time * RUNS + run) * ENVS + env
        goes_on = (tl.load(keep + row, mask=env < ENVS, other=0) != 0) & (row >= RUNS * ENVS)
        at = gates + time * step_stride + run * run_stride + env * 4 * UNITS + unit
        input_gate, forget_gate, cell_gate, output_gate = load_gates(at, inside, UNITS)
        total = tl.load(hidden_grad + row * UNITS + unit, mask=inside, other=0)
        here = cells + row * UNITS + unit
        cell = tl.load(here, mask=inside, other=0)
        last_cell = tl.load(here - RUNS * ENVS * UNITS, inside & (row >= RUNS * ENVS), other=0)

        _wait(counter, turn * TEAM)
        later = shares + (turn + 1) % 2 * TEAM * RUNS * ENVS * UNITS + state + unit
        for other in tl.static_range(TEAM):
            total += tl.load(later + other * RUNS * ENVS * UNITS, inside, 0, cache_modifier=".cg")
        squashed = tanh(cell)
        cell_grad = carry + total * output_gate * (1 - squashed * squashed)
        carry = tl.where(goes_on, cell_grad * forget_gate, 0)
        to_input = cell_grad * (2 * cell_gate - 1) * input_gate * (1 - input_gate)
        to_forget = carry * last_cell * (1 - forget_gate)
        to_cell = 2 * cell_grad * input_gate * cell_gate * (1 - cell_gate)
        to_output = total * squashed * output_gate * (1 - output_gate)

        joined = tl.join(tl.join(to_input, to_cell), tl.join(to_forget, to_output))
        joined = tl.where(goes_on, tl.reshape(joined, ENV_TILE, 4 * UNIT_TILE), 0).to(held.dtype)
        share = shares + (turn % 2 * TEAM + rank) * RUNS * ENVS * UNITS + state + inner
        product = tl.dot(joined, held, input_precision="ieee")
        tl.store(share, product, mask=(env < ENVS) & (inner < UNITS))
        for more in range(INNER_TILE, UNITS, INNER_TILE):
            rest = _weights(own, more + inner, column, UNITS)
            product = tl.dot(joined, rest, input_precision="ieee")
            tl.store(share + more, product, mask=(env < ENVS) & (more + inner < UNITS))
        _signal(counter)
        tl.store(at, to_input, mask=inside)
        tl.store(at + UNITS, to_forget, mask=inside)
        tl.store(at + 2 * UNITS, to_cell, mask=inside)
        tl.store(at + 3 * UNITS, to_output, mask=inside)
    tl.store(carried + state + unit, carry, mask=inside)


def forward(gates: Tensor, weight: Tensor, keep: Tensor, hidden: Tensor, cells: Tensor) -> None:
    """Do what `lstm_scan.plain_forward` does."""
    weight = _rounded(weight, torch.float16)
    tensors = (gates, weight, keep, hidden, cells, weight.new_zeros(2, *hidden.shape[1:]))
    for grid, progress, sizes in _launches(hidden):
        forward_steps[grid](*tensors, *progress, *gates.stride()[:2], **sizes)


def backward(
    gates: Tensor,
    weight: Tensor,
    keep: Tensor,
    hidden: Tensor,
    cells: Tensor,
    hidden_grad: Tensor,
    weight_grad: Tensor,
) -> None:
    """Do what `lstm_scan.plain_backward` does. The weights' gradient is one product at the end."""
    carried = torch.zeros_like(cells[0])
    shares = cells.new_zeros(2, triton.cdiv(cells.shape[-1], UNIT_TILE), *carried.shape)
    # Gradients are too small for float16.
    tensors = (gates, _rounded(weight, torch.bfloat16), keep, cells, hidden_grad, carried, shares)
    for grid, progress, sizes in _launches(hidden):
        backward_steps[grid](*tensors, *progress, len(gates), *gates.stride()[:2], **sizes)
    earlier = (hidden[:-1] * keep[1:, ..., None]).transpose(0, 1).flatten(1, 2)
    weight_grad.baddbmm_(earlier.mT, gates[1:].transpose(0, 1).flatten(1, 2))


def may_round() -> bool:
    """Whether the operands of products may be rounded, which `--precision float32` forbids."""
    return torch.backends.cuda.matmul.allow_tf32


def _rounded(weight: Tensor, dtype: torch.dtype) -> Tensor:
    return weight.to(dtype) if may_round() else weight


def _launches(
    hidden: Tensor,
) -> Iterator[tuple[tuple[int], tuple[Tensor, int, int], dict[str, int]]]:
    """Yield each launch's grid, its counters and range of steps, and its sizes.

    Where a whole team cannot run at once, as in Triton's interpreter, each step is one launch.
    """
    steps, runs, envs, units = hidden.shape
    sizes = sizes_for(runs, envs, units)
    teams, span = runs * triton.cdiv(envs, ENV_TILE), 1
    if hidden.is_cuda:
        room = torch.cuda.get_device_properties(hidden.device).multi_processor_count
        span = steps if sizes["TEAM"] <= room else 1
    counters = hidden.new_zeros(1 + teams, 32, dtype=torch.int32)  # Each has its own cache line.
    options = {"num_warps": WARPS, "num_stages": 1}
    for first in range(0, steps, span):
        yield (teams * sizes["TEAM"],), (counters, first, first + span), sizes | options


def sizes_for(runs: int, envs: int, units: int) -> dict[str, int]:
    """The sizes that the kernels are compiled for."""
    inner = min(max(16, triton.next_power_of_2(units)), 256 if may_round() else 32)
    sizes = {"RUNS": runs, "ENVS": envs, "UNITS": units, "TEAM": triton.cdiv(units, UNIT_TILE)}
    return sizes | {"ENV_TILE": ENV_TILE, "UNIT_TILE": UNIT_TILE, "INNER_TILE": inner}
