"""Ending a game that has stopped answering, which makes the call to it fail instead of hang."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

import psutil

PATIENCE = 60  # seconds
_waiting: dict[psutil.Process, int] = {}  # seconds so far, counted so that a pause adds none


@contextmanager
def answering(game: psutil.Process) -> Iterator[None]:
    _start(os.getpid())
    _waiting[game] = 0
    try:
        yield
    finally:
        del _waiting[game]


@cache
def _start(_: int) -> None:
    threading.Thread(target=_watch, daemon=True).start()


def _watch() -> None:
    while True:
        time.sleep(1)
        for game in list(_waiting):
            with suppress(KeyError, psutil.Error):
                _waiting[game] += 1
                if _waiting[game] > PATIENCE:
                    game.kill()
