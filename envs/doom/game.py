"""One ViZDoom process, playing one task."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from envs.config import EnvConfig
from envs.doom.catalogue import SCENARIOS, TIME_LIMIT, Scenario, Variant
from envs.doom.reaper import release_shared_memory, workshop
from envs.doom.wads import INSTALL, compose
from envs.doom.watchdog import answering

try:
    import vizdoom
except ImportError:
    raise ValueError(INSTALL) from None

Frame = NDArray[np.uint8]
ACTION_HEADS = (3, 2)
CRASHES = (
    vizdoom.ViZDoomErrorException,
    vizdoom.ViZDoomUnexpectedExitException,
    vizdoom.ViZDoomIsNotRunningException,
    vizdoom.MessageQueueException,
)
_PRESSED = [[turn == 1, turn == 2, third == 1] for turn in range(3) for third in range(2)]
# All games share one. With none held, the allocator hands every screen's pages back to the system.
_last_screen: list[Frame] = []
_VARIABLES = {"kill_count": "KILLCOUNT", "ammo_left": "AMMO2", "health": "HEALTH"}


@dataclass(frozen=True, kw_only=True)
class Outcome:
    reward: float
    ended: bool = False
    timed_out: bool = False
    statistics: tuple[float, ...] = ()  # the scenario's, once the episode has ended


class Game:
    """`frame` is what the agent sees. ViZDoom gives no new one after an episode's last step."""

    frame: Frame

    def __init__(self, config: EnvConfig, variant: Variant, engine: Any = None) -> None:
        self.variant = variant
        self._scenario = SCENARIOS[config.env_name]
        self._skip = config.env_frameskip
        self.engine = engine or configured_engine(config, variant)
        self._process = _launch(self.engine)
        self._kits = 0
        width, height = config.rendered
        self._rows = np.arange(config.res_h) * height // config.res_h
        columns = np.arange(config.res_w) * width // config.res_w
        self._bytes = (3 * columns[:, None] + np.arange(3)).ravel()

    def begin(self, seed: int | None) -> None:
        """Start an episode. Without a seed, the game's random numbers go on."""
        with answering(self._process):
            if seed is not None:
                self.engine.set_seed(seed % 2**32)
            self.engine.new_episode()
            self.frame, self._kits = self._shrunk(), 0

    def act(self, action: int) -> Outcome:
        engine, scenario = self.engine, self._scenario
        with answering(self._process):
            reward = engine.make_action(_PRESSED[action], self._skip)
        dead = engine.is_player_dead()
        if "kits" in scenario.statistics:  # a kit pays 1, and a tic a hundredth
            rest = scenario.living_reward * self._skip - scenario.death_penalty * dead
            self._kits += max(0, round(reward - rest))
        if not engine.is_episode_finished():
            self.frame = self._shrunk()
            return Outcome(reward=reward)
        statistics = tuple(map(self._statistic, scenario.statistics))
        return Outcome(reward=reward, ended=True, timed_out=not dead, statistics=statistics)

    @property
    def screen(self) -> Frame:
        """As rendered."""
        state = self.engine.get_state()
        return self.frame if state is None else state.screen_buffer

    def close(self) -> None:
        with answering(self._process):
            self.engine.close()

    def _shrunk(self) -> Frame:
        """The screen at the agent's size, by nearest neighbours."""
        _last_screen[:] = [screen := self.screen]
        rows = screen.reshape(len(screen), -1).take(self._rows, axis=0)
        return rows.take(self._bytes, axis=1).reshape(len(rows), -1, 3)

    def _statistic(self, name: str) -> float:
        if name == "kits":
            return self._kits
        return max(0.0, self.engine.get_game_variable(getattr(vizdoom, _VARIABLES[name])))


def configured_engine(config: EnvConfig, variant: Variant) -> Any:
    """A `vizdoom.DoomGame` with the benchmark's settings, not yet started."""
    scenario, engine = SCENARIOS[config.env_name], vizdoom.DoomGame()
    engine.set_doom_scenario_path(str(_map_file(scenario, variant)))
    engine.set_doom_config_path(str(workshop() / "vizdoom.ini"))
    width, height = config.rendered
    engine.set_screen_resolution(getattr(vizdoom.ScreenResolution, f"RES_{width}X{height}"))
    engine.set_screen_format(vizdoom.ScreenFormat.RGB24)
    engine.set_window_visible(False)
    engine.set_render_hud(True)
    engine.set_render_weapon(scenario.is_armed)
    engine.set_render_decals(False)
    engine.set_render_particles(False)
    engine.set_available_buttons([getattr(vizdoom.Button, name) for name in scenario.buttons])
    engine.set_living_reward(scenario.living_reward)
    engine.set_death_penalty(scenario.death_penalty)
    engine.set_episode_timeout(TIME_LIMIT)
    engine.set_episode_start_time(10 if scenario.is_armed else 1)  # once the pistol is drawn
    engine.set_doom_skill(3)
    return engine


def _map_file(scenario: Scenario, variant: Variant) -> Path:
    path = workshop() / f"{scenario.name}-{variant.looks}-{variant.rules}.wad"
    if not path.exists():
        path.write_bytes(compose(scenario, variant))
    return path


def _launch(engine: Any) -> psutil.Process:
    here = os.getcwd()
    os.chdir(workshop())  # the game makes a folder wherever it is started
    try:
        engine.init()
    finally:
        os.chdir(here)
    instance = engine.get_instance_id()
    release_shared_memory(instance)
    children = sorted(psutil.Process().children(), key=lambda child: -child.pid)
    return next(child for child in children if _is_instance(child, instance))


def _is_instance(process: psutil.Process, instance: str) -> bool:
    try:
        return instance in process.cmdline()
    except psutil.Error:
        return False
