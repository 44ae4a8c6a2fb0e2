"""The batched grid simulator: table lookups, with no branch and no Python per slot."""

from collections.abc import Callable
from dataclasses import dataclass, fields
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


class GridEnv:
    """MiniGrid's rules behind the environment contract.

    An observation is `image`, uint8 [slots, width, height, 3] of (object, colour, state), and
    `direction`, [slots]. Success pays 1 - 0.9 * steps / limit.

    Args:
        lay_out: Says how each of a batch of levels starts.
    """

    _boards: _Boards
    _waiting: _Boards
    _last_taken: Tensor | None  # a row, counting the slots' own first; None: slots repeat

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

    def reset(self, levels: Tensor) -> Observation:
        if len(levels) != self.num_slots:
            raise ValueError(f"{len(levels)} levels for {self.num_slots} slots. Give one for each.")
        self._boards = self._waiting = self._set_up(levels)
        self._last_taken = None
        return self._observe(self._boards)

    def queue(self, levels: Tensor) -> None:
        self._waiting = self._set_up(levels)
        self._last_taken = self._slots[-1]

    def step(self, action: Tensor) -> Step:
        boards = self._boards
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
        self._boards = self._begin_next(after, terminated | truncated)
        return Step(
            observation=self._observe(self._boards),
            last_observation=self._observe(after),
            reward=solved * self._one.sub(time / limit, alpha=0.9),
            terminated=terminated,
            truncated=truncated,
            level=boards.level,
        )

    def render(self) -> NDArray[np.uint8]:
        view = FullView(self._geometry, self.device)
        cells = view(self._boards.cells, self._boards.counters[:, 0])
        return draw(cells.view(-1, *view.shape).cpu().numpy())

    def state_dict(self) -> dict[str, Any]:
        return self._boards.tensors()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.reset(state["level"])
        self._boards = _Boards(**{name: tensor.to(self.device) for name, tensor in state.items()})

    def _set_up(self, levels: Tensor) -> _Boards:
        layouts = self._lay_out(levels)
        grid = layouts.cells.flatten(1).to(self.device)
        cell = is_agent(grid).to(torch.uint8).argmax(dim=1, keepdim=True)
        pose = (cell * 4 + grid.gather(1, cell) - AGENT)[:, 0]
        hands_and_beyond = grid.new_tensor([EMPTY, WALL]).expand(len(grid), 2)
        cells = torch.cat([grid.scatter(1, cell, EMPTY), hands_and_beyond], dim=1)
        counters = torch.stack([pose, 0 * pose, layouts.time_limit.to(self.device)], dim=1)
        level = levels.to(self.device, copy=True)
        return _Boards(level=level, cells=cells, counters=counters, seen=self._view(cells, pose))

    def _begin_next(self, boards: _Boards, done: Tensor) -> _Boards:
        """Give each slot a row of the boards followed by the waiting ones."""
        if self._last_taken is None:
            row = self._slots.add(done, alpha=self.num_slots)
        else:
            taken = done.cumsum(dim=0) + self._last_taken
            self._last_taken = taken[-1]
            row = torch.where(done, taken, self._slots)

        def swap(old: Tensor, new: Tensor) -> Tensor:
            return torch.cat([old, new]).index_select(0, row)

        return _Boards(
            level=swap(boards.level, self._waiting.level),
            cells=swap(boards.cells, self._waiting.cells),
            counters=swap(boards.counters, self._waiting.counters),
            seen=swap(boards.seen, self._waiting.seen),
        )

    def _observe(self, boards: _Boards) -> Observation:
        words = self._palette.index_select(0, boards.seen.flatten().int())
        image = words.view(torch.uint8).view(-1, *self._view.shape, 4).narrow(3, 0, 3)
        return {"image": image, "direction": self._direction.take(boards.counters.select(1, 0))}
