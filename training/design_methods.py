"""Domain randomisation, minimax and PAIRED (Dennis et al., 2020, algorithm 1)."""

from collections.abc import Mapping
from typing import Protocol

from torch import Tensor

from paired.designer import Designer
from paired.payoffs import ReturnStats, minimax_payoff
from paired.student import Lesson, Student
from training.curriculum import Curriculum
from training.method import Figures, Iteration, Stateful


class DomainRandomization:
    """The student gets a new random level for every episode."""

    def __init__(self, protagonist: Student, levels: Curriculum) -> None:
        self.student = protagonist.learner
        self.parts: dict[str, Stateful] = {"agent": self.student, "curriculum": levels}
        self._protagonist, self._levels = protagonist, levels

    def iterate(self) -> Iteration:
        first = self._levels.first_levels(self._protagonist.num_slots)
        lesson = self._protagonist.train_on(first, then=self._levels)
        return Iteration(rollout=lesson.rollout, figures=of_protagonist(lesson))


class Minimax:
    """The designer is paid for making the student fail."""

    def __init__(self, protagonist: Student, designer: Designer) -> None:
        self.student = protagonist.learner
        self.parts: dict[str, Stateful] = {"agent": self.student, "adversary_env": designer}
        self._protagonist, self._designer = protagonist, designer

    def iterate(self) -> Iteration:
        design = self._designer.design()
        lesson = self._protagonist.train_on(design.levels)
        payoff = minimax_payoff(lesson.returns)
        figures = _of_designer(self._designer.learn(design, payoff), payoff)
        return Iteration(
            rollout=lesson.rollout,
            figures=of_protagonist(lesson) | figures,
            other_steps=design.rollout.done.numel(),
        )


class Regret(Protocol):
    def __call__(self, *, antagonist: ReturnStats, protagonist: ReturnStats) -> Tensor: ...


class PAIRED:
    """The designer is paid for levels that the antagonist solves and the protagonist does not."""

    def __init__(
        self, protagonist: Student, antagonist: Student, designer: Designer, regret: Regret
    ) -> None:
        self.student = protagonist.learner
        self.parts: dict[str, Stateful] = {
            "agent": self.student,
            "adversary_agent": antagonist.learner,
            "adversary_env": designer,
        }
        self._protagonist, self._antagonist = protagonist, antagonist
        self._designer, self._regret = designer, regret

    def iterate(self) -> Iteration:
        design = self._designer.design()
        lesson = self._protagonist.train_on(design.levels)
        rival = self._antagonist.train_on(design.levels)
        regret = self._regret(antagonist=rival.returns, protagonist=lesson.returns)
        figures = of_paired(self._designer.learn(design, regret), rival, regret)
        return Iteration(
            rollout=lesson.rollout,
            figures=of_protagonist(lesson) | figures,
            other_steps=design.rollout.done.numel() + rival.rollout.done.numel(),
        )


def of_protagonist(lesson: Lesson) -> Figures:
    return _named("agent", lesson.figures) | {
        "mean_agent_return": float(lesson.returns.mean.mean())
    }


def of_paired(designers: dict[str, float], rival: Lesson, regret: Tensor) -> Figures:
    return {
        **_of_designer(designers, regret),
        **_named("adversary", rival.figures),
        "mean_adversary_agent_return": float(rival.returns.mean.mean()),
        "regret": float(regret.mean()),
    }


def _of_designer(figures: dict[str, float], payoff: Tensor) -> Figures:
    return _named("adversary_env", figures) | {"mean_env_return": float(payoff.mean())}


def _named(who: str, figures: Mapping[str, float | None]) -> Figures:
    return {f"{who}_{name}": value for name, value in figures.items()}
