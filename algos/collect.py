"""Playing rollouts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Generic, Protocol, TypeVar, cast

import torch
from torch import Tensor

from algos.contract import Actor, Learner, Rollout
from algos.returns import running_sum
from envs.contract import Environment, Observation, Playable, Step
from models.actor_critic import Decision

Env = TypeVar("Env", bound=Playable)


class LevelSource(Protocol):
    """A sequence of levels that can be read ahead of its use."""

    def peek(self, count: int) -> Tensor:
        """The next levels, [count, ...], which stay the next ones."""

    def advance(self, count: int) -> None:
        """So many of them were used."""


class Collector(Generic[Env]):
    """Plays an environment. Episodes go on from one rollout to the next, unless restarted.

    Args:
        chunk: Steps between looks at the level queue, which are the only waits for the device.
            More levels are drawn ahead, and thrown away, the larger it is.
    """

    _observation: Observation
    _memory: Tensor
    _so_far: Tensor  # [2, slots]: return and length of the open episodes

    def __init__(self, env: Env, learner: Learner, chunk: int | None = None) -> None:
        self.env = env
        self.learner = learner
        self._chunk = chunk or (1 if env.device.type == "cpu" else 16)

    @property
    def num_slots(self) -> int:
        return self.env.num_slots

    def restart(self, levels: Tensor) -> None:
        """Drop the open episodes, and start slot i on levels[i]."""
        self._observation = self.env.reset(levels)
        self._memory = self.learner.policy.initial_memory(self.env.num_slots)
        self._so_far = torch.zeros(2, self.env.num_slots, device=self.env.device)

    @torch.no_grad()
    def collect(
        self, num_steps: int, source: LevelSource | None = None, *, to_learn: bool = True
    ) -> Rollout:
        """Play on. A finished slot takes the next level of `source`, or else repeats its own.

        A rollout that is not `to_learn` from has no observations.
        """
        noise = self._noise(num_steps)
        first_observation, first_memory = self._observation, self._memory.clone()
        decisions, steps = self._play(noise, source, to_learn)

        reward, terminated = _stack(steps, "reward"), _stack(steps, "terminated")
        done = terminated | _stack(steps, "truncated")
        values = _stack(decisions, "values")
        returns = running_sum(reward, done=done, before=self._so_far[0])
        lengths = running_sum(torch.ones_like(reward), done=done, before=self._so_far[1])
        self._so_far = torch.stack([returns[-1], lengths[-1]]) * ~done[-1]
        observations = [first_observation, *(step.observation for step in steps[:-1])]
        return Rollout(
            observation={
                key: torch.stack([o[key] for o in observations])
                for key in observations[0]
                if to_learn
            },
            action=_stack(decisions, "action"),
            logits=_stack(decisions, "logits"),
            values=values,
            next_value=self._next_value(decisions, steps, values.mean(dim=-1), done, terminated),
            reward=reward,
            done=done,
            level=_stack(steps, "level"),
            return_so_far=returns,
            length_so_far=lengths,
            first_memory=first_memory,
        )

    def _noise(self, num_steps: int) -> Tensor:
        return self.learner.noise(num_steps, self.num_slots)

    @torch.inference_mode()
    def _play(
        self, noise: Tensor, source: LevelSource | None, to_learn: bool
    ) -> tuple[list[Decision], list[Step]]:
        feed = _Feed(cast(Environment, self.env), source, self._chunk)
        decisions, steps = [], []
        for time, step_noise in enumerate(noise):
            if time % self._chunk == 0:
                feed.refill()
            decision, step, self._memory = transition(
                self.env, self.learner.policy, self._observation, self._memory, step_noise
            )
            self._observation = step.observation
            feed.count(step)
            decisions.append(decision)
            steps.append(step if to_learn else replace(step, observation={}))
        feed.close()
        return decisions, steps

    def _next_value(
        self,
        decisions: list[Decision],
        steps: list[Step],
        value: Tensor,
        done: Tensor,
        terminated: Tensor,
    ) -> Tensor:
        """The next step's value, but a new one where a time limit or the rollout's end cut in."""
        next_value = value.roll(-1, dims=0).masked_fill(terminated, 0)
        cut = done.clone()
        cut[-1] = True
        cut &= ~terminated
        times = cut.any(dim=1).nonzero()[:, 0].tolist()
        if times:
            last = {
                key: torch.cat([steps[t].last_observation[key][cut[t]] for t in times])
                for key in self._observation
            }
            memory = torch.cat([decisions[t].memory[cut[t]] for t in times])
            next_value[cut] = self.learner.policy.act(last, memory, None).values.mean(dim=-1)
        return next_value

    def state_dict(self: "Collector[Environment]") -> dict[str, Any]:
        return {
            "env": self.env.state_dict(),
            "observation": self._observation,
            "memory": self._memory,
            "so_far": self._so_far,
        }

    def load_state_dict(self: "Collector[Environment]", state: dict[str, Any]) -> None:
        device = self.env.device
        if "ranks" in state:
            raise ValueError(f"This run has {len(state['ranks'])} ranks. Resume it with as many.")
        if state["env"].get("restarts"):
            self.restart(state["env"]["levels"])
            return
        self.env.load_state_dict(state["env"])
        self._observation = {key: part.to(device) for key, part in state["observation"].items()}
        self._memory, self._so_far = state["memory"].to(device), state["so_far"].to(device)


def transition(
    env: Playable, policy: Actor, observation: Observation, memory: Tensor, noise: Tensor
) -> tuple[Decision, Step, Tensor]:
    """Act and step once, with no wait for the device. Also returns the memory to go on with."""
    decision = policy.act(observation, memory, noise)
    step = env.step(decision.action)
    return decision, step, decision.memory * ~(step.terminated | step.truncated)[:, None]


class _Feed:
    """Keeps enough levels queued for every slot to finish on every step of a chunk."""

    def __init__(self, env: Environment, source: LevelSource | None, chunk: int) -> None:
        self._env = env
        self._source = source
        self._most_per_chunk = chunk * env.num_slots
        self._queued = 0
        self._taken = torch.zeros((), dtype=torch.int64, device=env.device)

    def count(self, step: Step) -> None:
        if self._source is not None:
            self._taken += (step.terminated | step.truncated).sum()

    def refill(self) -> None:
        if self._source is not None and self._queued - int(self._taken) < self._most_per_chunk:
            self.close()
            self._queued = 2 * self._most_per_chunk
            self._env.queue(self._source.peek(self._queued))

    def close(self) -> None:
        """Tell the source how many of its levels were played."""
        if self._source is not None:
            self._source.advance(int(self._taken))
            self._taken.zero_()


def _stack(records: Sequence[object], name: str) -> Tensor:
    return torch.stack([getattr(record, name) for record in records])
