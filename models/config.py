"""Settings of the policy network."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field
from pydantic.dataclasses import dataclass


@dataclass(frozen=True, kw_only=True, config=ConfigDict(extra="forbid"))
class NetworkConfig:
    arch: Literal["small", "large", "impoola", "maze"] = Field(
        default="large",
        description="The encoder: the PLR paper's two, large with average pooling, or PAIRED's.",
    )
    hidden_size: int = Field(
        default=256,
        ge=1,
        le=8192,
        description="Units in the dense layer: on pixels the encoder's, on grids each head's.",
    )
    depths: tuple[Annotated[int, Field(ge=1, le=1024)], ...] = Field(
        default=(16, 32, 32), min_length=1, max_length=6, description="Channels of IMPALA's stages."
    )
    activation: Literal["relu", "leaky_relu"] = Field(
        default="relu", description="Of a pixel encoder."
    )
    batch_norm: bool = Field(default=False, description="Normalise after each of its convolutions.")
    dropout: float = Field(default=0.0, ge=0, lt=1, description="Share of its outputs to drop.")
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


@dataclass(frozen=True, kw_only=True, config=ConfigDict(extra="forbid"))
class CoreConfig:
    """APPO's network."""

    hidden_size: int = Field(default=512, ge=1, le=8192, description="Of the encoder and the core.")
    use_rnn: bool = Field(default=True, description="Give the policy a recurrent core.")
    rnn_type: Literal["gru", "lstm"] = Field(default="gru", description="Its kind.")
    rnn_num_layers: int = Field(default=1, ge=1, le=16, description="Its layers.")
