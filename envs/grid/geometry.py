"""Positions on a grid, as indices into a slot's row of cells.

A row holds the grid column by column (x * height + y), then what the agent carries, then one wall
that stands for everything beyond the edge. A pose is cell * 4 + direction.
"""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Geometry:
    width: int
    height: int

    @property
    def area(self) -> int:
        return self.width * self.height

    @property
    def hands(self) -> int:
        """Index of what the agent carries."""
        return self.area

    @property
    def beyond(self) -> int:
        """Index of the wall beyond the edge."""
        return self.area + 1

    def relative(self, *, ahead: Tensor, right: Tensor) -> Tensor:
        """From each pose, the cells so far ahead and to the right: [poses, offsets]."""
        pose = torch.arange(4 * self.area)[:, None]
        cell, direction = pose // 4, pose % 4
        dx, dy = torch.tensor([1, 0, -1, 0])[direction], torch.tensor([0, 1, 0, -1])[direction]
        x = cell // self.height + ahead * dx - right * dy
        y = cell % self.height + ahead * dy + right * dx
        inside = (x >= 0) & (x < self.width) & (y >= 0) & (y < self.height)
        return torch.where(inside, x * self.height + y, self.beyond)

    def front(self) -> Tensor:
        """The cell that each pose faces, [poses]."""
        return self.relative(ahead=torch.tensor([1]), right=torch.tensor([0]))[:, 0]

    def moves(self) -> Tensor:
        """The pose after turning left, turning right, going forward or staying: [poses, 4]."""
        pose = torch.arange(4 * self.area)
        direction = pose % 4
        left, right = (pose - direction + (direction + turn) % 4 for turn in (-1, 1))
        return torch.stack([left, right, self.front() * 4 + direction, pose], dim=1)
