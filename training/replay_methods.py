"""Robust PLR and REPAIRED (Jiang et al., 2021), and ACCEL (Parker-Holder et al., 2022)."""

from dataclasses import replace

from torch import Tensor

from envs.contract import EditableTask
from paired.config import CurationConfig
from paired.designer import Designer
from paired.level_buffer import LevelBuffer, level_ids
from paired.parents import easy_parents
from paired.random_levels import RandomLevels
from paired.student import Lesson, Student
from training.design_methods import Regret, of_paired, of_protagonist
from training.method import Iteration, Stateful
from training.scoring import Scoring, regret_figures


class Curated:
    """A student with a buffer, to which every level that it plays is offered.

    Args:
        robust: It learns only from levels that it replays.
    """

    def __init__(
        self, student: Student, buffer: LevelBuffer, scoring: Scoring, *, robust: bool
    ) -> None:
        self.student, self.buffer = student, buffer
        self._scoring, self._robust = scoring, robust

    def replay(self) -> Lesson:
        first = self.buffer.sample(self.student.num_slots)
        return self._scored(self.student.train_on(first, then=self.buffer))

    def explore(self, levels: Tensor) -> Lesson:
        return self.score(levels) if self._robust else self._scored(self.student.train_on(levels))

    def score(self, levels: Tensor) -> Lesson:
        return self._scored(self.student.try_on(levels))

    def _scored(self, lesson: Lesson) -> Lesson:
        levels = lesson.rollout.level
        steps = self._scoring.steps(lesson.rollout, lesson.targets, level_ids(levels, leading=2))
        self.buffer.update(steps, levels)
        figures = {"buffer_fill": self.buffer.fill, **regret_figures(self.buffer.sampler, steps)}
        return replace(lesson, of_levels=figures)


class RobustPLR:
    """Replay from the buffer, or try new random levels."""

    def __init__(self, protagonist: Curated, levels: RandomLevels) -> None:
        self.student, self.buffer = protagonist.student.learner, protagonist.buffer
        self.parts: dict[str, Stateful] = {
            "agent": self.student,
            "buffer": self.buffer,
            "levels": levels,
        }
        self._protagonist, self._levels = protagonist, levels

    def iterate(self) -> Iteration:
        if self._levels.happens(self.buffer.replay_chance):
            return self._after_replay(self._protagonist.replay())
        fresh = self._levels.sample(self._protagonist.student.num_slots)
        return _iteration(self._protagonist.explore(fresh), replayed=False)

    def _after_replay(self, lesson: Lesson) -> Iteration:
        return _iteration(lesson, replayed=True)


class ACCEL(RobustPLR):
    """After a replay, edit its levels, and score the children without learning from them."""

    def __init__(
        self, protagonist: Curated, levels: RandomLevels, task: EditableTask, config: CurationConfig
    ) -> None:
        super().__init__(protagonist, levels)
        self._task, self._config = task, config

    def _after_replay(self, lesson: Lesson) -> Iteration:
        config, iteration = self._config, _iteration(lesson, replayed=True)
        if not self._levels.happens(config.level_editor_prob):
            return iteration
        parents = easy_parents(lesson) if config.base_levels == "easy" else lesson.rollout.level[0]
        children = self._task.edit(parents, config.num_edits, self._levels.generator)
        return replace(
            iteration, other_steps=self._protagonist.score(children).rollout.done.numel()
        )


class REPAIRED:
    """PAIRED, in which each student keeps a buffer of the designer's levels."""

    def __init__(
        self,
        protagonist: Curated,
        antagonist: Curated,
        designer: Designer,
        regret: Regret,
        chance: RandomLevels,
    ) -> None:
        self.student, self.buffer = protagonist.student.learner, protagonist.buffer
        self.parts: dict[str, Stateful] = {
            "agent": self.student,
            "buffer": self.buffer,
            "adversary_agent": antagonist.student.learner,
            "adversary_buffer": antagonist.buffer,
            "adversary_env": designer,
            "levels": chance,
        }
        self._protagonist, self._antagonist = protagonist, antagonist
        self._designer, self._regret, self._chance = designer, regret, chance

    def iterate(self) -> Iteration:
        if self._chance.happens(
            min(self.buffer.replay_chance, self._antagonist.buffer.replay_chance)
        ):
            lesson, rival = self._protagonist.replay(), self._antagonist.replay()
            return replace(
                _iteration(lesson, replayed=True), other_steps=rival.rollout.done.numel()
            )
        design = self._designer.design()
        lesson, rival = (
            each.explore(design.levels) for each in (self._protagonist, self._antagonist)
        )
        regret = self._regret(antagonist=rival.returns, protagonist=lesson.returns)
        figures = of_paired(self._designer.learn(design, regret), rival, regret)
        iteration = _iteration(lesson, replayed=False)
        return replace(
            iteration,
            figures={**iteration.figures, **figures},
            other_steps=design.rollout.done.numel() + rival.rollout.done.numel(),
        )


def _iteration(lesson: Lesson, *, replayed: bool) -> Iteration:
    figures = of_protagonist(lesson) | lesson.of_levels | {"level_replay": int(replayed)}
    return Iteration(rollout=lesson.rollout, figures=figures, student_updates=int(lesson.learned))
