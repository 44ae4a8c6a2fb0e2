"""A rollout as numbered samples, and the batches that a loss is computed on."""

from dataclasses import dataclass

from torch import Tensor

from algos.contract import Rollout, Targets
from algos.observations import ObservationTable
from envs.contract import Observation
from models.distributions import Categorical, Distribution


@dataclass(frozen=True, kw_only=True)
class Batch:
    """The first four fields are the policy's arguments. The rest are shaped [*rows.shape, n]."""

    observation: Observation
    rows: Tensor
    memory: Tensor
    done: Tensor
    action: Tensor
    log_prob: Tensor  # of the action, under the policy that acted
    values: Tensor  # of that policy's critics
    target: Tensor
    advantage: Tensor


class Samples:
    """Sample number step * slots + slot, for every step of a rollout."""

    def __init__(
        self,
        rollout: Rollout,
        targets: Targets,
        advantage: Tensor,
        *,
        merge_equal: bool,
        distribution: Distribution | None = None,
    ) -> None:
        self._rollout = rollout
        self._observations = ObservationTable(rollout.observation, merge_equal=merge_equal)
        action, logits = rollout.action.flatten(0, 1), rollout.logits.flatten(0, 1)
        self._columns = {
            "action": action.view(len(action), -1),
            "log_prob": (distribution or Categorical()).log_prob(logits, action)[:, None],
            "values": rollout.values.flatten(0, 1),
            "target": targets.value.view(-1, 1),
            "advantage": advantage.view(-1, 1),
        }

    def batch(self, numbers: Tensor) -> Batch:
        """Any samples, [samples], or every step of some slots, [steps, slots]."""
        observation, rows = self._observations.select(numbers)
        slots = numbers[0] if numbers.ndim == 2 else slice(0)
        return Batch(
            observation=observation,
            rows=rows,
            memory=self._rollout.first_memory[slots],
            done=self._rollout.done[:, slots],
            **{name: column[numbers] for name, column in self._columns.items()},
        )
