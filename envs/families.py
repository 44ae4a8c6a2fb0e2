"""Environment names, and what each family of environments can do. Importing this loads no torch."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Any

from envs import plugins
from envs.config import EnvConfig
from envs.doom.catalogue import GAME_BYTES, SCENARIOS
from envs.grid.mazes import catalogue as mazes
from envs.procgen.games import GAMES

if TYPE_CHECKING:
    from envs.contract import Task
    from envs.survey import Survey


def _played_survey(config: EnvConfig) -> "Survey":
    from envs.survey import PlayedSurvey

    return PlayedSurvey(make_task(config))


@dataclass(frozen=True, kw_only=True)
class Family:
    """Tasks that share a simulator.

    Attributes:
        defaults: Settings, by flag, that suit the family better than the loop's.
        unused: Flags that it accepts and does not read.
        pixels: Whether observations are pictures, which can be augmented.
        solvable: Whether a positive return means that the level was solved.
        designable: Whether its tasks are `DesignableTask`s.
        has_tasks: Whether `--task` chooses among variants, and `--env_frameskip` counts.
        has_last_frame: Whether an episode that a time limit cuts off can be valued.
        slot_bytes: The memory that one slot takes, where that is much.
        is_foreign: Its code is not ours. Only the task can tell what it does, and it is checked.
        names: Lists the full name of every task.
        build: Makes a task. It is told how many levels will be played again and again.
        survey: Makes what describes a task's seeded levels to the analysis.
    """

    title: str
    defaults: Mapping[str, object]
    unused: tuple[str, ...]
    pixels: bool
    solvable: bool
    designable: bool = False
    has_tasks: bool = False
    has_last_frame: bool = True
    slot_bytes: int = 0
    is_foreign: bool = False
    names: Callable[[], list[str]]
    build: Callable[[EnvConfig, int], "Task"]
    survey: Callable[[EnvConfig], "Survey"] = _played_survey


def _minigrid_names() -> list[str]:
    from envs.grid.catalogue import playable_names

    return playable_names()


def _minigrid_task(config: EnvConfig, levels_in_use: int) -> "Task":
    from envs.grid.seeded import SeededTask

    return SeededTask(config, levels_in_use)


def _minigrid_survey(config: EnvConfig) -> "Survey":
    from envs.grid.survey import GridSurvey

    return GridSurvey(config.env_name)


def _maze_task(config: EnvConfig, levels_in_use: int) -> "Task":
    from envs.grid.mazes.tasks import maze_task

    return maze_task(config)


def _procgen_task(config: EnvConfig, levels_in_use: int) -> "Task":
    from envs.procgen.task import ProcgenTask

    return ProcgenTask(config, levels_in_use)


def _doom_task(config: EnvConfig, levels_in_use: int) -> "Task":
    from envs.doom.task import DoomTask

    return DoomTask(config)


def _gym_task(config: EnvConfig, levels_in_use: int) -> "Task":
    from envs.gym.task import factory_of

    return gym_task_of(factory_of(config))


def gym_task_of(factory: Callable[[], Any]) -> "Task":
    """The task of a function that makes a Gymnasium environment."""
    from envs.gym.box import BoxTask
    from envs.gym.task import GymTask, declared

    sample = factory()
    return (GymTask if declared(sample, "level_box") is None else BoxTask)(factory, sample)


_OF_DOOM = ("task", "env_frameskip", "render_size", "wide_aspect_ratio", "res_w", "res_h")
_OF_GRIDS = ("view", "view_size", "handle_timelimits")
_OF_PIXELS = (
    *_OF_DOOM,
    "distribution_mode",
    "paint_vel_info",
    "depths",
    "activation",
    "batch_norm",
    "dropout",
)
PROCGEN = Family(
    title="Procgen",
    defaults={},
    unused=(*_OF_GRIDS, *_OF_DOOM),
    has_last_frame=False,
    pixels=True,
    solvable=False,
    names=lambda: list(GAMES),
    build=_procgen_task,
)
MINIGRID = Family(
    title="MiniGrid",
    defaults={"hidden_size": 64},
    unused=_OF_PIXELS,
    pixels=False,
    solvable=True,
    names=_minigrid_names,
    build=_minigrid_task,
    survey=_minigrid_survey,
)
MAZES = Family(
    title="MultiGrid mazes",
    defaults={
        "log_dir": "~/logs/paired",
        "view": "partial",
        "view_size": 5,
        "arch": "maze",
        "hidden_size": 32,
        "recurrent_agent": True,
        "num_processes": 32,
        "lr": 1e-4,
        "gamma": 0.995,
        "entropy_coef": 0.0,
        "ppo_epoch": 5,
        "num_mini_batch": 1,
        "no_ret_normalization": True,
        "ued_algo": "domain_randomization",
    },
    unused=_OF_PIXELS,
    pixels=False,
    solvable=True,
    names=lambda: [*mazes.DRAWN, *mazes.PERFECT_SIDES],
    build=_maze_task,
)
DESIGNED_MAZES = replace(
    MAZES,
    title="MultiGrid mazes that can be designed",
    defaults={
        **MAZES.defaults,
        "ued_algo": "paired",
        "test_env_names": "MultiGrid-SixteenRooms-v0,MultiGrid-Labyrinth-v0,MultiGrid-Maze-v0",
    },
    designable=True,
    names=lambda: list(mazes.DESIGNED),
)
DOOM = Family(
    title="Doom",
    defaults={
        "log_dir": "train_dir",
        "arch": "small",
        "gamma": 0.99,
        "num_processes": 8,
        "num_test_seeds": 4,
        "final_num_test_seeds": 20,
        "log_interval": 10,
    },
    unused=(*_OF_GRIDS, "distribution_mode", "paint_vel_info"),
    pixels=True,
    solvable=False,
    has_tasks=True,
    has_last_frame=False,
    slot_bytes=GAME_BYTES,
    names=lambda: list(SCENARIOS),
    build=_doom_task,
)
GYMNASIUM = Family(
    title="other Gymnasium environments",
    defaults={"hidden_size": 64, "gamma": 0.99, "num_processes": 16, "final_num_test_seeds": 100},
    unused=("view", "view_size", "distribution_mode", "paint_vel_info", *_OF_DOOM),
    pixels=False,
    solvable=False,
    designable=True,
    is_foreign=True,
    names=list,
    build=_gym_task,
)
FAMILIES = (MINIGRID, MAZES, DESIGNED_MAZES, PROCGEN, DOOM, GYMNASIUM)


@dataclass(frozen=True, kw_only=True)
class Resolved:
    name: str
    family: Family


def resolve(name: str) -> Resolved:
    """Find a task by name, in any letter case, with or without its prefix and `-v0`.

    Any other is Gymnasium's if it is registered there or names code. Otherwise, one that is a file
    or looks like a path is a drawn maze.
    """
    known = [Resolved(name=full, family=family) for family in FAMILIES for full in family.names()]
    short = short_name(name)
    alike = [env for env in known if short_name(env.name) == short]
    if len(alike) > 1 and short != name.strip().lower():  # `Maze-v0` is not Procgen's `maze`
        alike = [env for env in alike if env.name != short]
    for env in alike:
        if len(alike) == 1 or env.name == name:
            return env
    if alike:
        raise ValueError(
            f"{name!r} could be {' or '.join(e.name for e in alike)}. Type it in full."
        )

    if plugins.is_plugin(name) and not os.path.isfile(name):
        return Resolved(name=plugins.full_spec(name), family=GYMNASIUM)

    from gymnasium import registry

    from envs.grid.catalogue import unplayable_names

    foreign = [key for key in registry if not key.startswith(("MiniGrid-", "BabyAI-"))]
    if same := [key for key in foreign if key.lower() == name.strip().lower()]:
        return Resolved(name=same[0], family=GYMNASIUM)
    path = Path(os.path.expanduser(name))
    if os.path.isfile(path) or path.suffix or len(path.parts) > 1:
        return Resolved(name=os.path.abspath(path), family=MAZES)

    if short in map(short_name, unplayable_names()):
        cause = f"{name} has rules or a generator that the grid simulator does not support"
    else:
        cause = f"Unknown environment {name!r}"
    full_names = {short_name(full): full for full in [*foreign, *(env.name for env in known)]}
    nearest = [full_names[key] for key in get_close_matches(short, full_names, cutoff=0)]
    raise ValueError(f"{cause}. The nearest valid names are {', '.join(nearest)}.")


def resolve_all(names: str) -> list[Resolved]:
    """`resolve` for each name in a list separated by commas, without repeats."""
    found = (resolve(name.strip()) for name in names.split(",") if name.strip())
    return list({env.name: env for env in found}.values())


def make_task(config: EnvConfig, levels_in_use: int = 0) -> "Task":
    """The task that `config` names. It may keep `levels_in_use` levels ready to play."""
    env = resolve(config.env_name)
    return env.family.build(replace(config, env_name=env.name), levels_in_use)


def short_name(name: str) -> str:
    """What all spellings of a name have in common."""
    return re.sub(r"^(mini|multi)grid-|-v0$", "", name.strip().lower())


def display_name(name: str) -> str:
    """The name as a figure or a table shows it."""
    return re.sub(
        r"^M(ini|ulti)Grid-|-v0$", "", os.path.basename(name) if name[:1] == "/" else name
    )


def full_name(name: str) -> str:
    """The full name of a task of ours, however it is spelt. Any other name stays as it is."""
    if name.lower() in GAMES:
        return name.lower()
    try:
        env = resolve(name)
    except ValueError:
        return name
    return env.name if short_name(env.name) == short_name(name) else name
