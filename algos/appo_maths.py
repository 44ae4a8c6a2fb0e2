"""V-trace, and the terms of APPO's loss (Petrenko et al., 2020)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from algos.returns import accumulate, td_errors
from models.distributions import Categorical

_LARGEST_DIVERGENCE = 30


@dataclass(frozen=True, kw_only=True)
class Estimates:
    target: Tensor  # for the value, [steps, slots]
    advantage: Tensor


def vtrace(
    *,
    ratio: Tensor,
    reward: Tensor,
    value: Tensor,
    next_value: Tensor,
    done: Tensor,
    gamma: float,
    rho_cap: float = 1.0,
    c_cap: float = 1.0,
) -> Estimates:
    """Espeholt et al. (2018), equation 1. Tensors are [steps, slots].

    v_t = V_t + rho_t * delta_t + gamma * c_t * (v_(t+1) - V_(t+1)), and the advantage is
    rho_t * (r_t + gamma * v_(t+1) - V_t). Nothing flows back over an episode's end.

    Args:
        ratio: The action's probability now, over that when it was taken.
        next_value: Of where the action led; 0 after a terminal step.
    """
    delta = td_errors(reward=reward, value=value, next_value=next_value, gamma=gamma)
    rho, goes_on = ratio.clamp(max=rho_cap), gamma * ~done
    decay, zero = goes_on * ratio.clamp(max=c_cap), torch.zeros_like(value[0])
    excess = accumulate((rho * delta).flip(0), decay.flip(0), zero).flip(0)
    next_excess = torch.cat([excess[1:], zero[None]])
    return Estimates(target=value + excess, advantage=rho * (delta + goes_on * next_excess))


def unbiased_surrogate(*, ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """PPO's loss with the ratio clipped to [1 / (1 + e), 1 + e]."""
    clipped = ratio.clamp(1 / (1 + clip), 1 + clip)
    return -torch.minimum(ratio * advantage, clipped * advantage).mean()


def symmetric_kl(logits: Tensor) -> Tensor:
    """The mean of KL(policy || uniform) and KL(uniform || policy) over samples, capped at 30."""
    uniform, divergence = torch.zeros_like(logits), Categorical().divergence
    both = (divergence(logits, uniform) + divergence(uniform, logits)) / 2
    return both.mean().clamp(max=_LARGEST_DIVERGENCE)
