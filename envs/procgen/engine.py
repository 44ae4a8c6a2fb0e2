"""Stock Procgen, made to play a chosen level.

It has no call for that, but it can save and load a slot's state, which holds the range that the
slot draws its level from. Narrowing that range in a scratch slot and forcing a reset gives a
level's first state. The engine aborts the process on a malformed state, so it only gets its own.
"""

import contextlib
import io
import struct
import sys
from typing import Any

import numpy as np

from envs.config import EnvConfig
from envs.procgen.games import modes

_LARGEST_STATE = 2**20
_FORCE_RESET = np.array([-1])


def make_engine(config: EnvConfig, slots: int, *, threads: int = 0) -> Any:
    game, mode = config.env_name, config.distribution_mode
    if mode not in modes(game):
        raise ValueError(f"{game} has no {mode} mode. Use one of {', '.join(modes(game))}.")
    try:
        with contextlib.redirect_stderr(io.StringIO()):  # `gym` prints its end-of-life notice
            from procgen import ProcgenGym3Env
    except ImportError as error:
        cure = 'In a clone of Gradus, run: pip install ".[procgen]"'
        if sys.version_info >= (3, 13):
            cure = f"It has wheels for Python 3.10 to 3.12 only; use one of those. {cure}"
        raise ValueError(f"{game} needs Procgen ({error}). {cure}") from None
    options = {"distribution_mode": mode, "paint_vel_info": config.paint_vel_info}
    return ProcgenGym3Env(slots, game, rand_seed=0, num_threads=threads, **options)


def load_slot(engine: Any, slot: int, state: bytes) -> None:
    """Also redraws the slot's frame, and overwrites its reward and its `first` flag."""
    engine.call_c_func("set_state", slot, state, len(state))


class FirstStates:
    """Makes the state in which a level starts. A slot in it repeats that level when it ends."""

    def __init__(self, config: EnvConfig) -> None:
        self._engine = make_engine(config, 1)
        self._buffer = self._engine._ffi.new(f"char[{_LARGEST_STATE}]")
        self._blank = self._save()
        self._range_offset = 60 + len(config.env_name)

    def __call__(self, level: int) -> bytes:
        state = bytearray(self._blank)
        struct.pack_into("<II", state, self._range_offset, level, level + 1)
        load_slot(self._engine, 0, bytes(state))
        self._engine.act(_FORCE_RESET)
        if self._engine.get_info()[0]["level_seed"] != level:
            raise ValueError(f"This Procgen build did not start level {level}. Install 0.10.7.")
        return self._save()

    def _save(self) -> bytes:
        size = self._engine.call_c_func("get_state", 0, self._buffer, _LARGEST_STATE)
        return bytes(self._engine._ffi.buffer(self._buffer, size))
