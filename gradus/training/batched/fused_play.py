"""A step of a rollout in three launches on a GPU: looking, the LSTM's product, and acting."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from gradus.envs.grid.cells import GOAL, UNSEEN, WALL
from gradus.envs.grid.rules import Action, Motion
from gradus.models.lstm_kernels import inner_tile, load_gates, rounded_to, tanh
from gradus.training.batched.play import Moment, PlainPlayer, Scene

_ENVS, _TILE = tl.constexpr(16), tl.constexpr(64)  # Of a program's environments and columns.
_GOAL, _UNSEEN, _WALL = (tl.constexpr(code) for code in (GOAL, UNSEEN, WALL))
_FORWARD, _STAY = tl.constexpr(int(Action.FORWARD)), tl.constexpr(int(Motion.STAY))
_ACTIONS = tl.constexpr(len(Action))


@triton.jit
def _environments(ENVS: tl.constexpr) -> Any:
    """Return this program's run, and the indices in [runs * envs] of its environments.

    A tile that reaches past the last environment repeats it, so nothing needs a mask.
    """
    run = tl.program_id(0).to(tl.int64)
    return run, run * ENVS + tl.minimum(tl.program_id(1) * _ENVS + tl.arange(0, _ENVS), ENVS - 1)


@triton.jit
def look(
    cells: tl.tensor,
    starts: tl.tensor,
    window: tl.tensor,
    palette: tl.tensor,
    visible: tl.tensor,
    passed_on: tl.tensor,
    encoder: tl.tensor,
    offered: tl.tensor,
    direction: tl.tensor,
    last_level: tl.tensor,
    last_start: tl.tensor,
    last_moved: tl.tensor,
    last_done: tl.tensor,
    last_hidden: tl.tensor,
    new_level: tl.tensor,
    new_start: tl.tensor,
    new_pose: tl.tensor,
    inputs: tl.tensor,
    ENVS: tl.constexpr,
    LEVELS: tl.constexpr,
    CELLS: tl.constexpr,
    VIEW: tl.constexpr,
    SPOTS: tl.constexpr,
    FEATURES: tl.constexpr,
    UNITS: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    """Begin the episodes that are due, and write the LSTM's inputs: features, then hidden state."""
    run, env = _environments(ENVS)
    done, level = tl.load(last_done + env) != 0, tl.load(last_level + env)
    start = tl.load(last_start + env)
    if offered is not None:
        row = tl.load(offered + env)
        changes = done & (row >= 0)
        level = tl.where(changes, run * LEVELS + ENVS + row, level)
        drawn = tl.load(starts + level)
        if direction is not None:
            drawn = drawn // 4 * 4 + tl.load(direction + env)
        start = tl.where(changes, drawn, start)
    pose = tl.where(done, start, tl.load(last_moved + env))
    if tl.program_id(2) == 0:
        tl.store(new_level + env, level)
        tl.store(new_start + env, start)
        tl.store(new_pose + env, pose)

    spot = tl.arange(0, SPOTS)
    in_view = (spot < VIEW * VIEW)[None, :]
    seen = tl.load(window + pose[:, None] * VIEW * VIEW + spot[None, :], mask=in_view, other=0)
    code = tl.load(cells + level[:, None] * CELLS + seen).to(tl.int32)
    if passed_on is not None:
        lit, across = tl.full([_ENVS], 1 << (VIEW // 2 + VIEW), tl.int32), (spot // VIEW)[None, :]
        for line in tl.static_range(VIEW - 1, -1, -1):  # Light spreads from the agent's row.
            in_line = in_view & (spot % VIEW == line)[None, :]
            case = lit + tl.sum((in_line & (code != _WALL)).to(tl.int32) << across % VIEW, axis=1)
            shown = tl.load(visible + case[:, None] * VIEW + across, mask=in_line, other=1)
            code, lit = tl.where(shown != 0, code, _UNSEEN), tl.load(passed_on + case)
    colours = tl.load(palette + code)

    column = (tl.program_id(2) * _TILE + tl.arange(0, _TILE))[None, :]
    own = encoder + run * (3 * VIEW * VIEW + 5) * FEATURES + column
    is_feature, is_input = column < FEATURES, column < FEATURES + UNITS
    total = tl.load(own + (3 * VIEW * VIEW + pose[:, None] % 4) * FEATURES, is_feature, other=0)
    for channel in tl.static_range(3):
        real = (spot < VIEW * VIEW)[:, None] & is_feature
        weights = tl.load(own + (3 * spot[:, None] + channel) * FEATURES, mask=real, other=0)
        image = (colours >> 8 * channel & 255).to(tl.float32)
        total = tl.dot(image, weights, total, input_precision=PRECISION)
    is_kept = (column >= FEATURES) & is_input & ~done[:, None]
    hidden = tl.load(last_hidden + env[:, None] * UNITS + column - FEATURES, is_kept, other=0)
    at = inputs + env[:, None] * (FEATURES + UNITS) + column
    tl.store(at, tl.where(total < 0, 0, total) + hidden, mask=is_input)


@triton.jit
def act(
    cells: tl.tensor,
    front: tl.tensor,
    moves: tl.tensor,
    heads: tl.tensor,
    heads_bias: tl.tensor,
    output: tl.tensor,
    output_bias: tl.tensor,
    gates: tl.tensor,
    noise: tl.tensor,
    last_done: tl.tensor,
    last_time: tl.tensor,
    last_cell: tl.tensor,
    new_level: tl.tensor,
    new_pose: tl.tensor,
    new_hidden: tl.tensor,
    new_cell: tl.tensor,
    new_outputs: tl.tensor,
    new_action: tl.tensor,
    new_moved: tl.tensor,
    new_solved: tl.tensor,
    new_time: tl.tensor,
    new_done: tl.tensor,
    noise_stride: tl.tensor,
    ENVS: tl.constexpr,
    CELLS: tl.constexpr,
    UNITS: tl.constexpr,
    UNIT_TILE: tl.constexpr,
    HEADS: tl.constexpr,
    TIME_LIMIT: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    """Compute the LSTM's cell and the heads, sample an action, and take it."""
    run, env = _environments(ENVS)
    goes_on, pose = tl.load(last_done + env) == 0, tl.load(new_pose + env)
    ahead = tl.load(cells + tl.load(new_level + env) * CELLS + tl.load(front + pose))
    quantile = tl.load(noise + run * noise_stride + env % ENVS)
    time = tl.where(goes_on, tl.load(last_time + env), 0) + 1

    for first in range(0, UNITS, UNIT_TILE):
        column = (first + tl.arange(0, UNIT_TILE))[None, :]
        inside, state = column < UNITS, env[:, None] * UNITS + column
        own = gates + env[:, None] * 4 * UNITS + column
        input_gate, forget_gate, cell_gate, output_gate = load_gates(own, inside, UNITS)
        cell = tl.where(goes_on[:, None], tl.load(last_cell + state, mask=inside, other=0), 0)
        cell = tl.sigmoid(forget_gate) * cell + tl.sigmoid(input_gate) * tanh(cell_gate)
        tl.store(new_cell + state, cell, mask=inside)
        tl.store(new_hidden + state, tl.sigmoid(output_gate) * tanh(cell), mask=inside)
    # The state is read back. Otherwise Triton computes it once for each warp of the product.
    tl.debug_barrier()

    slot = tl.arange(0, _ACTIONS + 1)[None, :]  # The logits, and then the value.
    outputs = tl.zeros([_ENVS, _ACTIONS + 1], tl.float32)
    outputs += tl.load(output_bias + run * (_ACTIONS + 1) + slot)
    for first_head in range(0, HEADS, _TILE):
        head = first_head + tl.arange(0, _TILE)
        is_head = head < HEADS
        layer = tl.zeros([_ENVS, _TILE], tl.float32)
        layer += tl.load(heads_bias + run * HEADS + head, mask=is_head, other=0)[None, :]
        for first_unit in range(0, UNITS, UNIT_TILE):
            unit = first_unit + tl.arange(0, UNIT_TILE)
            at = new_hidden + env[:, None] * UNITS + unit[None, :]
            hidden = tl.load(at, mask=(unit < UNITS)[None, :], other=0)
            at = heads + (run * UNITS + unit[:, None]) * HEADS + head[None, :]
            weights = tl.load(at, mask=(unit < UNITS)[:, None] & is_head[None, :], other=0)
            layer = tl.dot(hidden, weights, layer, input_precision=PRECISION)
        at = output + (run * HEADS + head[:, None]) * (_ACTIONS + 1) + slot
        weights = tl.load(at, mask=is_head[:, None], other=0)
        outputs += tl.sum(tanh(layer)[:, :, None] * weights[None, :, :], axis=1)
    tl.store(new_outputs + env[:, None] * (_ACTIONS + 1) + slot, outputs)

    logits = tl.where(slot < _ACTIONS, outputs, -float("inf"))
    odds = tl.exp(logits - tl.max(logits, axis=1)[:, None])
    is_below = tl.cumsum(odds, axis=1) <= (quantile * tl.sum(odds, axis=1))[:, None]
    action = tl.sum((is_below & (slot < _ACTIONS - 1)).to(tl.int64), axis=1)
    solved = (action == _FORWARD) & (ahead == _GOAL)
    motion = tl.where((action == _FORWARD) & (ahead == _WALL), _STAY, tl.minimum(action, _STAY))
    tl.store(new_moved + env, tl.load(moves + 4 * pose + motion))
    tl.store(new_action + env, action)
    tl.store(new_solved + env, solved)
    tl.store(new_time + env, time)
    tl.store(new_done + env, solved | (time >= TIME_LIMIT))


class FusedPlayer(PlainPlayer):
    """A `PlainPlayer` whose step is two Triton kernels and one product."""

    def scene(self, weights: Tensor, levels: Tensor) -> Scene:
        scene = super().scene(weights, levels)
        self._gates = scene.matrices.gates.to(rounded_to(torch.float16))
        return scene

    def step(
        self,
        scene: Scene,
        last: Moment,
        noise: Tensor,
        offered: Tensor | None,
        direction: Tensor | None,
    ) -> Moment:
        tables, matrices = self.mazes.lookup_tables(), scene.matrices
        new = Moment(**{name: torch.empty_like(tensor) for name, tensor in vars(last).items()})
        (runs, envs, units), view = last.hidden.shape, self.mazes.view_shape[0]
        inputs = self._gates.new_empty(runs, envs, self._gates.shape[1])
        grid = (runs, triton.cdiv(envs, _ENVS.value))
        sizes = {"ENVS": envs, "CELLS": scene.cells.shape[1], "UNITS": units}
        options = {
            "PRECISION": "ieee" if inputs.dtype == torch.float32 else "tf32",
            "num_stages": 1,
        }
        look[(*grid, triton.cdiv(inputs.shape[2], _TILE.value))](
            *(scene.cells, scene.starts),
            *map(tables.get, ("window", "palette", "visible", "passed_on")),
            *(matrices.encoder, offered, direction),
            *(last.level, last.start, last.moved, last.done, last.hidden),
            *(new.level, new.start, new.pose, inputs),
            LEVELS=len(scene.cells) // runs,
            VIEW=view,
            SPOTS=max(16, triton.next_power_of_2(view * view)),
            FEATURES=matrices.encoder.shape[2],
            **sizes | options,
        )
        act[grid](
            *(scene.cells, tables["front"], tables["moves"]),
            *(matrices.heads, matrices.heads_bias, matrices.output, matrices.output_bias),
            *(torch.bmm(inputs, self._gates), noise, last.done, last.time, last.cell),
            *(new.level, new.pose, new.hidden, new.cell, new.outputs),
            *(new.action, new.moved, new.solved, new.time, new.done, noise.stride(0)),
            UNIT_TILE=inner_tile(units),
            HEADS=matrices.heads.shape[2],
            TIME_LIMIT=self.mazes.blueprint.time_limit,
            num_warps=8,
            **sizes | options,
        )
        return new
