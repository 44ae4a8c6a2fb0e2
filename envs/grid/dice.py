"""NumPy's bounded random integers, one at a time, without its cost per call."""

from collections.abc import Callable
from itertools import chain

import numpy as np


class Dice:
    """`Dice(seed).roll(low, high)` returns what `default_rng(seed).integers(low, high)` does.

    Generating a level is mostly such calls. NumPy answers each by Lemire's (2019) method from one
    32-bit word of its stream, so the words can be fetched in bulk.
    """

    def __init__(self, seed: int) -> None:
        fetch = np.random.PCG64(seed).random_raw
        batches = iter(lambda: fetch(64).astype("<u8", copy=False).view("<u4").tolist(), None)
        self._next_word: Callable[[], int] = chain.from_iterable(batches).__next__

    def roll(self, low: int, high: int) -> int:
        span = high - low
        if span == 1:
            return low
        product = self._next_word() * span
        while product & 0xFFFFFFFF < 0x100000000 % span:
            product = self._next_word() * span
        return low + (product >> 32)
