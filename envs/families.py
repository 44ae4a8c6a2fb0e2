"""Environment names, and what each family of environments can do. Importing this loads no torch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import TYPE_CHECKING

from envs.config import EnvConfig

if TYPE_CHECKING:
    from envs.contract import Task


@dataclass(frozen=True, kw_only=True)
class Family:
    """Tasks that share a simulator.

    Attributes:
        defaults: Settings, by flag, that suit the family better than the loop's.
        unused: Flags that it accepts and does not read.
        pixels: Whether observations are pictures, which can be augmented.
        solvable: Whether a positive return means that the level was solved.
        names: Lists the full name of every task.
        build: Makes a task. It is told how many levels will be played again and again.
    """

    title: str
    defaults: Mapping[str, object]
    unused: tuple[str, ...]
    pixels: bool
    solvable: bool
    names: Callable[[], list[str]]
    build: Callable[[EnvConfig, int], "Task"]


def _minigrid_names() -> list[str]:
    from envs.grid.catalogue import playable_names

    return playable_names()


def _minigrid_task(config: EnvConfig, levels_in_use: int) -> "Task":
    from envs.grid.seeded import SeededTask

    return SeededTask(config, levels_in_use)


MINIGRID = Family(
    title="MiniGrid",
    defaults={"hidden_size": 64},
    unused=("distribution_mode",),
    pixels=False,
    solvable=True,
    names=_minigrid_names,
    build=_minigrid_task,
)
FAMILIES = (MINIGRID,)


@dataclass(frozen=True, kw_only=True)
class Resolved:
    name: str
    family: Family


def resolve(name: str) -> Resolved:
    """Find a task by name, in any letter case, with or without its prefix and `-v0`."""
    known = {
        _short(full): Resolved(name=full, family=family)
        for family in FAMILIES
        for full in family.names()
    }
    if _short(name) in known:
        return known[_short(name)]

    from envs.grid.catalogue import unplayable_names

    if _short(name) in map(_short, unplayable_names()):
        cause = f"{name} has rules or a generator that the grid simulator does not support"
    else:
        cause = f"Unknown environment {name!r}"
    nearest = [known[key].name for key in get_close_matches(_short(name), known, cutoff=0)]
    raise ValueError(f"{cause}. The nearest valid names are {', '.join(nearest)}.")


def make_task(config: EnvConfig, levels_in_use: int = 0) -> "Task":
    """The task that `config` names. It may keep `levels_in_use` levels ready to play."""
    return resolve(config.env_name).family.build(config, levels_in_use)


def _short(name: str) -> str:
    return name.strip().lower().removeprefix("minigrid-").removesuffix("-v0")
