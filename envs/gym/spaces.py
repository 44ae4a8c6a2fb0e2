"""Gymnasium's spaces as tensors: one image or one vector in, and one choice or one vector out."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import Space, spaces

from envs.contract import Observation


class Observer:
    """An RGB image stays one. Anything else is flattened, with discrete parts one-hot."""

    def __init__(self, space: Space[Any]) -> None:
        self._space = space
        shape = space.shape or ()
        self.is_image = space.dtype == np.uint8 and len(shape) == 3 and shape[2] == 3
        if not space.is_np_flattenable:
            raise ValueError(f"Observations in {space} have no fixed size. Wrap the environment.")
        self.shapes: dict[str, tuple[int, ...]] = (
            {"image": shape} if self.is_image else {"vector": (spaces.flatdim(space),)}
        )

    def __call__(self, seen: Sequence[Any], device: torch.device) -> Observation:
        if self.is_image:
            return {"image": torch.from_numpy(np.stack(seen)).to(device)}
        rows = np.array([spaces.flatten(self._space, each) for each in seen], dtype=np.float32)
        return {"vector": torch.from_numpy(rows).to(device)}


class Actuator:
    """A policy's [-1, 1] spans a bounded action's range. What lies outside the range is clipped."""

    def __init__(self, space: Space[Any]) -> None:
        self._space = space
        self.continuous = isinstance(space, spaces.Box)
        if isinstance(space, spaces.Box):
            self.heads: tuple[int, ...] = (space.low.size,)
            bounded = space.bounded_below & space.bounded_above
            low, high = np.where(bounded, space.low, -1), np.where(bounded, space.high, 1)
            self._centre, self._half = (high + low) / 2, (high - low) / 2
        elif isinstance(space, spaces.Discrete):
            self.heads = (int(space.n),)
        elif isinstance(space, spaces.MultiDiscrete) and space.nvec.prod(dtype=float) <= 4096:
            self.heads = tuple(space.nvec.ravel().tolist())
        else:
            raise ValueError(
                f"Actions in {space} are not supported. Use a Box, a Discrete, or a MultiDiscrete "
                "of at most 4,096 combinations."
            )

    def __call__(self, action: Any) -> Any:
        space: Any = self._space
        if self.continuous:
            scaled = self._centre + self._half * action.reshape(space.shape)
            return scaled.clip(space.low, space.high).astype(space.dtype)
        if isinstance(space, spaces.Discrete):
            return int(space.start + action)
        return space.start + np.reshape(np.unravel_index(action, self.heads), space.shape)
