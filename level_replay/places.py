"""Which level stands in which place of the sampler's arrays."""

import numpy as np
from numpy.typing import ArrayLike

from level_replay.config import MAX_LEVELS
from level_replay.episodes import Array

NOWHERE = -1  # the place of a level that has none, and the level of a free place


class Places:
    """A fixed set of levels, or a buffer whose places fill from the front and change hands."""

    def __init__(self, levels: Array, *, is_buffer: bool) -> None:
        self.levels = levels
        self.is_buffer = is_buffer
        self._sorter: Array | None = None

    @classmethod
    def fixed(cls, levels: ArrayLike) -> "Places":
        array = np.array(levels)
        if array.ndim != 1 or not 0 < len(array) <= MAX_LEVELS:
            raise ValueError(f"Give a flat list of 1 to {MAX_LEVELS:,} levels.")
        if array.dtype.kind not in "iu" or array.min() < 0:
            raise ValueError("Levels are whole numbers from 0 up. Give their seeds or indices.")
        if len(np.unique(array)) < len(array):
            raise ValueError("A level is listed twice. List each once.")
        return cls(array.astype(np.int64), is_buffer=False)

    @classmethod
    def buffer(cls, size: int) -> "Places":
        return cls(np.full(size, NOWHERE, dtype=np.int64), is_buffer=True)

    def find(self, levels: Array) -> Array:
        """The place of each level, or NOWHERE."""
        if self._sorter is None:
            self._sorter = np.argsort(self.levels)
        nearest = np.searchsorted(self.levels, levels, sorter=self._sorter)
        places = self._sorter[nearest.clip(max=len(self.levels) - 1)]
        return np.where(self.levels[places] == levels, places, NOWHERE)

    def put(self, places: Array | int | slice, levels: ArrayLike) -> None:
        self.levels[places] = levels
        self._sorter = None
