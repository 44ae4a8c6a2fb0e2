"""Where a run is kept."""

import os
from pathlib import Path, PurePath
from typing import ClassVar

from pydantic import ConfigDict, Field, field_validator
from pydantic.dataclasses import dataclass


@dataclass(frozen=True, kw_only=True, config=ConfigDict(extra="forbid"))
class FolderConfig:
    log_dir: str = Field(default="~/logs/ppo", min_length=1, description="Where runs are kept.")
    xpid: str = Field(default="latest", description="The run's name, and its folder in log_dir.")

    @field_validator("xpid")
    @classmethod
    def _stays_inside(cls, xpid: str) -> str:
        path = PurePath(xpid)
        if not path.parts or path.is_absolute() or ".." in path.parts:
            raise ValueError("it should name a folder inside --log_dir")
        return xpid

    @property
    def path(self) -> Path:
        return expand(self.log_dir) / self.xpid


def expand(path: str) -> Path:
    """The path with `~` and `$VARIABLES` filled in, as a shell would have."""
    return Path(os.path.expanduser(os.path.expandvars(path)))


@dataclass(frozen=True, kw_only=True, config=ConfigDict(extra="forbid"))
class WandbConfig:
    with_wandb: bool = Field(default=False, description="Copy the log to Weights & Biases.")
    wandb_user: str = Field(default="", description="The user or team. By default, the key's.")
    wandb_key: str = Field(
        default="", repr=False, description="The API key, which is never stored. Or WANDB_API_KEY."
    )
    wandb_project: str = Field(default="DoomDA", min_length=1, description="The project.")
    wandb_group: str = Field(default="", description="The group. By default, the environment.")
    wandb_job_type: str = Field(default="SF", description="The job type.")
    wandb_tags: tuple[str, ...] = Field(default=(), description="Tags.")

    def idle_flags(self) -> list[str]:
        return [] if self.with_wandb else [name for name in vars(self) if name != "with_wandb"]


@dataclass(frozen=True, kw_only=True, config=ConfigDict(extra="forbid"))
class BoardConfig:
    POSITIONAL: ClassVar = "patterns"

    patterns: tuple[str, ...] = Field(default=("*",), description="Wildcards for names of runs.")
    dir: str = Field(default="train_dir", description="The folder that holds the runs.")
    host: str = Field(default="localhost", description="The address to listen on.")
    port: int = Field(default=6006, ge=0, le=65_535, description="The port. 0: any that is free.")
