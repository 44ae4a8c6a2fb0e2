"""Settings of the policy network."""

from typing import Literal

from pydantic import ConfigDict, Field
from pydantic.dataclasses import dataclass


@dataclass(frozen=True, kw_only=True, config=ConfigDict(extra="forbid"))
class NetworkConfig:
    arch: Literal["small", "large", "maze"] = Field(
        default="large", description="The encoder: one of the PLR paper's two, or PAIRED's."
    )
    hidden_size: int = Field(
        default=256, ge=1, le=8192, description="Units in the actor's and each critic's layer."
    )
    recurrent_agent: bool = Field(default=False, description="Give the policy a memory.")
    recurrent_arch: Literal["lstm", "gru"] = Field(
        default="lstm", description="The kind of memory."
    )
    recurrent_hidden_size: int = Field(
        default=256, ge=1, le=8192, description="Units in the memory."
    )
    ensemble_size: int = Field(
        default=5, ge=2, le=64, description="Critics to train when a strategy is uncertainty."
    )
