"""Settings of the level sampler."""

from typing import Literal

from pydantic import ConfigDict, Field
from pydantic.dataclasses import dataclass

MAX_LEVELS = 1_000_000

Strategy = Literal[
    "random",
    "off",
    "sequential",
    "policy_entropy",
    "least_confidence",
    "min_margin",
    "gae",
    "value_l1",
    "one_step_td_error",
    "uncertainty",
    "tscl_window",
    "positive_value_loss",
    "grounded_signed_value_loss",
    "max_mc",
    "learnability",
    "mna",
    "exact_regret",
    "own",
]
Transform = Literal[
    "rank", "power", "softmax", "eps_greedy", "max", "constant", "match", "match_rank"
]
UNSCORED = ("random", "off", "sequential")


@dataclass(frozen=True, kw_only=True, config=ConfigDict(extra="forbid", allow_inf_nan=False))
class PriorityConfig:
    """How scores and staleness become a replay distribution."""

    strategy: Strategy = Field(
        default="random",
        description="How levels are scored. random and off draw uniformly, sequential in order.",
    )
    score_transform: Transform = Field(default="softmax", description="How scores become weights.")
    temperature: float = Field(
        default=1.0, gt=0, description="Of the score transform. Lower is greedier."
    )
    eps: float = Field(
        default=0.05, ge=0, le=1, description="Weight that eps_greedy spreads over all levels."
    )
    staleness_coef: float = Field(
        default=0.0, ge=0, le=1, description="Share of replays chosen by staleness, not by score."
    )
    staleness_transform: Literal["rank", "power", "softmax", "eps_greedy", "max", "constant"] = (
        Field(default="power", description="How staleness becomes weights.")
    )
    staleness_temperature: float = Field(
        default=1.0, gt=0, description="Of the staleness transform."
    )


@dataclass(frozen=True, kw_only=True)
class SamplerConfig(PriorityConfig):
    """Everything about a sampler but its secondary strategy."""

    max_score_coef: float = Field(
        default=0.0,
        ge=0,
        le=1,
        description="Weight of an episode's largest step score against its mean one.",
    )
    alpha: float = Field(
        default=1.0, gt=0, le=1, description="Weight of a level's new score against its old one."
    )
    schedule: Literal["proportionate", "fixed"] = Field(
        default="proportionate",
        description="Replay as often as the share of levels seen, or with a fixed probability.",
    )
    rho: float = Field(
        default=1.0, ge=0, le=1, description="Share of levels to see before the first replay."
    )
    prob: float = Field(
        default=0.95, ge=0, le=1, description="Probability of a replay under the fixed schedule."
    )
    seed_buffer_size: int = Field(
        default=0,
        ge=0,
        le=MAX_LEVELS,
        description="Levels kept for replay when training on the full distribution.",
    )
    seed_buffer_priority: Literal["replay_support", "score"] = Field(
        default="replay_support",
        description="A full buffer gives up its lowest replay probability, or its lowest score.",
    )
    tscl_window_size: int = Field(
        default=10, ge=2, le=1000, description="Returns per level that tscl_window fits a line to."
    )


@dataclass(frozen=True, kw_only=True)
class SecondaryConfig(PriorityConfig):
    """A second strategy over the same levels, which makes a share of the draws."""

    strategy: Strategy = Field(
        default="off", description="How the secondary strategy scores levels. off: there is none."
    )
    mix_coef: float = Field(
        default=0.5, ge=0, le=1, description="Share of draws that the secondary strategy makes."
    )
