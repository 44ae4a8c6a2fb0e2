"""Where a run is kept."""

import os
from pathlib import Path, PurePath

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
