"""Prioritized Level Replay, and any other curriculum that chooses a level for each episode."""

from algos.contract import Learner, Rollout, Targets
from algos.team_collect import collector_for
from envs.contract import Environment
from training.curriculum import Curriculum
from training.method import Iteration, Stateful


class PLR:
    def __init__(
        self, env: Environment, curriculum: Curriculum, student: Learner, *, num_steps: int
    ) -> None:
        self.student = student
        self.curriculum = curriculum
        self._num_steps = num_steps
        self._collector = collector_for(env, student)
        self._collector.restart(curriculum.first_levels(self._collector.num_slots))
        self.parts: dict[str, Stateful] = {
            "agent": student,
            "curriculum": curriculum,
            "collector": self._collector,
        }

    def iterate(self) -> Iteration:
        rollout, targets = self.play()
        return Iteration(rollout=rollout, figures=self.student.update(rollout, targets))

    def play(self) -> tuple[Rollout, Targets]:
        """A rollout that the curriculum has seen, and the student has not yet learned from."""
        rollout = self._collector.collect(self._num_steps, self.curriculum)
        targets = self.student.assess(rollout)
        self.curriculum.observe(rollout, targets)
        return rollout, targets
