"""Proximal Policy Optimization (Schulman et al., 2017)."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from algos import losses
from algos.config import PPOConfig
from algos.contract import Rollout, Targets
from algos.observations import ObservationTable
from algos.returns import ReturnNormaliser, gae, td_errors
from models.actor_critic import ActorCritic
from models.designer import DesignerPolicy


class PPO:
    """PPO for feed-forward and recurrent policies, on the device that the policy is on.

    Args:
        seed: Of the actions and the minibatches.
        encode_once: Encode equal observations of a minibatch once. The gradient is the same.
    """

    def __init__(
        self,
        policy: ActorCritic | DesignerPolicy,
        config: PPOConfig,
        *,
        seed: int,
        encode_once: bool = False,
    ) -> None:
        self.policy = policy
        self.config = config
        self._encode_once = encode_once
        self._parameters = list(policy.parameters())
        self._device = self._parameters[0].device
        self._optimizer = torch.optim.Adam(self._parameters, config.lr, eps=config.eps, fused=True)
        self._normaliser = ReturnNormaliser(config.gamma)
        self._generator = torch.Generator().manual_seed(seed)

    def noise(self, steps: int, slots: int) -> Tensor:
        return torch.rand(steps, slots, generator=self._generator).to(self._device)

    def assess(self, rollout: Rollout) -> Targets:
        config, value, done = self.config, rollout.value, rollout.done
        reward, next_value = rollout.reward, rollout.next_value
        if not config.no_ret_normalization:
            reward = self._normaliser(reward, done=done, continued=rollout.length_so_far[0] > 1)
        if config.clip_reward:
            reward = reward.clamp(-config.clip_reward, config.clip_reward)
        if not config.handle_timelimits:
            next_value = next_value.masked_fill(done, 0)
        td_error = td_errors(reward=reward, value=value, next_value=next_value, gamma=config.gamma)
        gae_lambda = config.gae_lambda if config.use_gae else 1.0
        advantage = gae(td_error=td_error, done=done, gamma=config.gamma, gae_lambda=gae_lambda)
        _require_finite("network's output", advantage.sum() + rollout.logits.sum())
        return Targets(td_error=td_error, advantage=advantage, value=advantage + value)

    def update(self, rollout: Rollout, targets: Targets) -> dict[str, float]:
        config = self.config
        observations = ObservationTable(rollout.observation, merge_equal=self._encode_once)
        action = rollout.action.view(-1, 1)
        old_log_prob = rollout.logits.flatten(0, 1).log_softmax(dim=-1).gather(-1, action)
        old_values, target = rollout.values.flatten(0, 1), targets.value.view(-1, 1)
        advantage = targets.advantage.view(-1, 1)
        advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-5)

        figures = []
        for samples, slots in self._minibatches(*rollout.done.shape):
            observation, rows = observations.select(samples)
            new = self.policy(
                observation, rows, rollout.first_memory[slots], rollout.done[:, slots]
            )
            log_policy = new.logits.log_softmax(dim=-1)
            pg_loss = losses.surrogate_loss(
                log_ratio=log_policy.gather(-1, action[samples]) - old_log_prob[samples],
                advantage=advantage[samples],
                clip=config.clip_param,
            )
            value_loss = losses.value_loss(
                value=new.values,
                old_value=old_values[samples],
                target=target[samples],
                clip=config.clip_param if config.clip_value_loss else None,
            )
            entropy = losses.entropy(log_policy)
            loss = pg_loss + config.value_loss_coef * value_loss - config.entropy_coef * entropy
            grad_norm = self._descend(loss)
            figures.append(torch.stack([pg_loss, value_loss, entropy, grad_norm]).detach())

        means = torch.stack(figures).mean(dim=0)
        _require_finite("loss", means.sum())
        names = ["pg_loss", "value_loss", "dist_entropy"] + [
            "mean_grad_norm"
        ] * config.log_grad_norm
        return dict(zip(names, means.tolist(), strict=False))

    def _minibatches(self, steps: int, slots: int) -> Iterator[tuple[Tensor, Tensor | slice]]:
        """Sample numbers, and their slots. A recurrent policy gets whole slots, in time order."""
        samples = torch.arange(steps * slots, device=self._device).view(steps, slots)
        recurrent = self.policy.learns_from_sequences
        for _ in range(self.config.ppo_epoch):
            order = torch.randperm(slots if recurrent else steps * slots, generator=self._generator)
            for part in order.to(self._device).view(self.config.num_mini_batch, -1):
                yield (samples[:, part], part) if recurrent else (part, slice(None))

    def _descend(self, loss: Tensor) -> Tensor:
        self._optimizer.zero_grad()
        torch.autograd.backward(loss)
        norm = torch.nn.utils.clip_grad_norm_(self._parameters, self.config.max_grad_norm)
        self._optimizer.step()
        return norm

    def state_dict(self) -> dict[str, Any]:
        return {
            "policy": self.policy.state_dict(),
            "optimizer": self._optimizer.state_dict()["state"],
            "normaliser": self._normaliser.state_dict(),
            "generator": self._generator.get_state(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Take the stored moments, and keep this learner's own learning rate and epsilon."""
        self.policy.load_state_dict(state["policy"])
        self._optimizer.load_state_dict(
            self._optimizer.state_dict() | {"state": state["optimizer"]}
        )
        self._normaliser.load_state_dict(state["normaliser"])
        self._generator.set_state(state["generator"])


def _require_finite(what: str, total: Tensor) -> None:
    if not total.isfinite():
        raise FloatingPointError(f"The {what} is not finite")
