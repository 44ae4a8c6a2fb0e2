"""Settings of the environment."""

import json
from typing import Literal

from pydantic import ConfigDict, Field, field_validator
from pydantic.dataclasses import dataclass


@dataclass(frozen=True, kw_only=True, config=ConfigDict(extra="forbid"))
class EnvConfig:
    env_name: str = Field(
        default="bigfish",
        description="Such as MultiRoom-N4-Random; a maze file; a Gymnasium id; or file.py:name.",
    )
    view: Literal["full", "partial"] = Field(
        default="full", description="The agent sees the whole grid, or a square ahead of it."
    )
    view_size: int = Field(default=7, ge=3, le=11, description="Side of the partial view; odd.")
    distribution_mode: Literal["easy", "hard", "extreme", "memory"] = Field(
        default="easy", description="Procgen's difficulty. Only some games have the last two."
    )
    paint_vel_info: bool = Field(
        default=False, description="Procgen draws the player's velocity in a corner of the frame."
    )
    task: str = Field(
        default="default",
        description="Doom's: a name, <looks>+<rules>, several separated by commas, or all.",
    )
    env_frameskip: int = Field(default=4, ge=1, le=35, description="Doom's frames to an action.")
    render_size: Literal["160x120", "320x240", "640x480"] = Field(
        default="640x480", description="What Doom draws. The smallest is over three times as fast."
    )
    wide_aspect_ratio: bool = Field(default=False, description="Draw 256x144 instead.")
    res_w: int = Field(default=128, ge=36, le=640, description="The width that it is resized to.")
    res_h: int = Field(default=72, ge=36, le=480, description="The height.")
    plugin_settings: str = Field(
        default="{}", description="The settings of your own code, as JSON. Each is a flag too."
    )

    @field_validator("plugin_settings")
    @classmethod
    def _is_a_mapping(cls, text: str) -> str:
        if not isinstance(json.loads(text), dict):
            raise ValueError("it should be a JSON mapping")
        return text

    @property
    def rendered(self) -> tuple[int, int]:
        width, height = map(int, self.render_size.split("x"))
        return (256, 144) if self.wide_aspect_ratio else (width, height)

    @field_validator("view_size")
    @classmethod
    def _has_a_middle(cls, side: int) -> int:
        if side % 2 == 0:
            raise ValueError("it should be odd, so that the agent stands in the middle")
        return side
