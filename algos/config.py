"""Settings of the on-policy learner."""

from typing import Literal

from pydantic import ConfigDict, Field
from pydantic.dataclasses import dataclass


@dataclass(frozen=True, kw_only=True, config=ConfigDict(extra="forbid", allow_inf_nan=False))
class PPOConfig:
    algo: Literal["ppo"] = Field(default="ppo", description="The learner.")
    lr: float = Field(default=5e-4, gt=0, description="Adam's learning rate.")
    eps: float = Field(default=1e-5, gt=0, description="Adam's epsilon.")
    gamma: float = Field(default=0.999, ge=0, le=1, description="Discount.")
    use_gae: bool = Field(
        default=True, description="Estimate advantages by GAE, not from whole returns."
    )
    gae_lambda: float = Field(default=0.95, ge=0, le=1, description="GAE's lambda.")
    handle_timelimits: bool = Field(
        default=True,
        description="Value the last observation at a time limit. False treats a limit as a death.",
    )
    no_ret_normalization: bool = Field(
        default=False, description="Do not divide rewards by the running deviation of the return."
    )
    clip_reward: float = Field(
        default=0.0, ge=0, description="Then clip rewards to this size. 0: do not."
    )
    clip_param: float = Field(
        default=0.2, gt=0, description="How far the probability ratio, and the value, may move."
    )
    clip_value_loss: bool = Field(default=True, description="Clip the value as well as the ratio.")
    entropy_coef: float = Field(default=0.01, ge=0, description="Weight of the entropy bonus.")
    value_loss_coef: float = Field(
        default=0.5, ge=0, description="Weight of the value loss, which is half the squared error."
    )
    max_grad_norm: float = Field(default=0.5, gt=0, description="Longer gradients are shortened.")
    ppo_epoch: int = Field(default=3, ge=1, le=1000, description="Passes over each rollout.")
    num_mini_batch: int = Field(default=8, ge=1, description="Minibatches in a pass.")
    log_grad_norm: bool = Field(
        default=False, description="Log the mean gradient norm before clipping."
    )
    use_ucb: bool = Field(
        default=False, description="UCB-DrAC. It needs pixels, so on grids it must be False."
    )
    use_mixreg: bool = Field(
        default=False, description="mixreg. It needs pixels, so on grids it must be False."
    )
