"""Refusing more environments than memory holds."""

from pathlib import Path

import psutil

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def check_memory(slots: int, bytes_each: int, cure: str, *, besides: int = 0) -> None:
    needed, available = slots * bytes_each + besides, psutil.virtual_memory().available
    if _CONTAINER_LIMIT.is_file() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        available = min(available, int(limit))
    if needed > available:
        raise ValueError(
            f"{slots:,} environments need about {needed / 2**30:,.1f} GiB, and "
            f"{available / 2**30:,.1f} GiB are free. Lower {cure}."
        )
