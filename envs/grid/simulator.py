"""The batched grid simulator: table lookups, with no branch and no Python per slot."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from envs.contract import Observation, Step
from envs.grid.cells import AGENT, CELLS, EMPTY, WALL, is_agent
from envs.grid.geometry import Geometry
from envs.grid.pictures import draw
from envs.grid.rules import outcome_table
from envs.grid.views import FullView, View


@dataclass(frozen=True, kw_only=True)
class Layouts:
    """How levels start."""

    cells: Tensor  # uint8 codes, [levels, width, height], with the agent drawn on an empty cell
    time_limit: Tensor  # [levels]


@dataclass(frozen=True, kw_only=True)
class _Boards:
    """A batch of episodes at one moment."""

    level: Tensor  # [boards, ...]
    cells: Tensor  # [boards, area + 2], laid out as `Geometry` says
    counters: Tensor  # [boards, 3]: pose, steps taken, time limit
    seen: Tensor  # [boards, cells in view]

    def tensors(self) -> dict[str, Tensor]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


@dataclass(frozen=True, kw_only=True)
class _State:
    boards: _Boards
    # [slots]. The row that a slot starts on next, but for the slots that finish before it. Rows
    # count the slots' own boards first, and then the waiting ones.
    cursor: Tensor


@dataclass(frozen=True, kw_only=True)
class _Waiting:
    boards: _Boards
    stride: Tensor  # 1 if slots take the boards in turn; 0 if each repeats its own
    last_row: Tensor


class GridEnv:
    """MiniGrid's rules behind the environment contract.

    An observation is `image`, uint8 [slots, width, height, 3] of (object, colour, state), and
    `direction`, [slots]. Success pays 1 - 0.9 * steps / limit.

    Args:
        lay_out: Says how each of a batch of levels starts.
    """

    def __init__(
        self,
        num_slots: int,
        *,
        geometry: Geometry,
        view: View,
        lay_out: Callable[[Tensor], Layouts],
        device: torch.device,
    ) -> None:
        self.num_slots = num_slots
        self.device = device
        self._geometry = geometry
        self._view = view
        self._lay_out = lay_out
        front = geometry.front()
        self._reach = torch.stack([front, torch.full_like(front, geometry.hands)], 1).to(device)
        self._moves = geometry.moves().flatten().to(device)
        self._outcomes = torch.from_numpy(outcome_table()).flatten(0, 2).to(device)
        self._direction = torch.arange(4 * geometry.area, device=device) % 4
        self._slots = torch.arange(num_slots, device=device)
        self._one = torch.ones_like(self._slots)  # a Python number would double an operation's cost
        # Four bytes a code, so that decoding moves one word a cell.
        palette = torch.tensor([(*cell[:3], 0) for cell in CELLS], dtype=torch.uint8)
        self._palette = palette.view(torch.int32).flatten().to(device)
        self.state: Any = None
        self.waiting: Any = None

    def reset(self, levels: Tensor) -> Observation:
        if len(levels) != self.num_slots:
            raise ValueError(f"{len(levels)} levels for {self.num_slots} slots. Give one for each.")
        boards = self._set_up(levels)
        self.state = _State(boards=boards, cursor=self._slots + self.num_slots)
        self._line_up(boards, stride=0)
        return self._observe(boards)

    def queue(self, levels: Tensor) -> None:
        self._line_up(self._set_up(levels), stride=1)

    def queue_leniently(self, levels: Tensor) -> None:
        # A CUDA graph is recorded for each length, so lengths are powers of two.
        rows = torch.arange(1 << (len(levels) - 1).bit_length(), device=self.device)
        boards = self._set_up(levels).tensors()
        padded = {name: x[rows.clamp(max=len(levels) - 1)] for name, x in boards.items()}
        self._line_up(_Boards(**padded), stride=1, last_row=self.num_slots + len(levels) - 1)

    def step(self, action: Tensor) -> Step:
        self.state, step = self.after(self.state, self.waiting, action)
        return step

    def after(self, state: _State, waiting: _Waiting, action: Tensor) -> tuple[_State, Step]:
        boards = state.boards
        pose, time, limit = boards.counters.unbind(dim=1)
        reach = self._reach.index_select(0, pose)
        ahead, carried = boards.cells.gather(1, reach).unbind(dim=1)
        case = carried.add(ahead.add(action, alpha=len(CELLS)), alpha=len(CELLS))
        outcome = self._outcomes.index_select(0, case)
        _, _, motion, ended, solved = outcome.unbind(dim=1)

        cells = boards.cells.scatter(1, reach, outcome[:, :2])
        pose = self._moves.index_select(0, motion.add(pose, alpha=4))
        time = time + self._one
        counters = torch.stack([pose, time, limit], dim=1)
        after = _Boards(
            level=boards.level, cells=cells, counters=counters, seen=self._view(cells, pose)
        )
        terminated, truncated = ended.bool(), time >= limit
        state = self._begin_next(after, state.cursor, waiting, terminated | truncated)
        return state, Step(
            observation=self._observe(state.boards),
            last_observation=self._observe(after),
            reward=solved * self._one.sub(time / limit, alpha=0.9),
            terminated=terminated,
            truncated=truncated,
            level=boards.level,
        )

    def render(self) -> NDArray[np.uint8]:
        view = FullView(self._geometry, self.device)
        cells = view(self.state.boards.cells, self.state.boards.counters[:, 0])
        return draw(cells.view(-1, *view.shape).cpu().numpy())

    def state_dict(self) -> dict[str, Any]:
        return self.state.boards.tensors()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.reset(state["level"])
        boards = _Boards(**{name: tensor.to(self.device) for name, tensor in state.items()})
        self.state = replace(self.state, boards=boards)

    def _set_up(self, levels: Tensor) -> _Boards:
        layouts = self._lay_out(levels)
        grid = layouts.cells.flatten(1).to(self.device)
        cell = is_agent(grid).to(torch.uint8).argmax(dim=1, keepdim=True)
        pose = (cell * 4 + grid.gather(1, cell) - AGENT)[:, 0]
        hands_and_beyond = grid.new_tensor([EMPTY, WALL]).expand(len(grid), 2)
        cells = torch.cat([grid.scatter(1, cell, EMPTY), hands_and_beyond], dim=1)
        counters = torch.stack([pose, 0 * pose, layouts.time_limit.to(self.device)], dim=1)
        level = levels.to(self.device, copy=True).contiguous()
        return _Boards(level=level, cells=cells, counters=counters, seen=self._view(cells, pose))

    def _line_up(self, boards: _Boards, *, stride: int, last_row: int = 2**62) -> None:
        if stride:
            cursor = torch.full_like(self._slots, self.num_slots - 1)
            self.state = replace(self.state, cursor=cursor)
        self.waiting = _Waiting(
            boards=boards,
            stride=self._one.new_full((), stride),
            last_row=self._one.new_full((), last_row),
        )

    def _begin_next(
        self, boards: _Boards, cursor: Tensor, waiting: _Waiting, done: Tensor
    ) -> _State:
        """Give each slot a row of the boards followed by the waiting ones."""
        taken = done.cumsum(dim=0) * waiting.stride
        row = torch.where(done, (cursor + taken).minimum(waiting.last_row), self._slots)

        def swap(old: Tensor, new: Tensor) -> Tensor:
            return torch.cat([old, new]).index_select(0, row)

        boards = _Boards(
            level=swap(boards.level, waiting.boards.level),
            cells=swap(boards.cells, waiting.boards.cells),
            counters=swap(boards.counters, waiting.boards.counters),
            seen=swap(boards.seen, waiting.boards.seen),
        )
        return _State(boards=boards, cursor=cursor + taken[-1])

    def _observe(self, boards: _Boards) -> Observation:
        words = self._palette.index_select(0, boards.seen.flatten().int())
        image = words.view(torch.uint8).view(-1, *self._view.shape, 4).narrow(3, 0, 3)
        return {"image": image, "direction": self._direction.take(boards.counters.select(1, 0))}
