"""A GPU against the CPU, and `--compile` and `--amp` on it against neither."""

from collections.abc import Iterator

from benchmarks.compiled import JOBS, against
from benchmarks.measure import MAZE_PAIRED, Row


def run() -> Iterator[Row]:
    for what, flags in (JOBS | {"PAIRED": MAZE_PAIRED}).items():
        yield against(what, flags, "--device=cuda")
        for change in ("--compile", "--amp", "--compile --amp"):
            yield against(f"{what} on the GPU", f"{flags} --device=cuda", change)
