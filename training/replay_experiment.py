"""Training on seeded levels under a level sampler, tested on held-out seeds."""

from typing import Any

import numpy as np
import torch

from algos import team
from level_replay import LevelSampler
from run_store.logs import Logs
from training.assembly import Stream, make_learner, pick_device, seed_for
from training.curriculum import Curriculum, ReplayCurriculum
from training.epopt import PercentileEPOpt, RolloutEPOpt
from training.evaluation import evaluate
from training.experiment import checked_task, is_due
from training.idle_flags import strategies
from training.method import Figures, Iteration, Method
from training.own_curriculum import own_curriculum
from training.plr import PLR
from training.scoring import Scoring, own_score
from training.settings import Settings
from training.split import Split
from training.tally import Tally


class ReplayExperiment:
    def __init__(self, settings: Settings) -> None:
        loop, device = settings.loop, pick_device(settings.loop)
        self._settings = settings
        self._split = Split.of(settings.levels)
        self._sampler = LevelSampler(
            self._split.train,
            settings.replay,
            secondary=settings.secondary,
            seed=seed_for(loop.seed, Stream.CURRICULUM),
            held_out=self._split.test,
            score=own_score(settings),
        )
        self.task = checked_task(settings, levels_in_use=len(self._sampler.levels))
        self._curriculum: Curriculum = ReplayCurriculum(
            self._sampler, Scoring(self.task if strategies(settings) else None, settings.learner)
        )
        if settings.plugins.curriculum:
            seed = seed_for(loop.seed, Stream.CURRICULUM)
            self._curriculum = own_curriculum(settings, self._split.train, seed)
        plain = PLR(
            self.task.make(loop.num_processes // team.size(), device),
            self._curriculum,
            make_learner(settings, self.task),
            num_steps=loop.num_steps,
        )
        self.method: Method = plain
        if settings.epopt.epopt != "off":
            form = PercentileEPOpt if settings.epopt.epopt == "percentile" else RolloutEPOpt
            self.method = form(plain, settings.epopt)

    def measure(self, iteration: Iteration, tally: Tally, *, last: bool) -> Figures | None:
        if not is_due(tally.updates, self._settings.loop.log_interval, last):
            return None
        summaries = self._play(self._settings.levels.num_test_seeds, occasion=tally.updates)
        tested = {f"{on}:{k}": x for on, figures in summaries.items() for k, x in figures.items()}
        return tested | getattr(self._curriculum, "figures", {})

    def record(self, iteration: Iteration, tally: Tally, logs: Logs, *, last: bool) -> None:
        levels = self._sampler.levels
        source = self._curriculum if self._settings.plugins.curriculum else self._sampler
        due = is_due(tally.updates, self._settings.loop.weight_log_interval, last)
        if due and len(levels) and hasattr(source, "probabilities"):
            weights = source.probabilities()
            logs.log_level_weights(
                tally.steps, levels, weights, is_buffer=self._split.train is None
            )

    def conclude(self) -> dict[str, Any]:
        count = self._settings.levels.final_num_test_seeds
        summaries = self._play(count, occasion=0)
        return {
            "num_test_seeds": count,
            **summaries,
            "test_overlap": self._split.overlap(self.task),
        }

    def _play(self, count: int, occasion: int) -> dict[str, Figures]:
        """Play `count` held-out levels and as many training levels, as one batch."""
        if count == 0:
            return {}
        levels = np.concatenate([self._split.test[:count], self._split.train_sample(count)])
        seed = seed_for(self._settings.loop.seed, Stream.EVALUATION, occasion)
        results = evaluate(
            self.method.student.policy, self.task, torch.from_numpy(levels), seed=seed
        )
        return {
            "test": results[:count].summary_for(self.task),
            "train_eval": results[count:].summary_for(self.task),
        }
