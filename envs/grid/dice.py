"""NumPy's bounded random integers, one at a time, without its cost per call."""

from collections.abc import Iterator

import numpy as np


class Dice:
    """`Dice(seed).roll(low, high)` returns what `default_rng(seed).integers(low, high)` does.

    Generating a level is mostly such calls. NumPy answers each by Lemire's (2019) method from one
    32-bit word of its stream, so the words can be fetched in bulk.
    """

    def __init__(self, seed: int) -> None:
        self._next_word = _words(seed).__next__

    def roll(self, low: int, high: int) -> int:
        span = int(high - low)
        if span == 1:
            return low
        product = self._next_word() * span
        while product & 0xFFFFFFFF < 0x100000000 % span:
            product = self._next_word() * span
        return low + (product >> 32)


def _words(seed: int) -> Iterator[int]:
    stream = np.random.PCG64(seed)
    while True:
        yield from stream.random_raw(64).astype("<u8", copy=False).view("<u4").tolist()
