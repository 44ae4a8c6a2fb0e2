"""What the on-policy loop asks of a method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from algos.contract import Learner, Rollout

Figures = dict[str, float | None]  # None where there was nothing to measure


@dataclass(frozen=True, kw_only=True)
class Iteration:
    rollout: Rollout  # the student's
    figures: Mapping[str, float | None]  # for the log
    student_updates: int = 1
    other_steps: int = 0  # played by anyone but the student, or only to probe
    all_rollouts: Sequence[Rollout] = ()  # in order, if the student played others as well


class Stateful(Protocol):
    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: dict[str, Any]) -> None: ...


class Method(Protocol):
    """Owns its learners and curricula, and says what one iteration does with them."""

    @property
    def student(self) -> Learner: ...

    @property
    def parts(self) -> Mapping[str, Stateful]:
        """Everything with state, by the name that it has in a checkpoint."""

    def iterate(self) -> Iteration: ...
