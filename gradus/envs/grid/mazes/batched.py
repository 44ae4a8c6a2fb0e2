"""The maze simulator of the batched loop, which has fixed shapes and keeps no state of its own.

A maze has only walls and a goal, so its cells never change. An episode's state is therefore its
level, the agent's pose and the time. The agent stays drawn on its start cell, and looks like floor.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from gradus.envs.contract import Observation
from gradus.envs.grid.cells import AGENT, CELLS, EMPTY, GOAL, WALL, is_agent
from gradus.envs.grid.geometry import Geometry
from gradus.envs.grid.mazes import compiled
from gradus.envs.grid.mazes.catalogue import Blueprint
from gradus.envs.grid.mazes.paths import fewest_actions_by_direction
from gradus.envs.grid.rules import Action, Motion
from gradus.envs.grid.views import ClearView, OccludedView
from gradus.kernels import compiling


class BatchedMazes:
    """Steps and observes mazes of one blueprint, through a partial view.

    The methods take any number of mazes along one leading axis.
    """

    def __init__(self, blueprint: Blueprint, view_size: int, device: torch.device) -> None:
        self.blueprint = blueprint
        geometry = self._geometry = Geometry(blueprint.side, blueprint.side)
        kind = ClearView if blueprint.see_through_walls else OccludedView
        self._view = kind(geometry, view_size, device)
        self.view_shape = self._view.shape
        self._front = geometry.front()[:, None].to(device)
        self._moves = geometry.moves().flatten().to(device)
        self._cell_numbers = torch.arange(geometry.area, dtype=torch.int16, device=device)
        looks = [CELLS[EMPTY] if AGENT <= code < AGENT + 4 else c for code, c in enumerate(CELLS)]
        # Four bytes for each code, so that decoding a cell moves one word.
        palette = torch.tensor([(*cell[:3], 0) for cell in looks], dtype=torch.uint8)
        self._palette = palette.view(torch.int32).flatten().to(device)

    def lookup_tables(self) -> dict[str, Tensor]:
        """The tables that `MazeTables` describes, with a word for each entry of the palette."""
        tables = {"window": self._view.window, "front": self._front[:, 0], "palette": self._palette}
        if isinstance(self._view, OccludedView):
            tables |= {"visible": self._view.visible, "passed_on": self._view.passed_on}
        return tables | {"moves": self._moves.view(-1, 4)}

    def tables(self) -> compiled.MazeTables:
        """The lookup tables, as the compiled simulator takes them."""
        arrays = {name: table.numpy() for name, table in self.lookup_tables().items()}
        arrays.setdefault("visible", np.zeros((0, 0), np.uint8))
        arrays.setdefault("passed_on", np.zeros(0, np.int32))
        arrays["palette"] = arrays["palette"].view(np.uint8).reshape(-1, 4)
        return compiled.MazeTables(**arrays, time_limit=self.blueprint.time_limit)

    def load(self, levels: Tensor) -> tuple[Tensor, Tensor]:
        """Convert levels [mazes, side, side] to cells in `Geometry`'s layout, and start poses."""
        grid = levels.flatten(1)
        cell = (is_agent(grid) * self._cell_numbers).amax(dim=1, keepdim=True).long()
        # A run that has stopped is given blank levels. They have no agent, but must still load.
        pose = (4 * cell + grid.gather(1, cell) - AGENT)[:, 0].clamp(min=0)
        return F.pad(F.pad(grid, (0, 1), value=EMPTY), (0, 1), value=WALL), pose

    def levels_of(self, cells: Tensor) -> Tensor:
        """Convert the cells that `load` returned back to levels, keeping any leading axes."""
        side = self.blueprint.side
        return cells[..., : self._geometry.area].unflatten(-1, (side, side))

    def observe(self, cells: Tensor, pose: Tensor) -> Observation:
        """Return the agent's `image`, [mazes, view, view, 3], and its `direction`, [mazes]."""
        words = self._palette.index_select(0, self._view(cells, pose).flatten().int())
        image = words.view(torch.uint8).view(-1, *self._view.shape, 4)[..., :3]
        return {"image": image, "direction": pose & 3}

    def step(self, cells: Tensor, pose: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        """Return the next pose, and whether the action reached the goal."""
        ahead = cells.gather(1, self._front.index_select(0, pose))[:, 0]
        forward = action == Action.FORWARD
        motion = action.clamp(max=Motion.STAY).masked_fill(forward & (ahead == WALL), Motion.STAY)
        return self._moves.index_select(0, motion.add(pose, alpha=4)), forward & (ahead == GOAL)

    def reward(self, solved: Tensor, time: Tensor) -> Tensor:
        """Return the reward of a step that ends at `time`."""
        return solved * (1 - 0.9 * (time / self.blueprint.time_limit))


def scatter_pieces(blueprint: Blueprint, noise: Tensor) -> Tensor:
    """Make the random mazes of `generation.scattered` from numbers in [0, 1).

    Args:
        noise: [mazes, inner cells + 2]. It should be float64, so that no two numbers tie.
    """
    direction, share, order = noise[:, :1], noise[:, 1:2], noise[:, 2:]
    blocks = (
        (share * blueprint.blocks).long() if blueprint.variable_blocks else blueprint.blocks // 2
    )
    turn = order.argsort(dim=1)  # A random permutation: the goal is 0, the agent 1, then the walls.
    inner = torch.full_like(turn, EMPTY).masked_fill(turn < blocks + 2, WALL)
    inner = torch.where(
        turn == 1, AGENT + (4 * direction).long(), inner.masked_fill(turn == 0, GOAL)
    )
    return F.pad(inner.byte().view(len(noise), blueprint.side - 2, -1), (1, 1, 1, 1), value=WALL)


def start_directions(levels: Tensor) -> Tensor:
    """Return the direction that the agent faces in each of the mazes [..., side, side]."""
    cells = levels.flatten(-2)
    return ((cells * is_agent(cells)).amax(dim=-1).long() - AGENT).clamp(min=0)


def optimal_returns(blueprint: Blueprint, levels: Tensor) -> Tensor:
    """Return the best return of each maze from each of the four start directions, [mazes, 4]."""
    limit = blueprint.time_limit
    if compiling.runs_on(levels.device):
        actions = fewest_actions_by_direction(levels)
    else:
        actions = _fewest_actions(levels, limit)
    return ((actions > 0) & (actions <= limit)) * (1 - 0.9 * actions / limit)


def _fewest_actions(levels: Tensor, limit: int) -> Tensor:
    """Search back from the goal for `limit` rounds, since to stop early would read the device."""
    is_open, start = levels != WALL, is_agent(levels)
    reached = (levels == GOAL).expand(4, *levels.shape)  # By direction: right, down, left, up.
    rounds_reached = torch.zeros_like(reached, dtype=torch.int16)
    for _ in range(limit):
        right, down, left, up = F.pad(reached, (1, 1, 1, 1))
        forward = [right[:, 2:, 1:-1], down[:, 1:-1, 2:], left[:, :-2, 1:-1], up[:, 1:-1, :-2]]
        turns = reached.roll(1, 0) | reached.roll(-1, 0)
        reached = (reached | torch.stack(forward) | turns) & is_open
        rounds_reached += reached
    return limit + 1 - (rounds_reached * start).flatten(2).amax(dim=2).T
