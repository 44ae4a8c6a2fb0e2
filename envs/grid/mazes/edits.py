"""ACCEL's random edits to a batch of mazes (Parker-Holder et al., 2022)."""

import torch
from torch import Tensor

from envs.grid.cells import EMPTY, GOAL, WALL, is_agent


def edit_mazes(
    cells: Tensor, edits: int, generator: torch.Generator, *, move_agent: bool
) -> Tensor:
    """Each edit makes a random inner cell a wall, empty or the goal, or perhaps the agent.

    A goal or an agent that was overwritten then goes to a random free cell.
    """
    cells = cells.cpu().clone()
    inner = cells[:, 1:-1, 1:-1].flatten(1).clone()
    agent = inner[is_agent(inner)][:, None]  # with its heading
    pieces = torch.cat([agent.new_tensor([WALL, EMPTY, GOAL]).expand(len(inner), 3), agent], dim=1)
    for _ in range(edits):
        kind = torch.randint(3 + move_agent, agent.shape, generator=generator)
        place = torch.randint(inner.shape[1], agent.shape, generator=generator)
        piece = pieces.gather(1, kind)
        inner.masked_fill_((inner == piece) & (kind >= 2), EMPTY).scatter_(1, place, piece)
    for piece in (pieces[:, 2:3], agent):
        luck = torch.rand(inner.shape, generator=generator)
        place = (luck + 2 * (inner == EMPTY) + (inner == WALL)).argmax(dim=1, keepdim=True)
        is_there = (inner == piece).any(dim=1, keepdim=True)
        inner.scatter_(1, place, torch.where(is_there, inner.gather(1, place), piece))
    cells[:, 1:-1, 1:-1] = inner.view(len(cells), cells.shape[1] - 2, -1)
    return cells
