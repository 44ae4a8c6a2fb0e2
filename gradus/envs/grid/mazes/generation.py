"""Generates one random maze at a time, as cell codes [width, height]."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree

from gradus.envs.grid.cells import AGENT, DOOR, EMPTY, GOAL, KEY, WALL
from gradus.envs.grid.mazes.catalogue import Blueprint, FloorPlan
from gradus.envs.grid.mazes.text import Drawing

Maze = NDArray[np.uint8]


def scattered(blueprint: Blueprint, rng: np.random.Generator) -> Maze:
    """Generate a maze for domain randomisation by placing the pieces on random free cells.

    The number of blocks is half the blueprint's budget. With variable blocks, it is drawn uniformly
    from below the budget. With a key and a door, each block of the whole budget falls on a random
    cell, which may have one already.
    """
    blocks = rng.integers(blueprint.blocks) if blueprint.variable_blocks else blueprint.blocks // 2
    if blueprint.key_and_door:
        blocks = len(np.unique(rng.integers(blueprint.inner_cells, size=blueprint.blocks)))
    inner = np.full(blueprint.inner_cells, EMPTY, dtype=np.uint8)
    inner[0], inner[1], inner[2 : blocks + 2] = GOAL, AGENT + rng.integers(4), WALL
    if blueprint.key_and_door:
        inner[-2:] = DOOR, KEY
    cells = np.full((blueprint.side, blueprint.side), WALL, dtype=np.uint8)
    cells[1:-1, 1:-1] = rng.permutation(inner).reshape(blueprint.side - 2, -1)
    return cells


def perfect(side: int, rng: np.random.Generator) -> Maze:
    """Generate a maze with exactly one route between any two cells, by Kruskal's algorithm.

    The agent and the goal are in two random corners.
    """
    # Older versions of SciPy take only 32-bit indices for a graph.
    rooms = np.arange(side * side, dtype=np.int32).reshape(side, side)[1::2, 1::2]
    one = np.concatenate([rooms[:-1].ravel(), rooms[:, :-1].ravel()])
    other = np.concatenate([rooms[1:].ravel(), rooms[:, 1:].ravel()])
    passages = coo_array((1 + rng.permutation(len(one)), (one, other)), shape=(side * side,) * 2)
    tree = minimum_spanning_tree(passages).tocoo()

    cells = np.full(side * side, WALL, dtype=np.uint8)
    cells[rooms] = cells[(tree.row + tree.col) // 2] = EMPTY
    corners = rooms[[0, 0, -1, -1], [0, -1, 0, -1]]
    cells[rng.choice(corners, 2, replace=False)] = AGENT, GOAL
    return cells.reshape(side, side)


def connected_rooms(plan: FloorPlan, rng: np.random.Generator) -> Maze:
    """Generate rooms that can all be reached, with the agent and the goal in two of them.

    The doors form a tree, which grows from its newest room with probability `plan.winding`, and
    otherwise from a random one. Every other wall between two rooms then gets a door with
    probability `plan.extra_doors`.
    """
    rooms, pitch = list(np.ndindex(plan.rooms, plan.rooms)), plan.room_side + 1
    growing = [rooms[rng.integers(len(rooms))]]
    unreached, tree = set(rooms) - set(growing), set()
    while unreached:
        x, y = room = growing[-1 if rng.random() < plan.winding else rng.integers(len(growing))]
        if beside := sorted(unreached & {(x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1)}):
            growing.append(new := beside[rng.integers(len(beside))])
            unreached.remove(new)
            tree.add((min(room, new), max(room, new)))
        else:
            growing.remove(room)

    cells = np.full((plan.side, plan.side), EMPTY, dtype=np.uint8)
    cells[::pitch] = cells[:, ::pitch] = WALL
    for x, y in rooms:
        along = 1 + rng.integers(plan.room_side, size=2)
        for other, door in ((x + 1, y), (pitch, along[0])), ((x, y + 1), (along[1], pitch)):
            is_inner = max(other) < plan.rooms
            if is_inner and (((x, y), other) in tree or rng.random() < plan.extra_doors):
                cells[x * pitch + door[0], y * pitch + door[1]] = EMPTY
    corners = pitch * rng.choice(rooms, 2, replace=False)
    places = corners + 1 + rng.integers(plan.room_side, size=(2, 2))
    cells[places[:, 0], places[:, 1]] = AGENT + rng.integers(4), GOAL
    return cells


def from_drawing(drawing: Drawing, rng: np.random.Generator) -> Maze:
    """Return a drawn maze with one of its possible goals, chosen at random."""
    cells = drawing.cells.copy()
    cells[drawing.goals[rng.integers(len(drawing.goals))]] = GOAL
    return cells
