"""Settings of the off-policy run. `a__b` is the key `b` under `a` in the YAML."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, ConfigDict, Field
from pydantic.dataclasses import dataclass

from run_store.config import FolderConfig, expand
from training.config import Device

_STRICT = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)
Indices = tuple[Annotated[int, Field(ge=0)], ...]


def _seed(typed: str) -> str:
    if typed.lower() != "random" and not (typed.isdecimal() and len(typed) < 19):
        raise ValueError("it should be random, or a whole number")
    return typed.lower()


def _name(typed: str) -> str:
    try:
        return FolderConfig(xpid=typed).xpid
    except ValueError:
        raise ValueError("it should name a folder inside general.logdir") from None


@dataclass(frozen=True, kw_only=True, config=_STRICT)
class GeneralConfig:
    exp_name: Annotated[str, AfterValidator(_name)] = Field(
        default="default", description="The name. A run's folder is <logdir>/<name>/<seed index>."
    )
    logdir: str = Field(default="logs", min_length=1, description="Where runs are kept.")
    demodir: str = Field(default="", description="Accepted from the original, which ignores it.")
    seed: Annotated[str, AfterValidator(_seed)] = Field(
        default="random", description="A number, to which the seed index is added, or random."
    )
    seed_index: int = Field(default=0, ge=0, description="The first run's.")
    init_weights__bool: bool = Field(default=False, description="Start from saved weights.")
    init_weights__mode: Literal["all", "pi"] = Field(
        default="all", description="Or only the actor."
    )
    init_weights__path: str = Field(default="", description="Their files' name, without _pi.")

    @property
    def xpid(self) -> str:
        return f"{self.exp_name}/{self.seed_index}"

    @property
    def path(self) -> Path:
        return expand(self.logdir) / self.xpid


@dataclass(frozen=True, kw_only=True, config=_STRICT)
class LaunchConfig:
    seednum: int = Field(default=1, ge=1, le=1000, description="Runs to train, one after another.")
    hwid: int = Field(default=0, ge=0, description="Which entry of the three lists below to use.")
    hardware__gpu: Indices = Field(default=(), description="The GPU, if there is any.")
    hardware__cpu_min: Indices = Field(default=(), description="The first core to run on.")
    hardware__cpu_max: Indices = Field(default=(), description="The last.")
    device: Device = Field(default="auto", description="cpu, cuda or cuda:<index>, over that.")
    num_threads: int = Field(default=0, ge=0, le=1024, description="CPU threads. 0: one a core.")
    save_interval: float = Field(default=5.0, ge=0, description="Minutes between checkpoints.")
    exppath: str = Field(default="", description="Accepted from the original. It has no effect.")
    tempconfig: str = Field(default="", description="Likewise.")


@dataclass(frozen=True, kw_only=True, config=_STRICT)
class CycleConfig:
    sampler__start_steps: int = Field(default=1000, ge=0, description="Steps of random actions.")
    trainer__total_timesteps: int = Field(default=50_000, ge=1, description="The budget.")
    trainer__batch_size: int = Field(default=256, ge=2, le=2**20, description="Rows of an update.")
    trainer__update_after: int = Field(default=100, ge=0, description="Steps before the first.")
    trainer__update_every: int = Field(
        default=50, ge=1, description="After every so many steps come as many updates."
    )
    eval__freq: int = Field(default=2000, ge=1, description="Steps between tests, and log rows.")
    eval__num_episodes: int = Field(default=10, ge=1, le=10_000, description="In a test.")


@dataclass(frozen=True, kw_only=True, config=_STRICT)
class LoggerConfig:
    rollout__stats_window_size: int = Field(default=10, ge=1, description="Episodes in a mean.")
    train__stats_window_size: int = Field(default=1, ge=1, description="Rounds of updates in one.")
    state_change__stats_window_size: int = Field(default=100, ge=1, description="Episodes in that.")
    model__save__mode: Literal["pi", "all", "q"] = Field(
        default="pi", description="What goes to model_backup/: the actor, all, or the critics."
    )
    model__save__freq: int = Field(default=20, ge=1, description="Tests between such copies.")
    model__save__measure: Literal["reward", "success_rate"] = Field(
        default="reward", description="What makes a model the best."
    )
    model__save__best_start_t: float = Field(
        default=0.0, ge=0, le=1, description="From this share of the budget on."
    )
