"""Shortest paths through mazes, by a breadth-first search that is compiled for the CPU."""

import numpy as np
import torch
from torch import Tensor

from gradus.envs.grid.cells import AGENT, GOAL, WALL, is_agent
from gradus.kernels.compiling import Array, kernel

NO_PATH = -1
_BLOCKED = -2


def shortest_paths(cells: Tensor) -> Tensor:
    """Return the distance in cells from the agent to the goal, [levels], or `NO_PATH`.

    Args:
        cells: The mazes as cell codes, [levels, width, height].
    """
    return _searched(cells, directions=1)[:, 0]


def fewest_actions(cells: Tensor) -> Tensor:
    """Return the fewest turns and moves that take the agent to the goal, [levels], or `NO_PATH`.

    Args:
        cells: The mazes as cell codes, [levels, width, height].
    """
    direction = (is_agent(cells) * (cells - AGENT)).flatten(1).amax(dim=1, keepdim=True)
    return fewest_actions_by_direction(cells).gather(1, direction.long())[:, 0]


def fewest_actions_by_direction(cells: Tensor) -> Tensor:
    """Return `fewest_actions` for each of the four start directions, [levels, 4]."""
    return _searched(cells, directions=4)


def _searched(cells: Tensor, directions: int) -> Tensor:
    # A frame of walls keeps the search inside a maze that has none of its own.
    mazes = np.full((len(cells), cells.shape[1] + 2, cells.shape[2] + 2), WALL, np.uint8)
    mazes[:, 1:-1, 1:-1] = cells.cpu().numpy()
    area, height = mazes.shape[1] * mazes.shape[2], mazes.shape[2]
    found = np.empty((len(mazes), directions), np.int64)
    room = np.empty((2, area * directions), np.int64)
    _search(mazes.reshape(len(mazes), area), height, found, *room)
    return torch.from_numpy(found).to(cells.device)


@kernel
def _search(mazes: Array, height: int, found: Array, distance: Array, queue: Array) -> None:
    """Search back from the goal of each maze [mazes, area], and write its agent's distances.

    If `found` has four columns, the search is over poses and a turn is a step. If it has one, the
    search is over cells. `distance` and `queue` are room for a number for each of those.
    """
    directions = found.shape[1]
    for maze in range(len(mazes)):
        at = end = start = 0
        for cell in range(mazes.shape[1]):
            code = mazes[maze, cell]
            start = cell if AGENT <= code < AGENT + 4 else start
            for state in range(directions * cell, directions * (cell + 1)):
                distance[state] = 0 if code == GOAL else _BLOCKED if code == WALL else NO_PATH
                if code == GOAL:
                    queue[end], end = state, end + 1
        while at < end:
            state, at = queue[at], at + 1
            sources = (state - height, state - 1, state + height, state + 1)
            if directions == 4:
                heading, of_cell = state & 3, state & ~3
                behind = state + 4 * (sources[heading] - state)
                sources = (behind, of_cell + (heading + 1) % 4, of_cell + (heading + 3) % 4, state)
            for source in sources:
                if distance[source] == NO_PATH:
                    distance[source], queue[end], end = distance[state] + 1, source, end + 1
        for direction in range(directions):
            found[maze, direction] = max(NO_PATH, distance[directions * start + direction])
