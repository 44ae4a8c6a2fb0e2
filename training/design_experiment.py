"""Training on levels that are made at random or by a designer, tested on other environments."""

from typing import Any, cast

import torch

from algos.ppo import PPO
from envs.contract import DesignableTask
from envs.families import make_task
from level_replay import LevelSampler, SamplerConfig
from models.actor_critic import seeded
from models.designer import DesignerPolicy
from paired.designer import Designer, designers_ppo
from paired.payoffs import flexible_regret, paired_regret
from paired.student import Student
from run_store.logs import Logs
from run_store.pictures import save_screenshot
from training.assembly import Role, Stream, make_learner, pick_device, seed_for
from training.curriculum import ReplayCurriculum
from training.design_methods import PAIRED, DomainRandomization, Minimax
from training.experiment import is_due
from training.method import Figures, Iteration, Method
from training.settings import Settings
from training.tally import Tally
from training.transfer import TransferSuite

LEVELS_IN_A_SCREENSHOT = 8


class DesignExperiment:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._device = pick_device(settings.loop)
        self.task = make_task(settings.env)
        design = settings.design
        self._tests = TransferSuite(
            settings, self.task, design.test_env_names, design.test_num_episodes
        )
        self.method = self._method()

    def measure(self, iteration: Iteration, tally: Tally, *, last: bool) -> Figures | None:
        testing = is_due(tally.updates, self._settings.design.test_interval, last)
        if not (testing or is_due(tally.updates, self._settings.loop.log_interval, last)):
            return None
        figures = {"steps": tally.steps, **self.task.statistics(iteration.rollout.level[0])}
        return figures | (self._test(occasion=tally.updates) if testing else {})

    def record(self, iteration: Iteration, tally: Tally, logs: Logs, *, last: bool) -> None:
        interval = self._settings.design.screenshot_interval
        if interval and (last or tally.updates == 1 or tally.updates % interval == 0):
            levels = iteration.rollout.level[0, :LEVELS_IN_A_SCREENSHOT]
            env = self.task.make(len(levels), torch.device("cpu"))
            env.reset(levels.cpu())
            save_screenshot(logs.folder, tally.updates, env.render(), self.task.as_text(levels[0]))

    def conclude(self) -> dict[str, Any]:
        return {"transfer": self._test(occasion=0) if self._settings.design.test_interval else {}}

    def _test(self, occasion: int) -> Figures:
        seed = seed_for(self._settings.loop.seed, Stream.EVALUATION, occasion)
        return self._tests.scores(self.method.student.policy, seed=seed)

    def _method(self) -> Method:
        protagonist = self._student(Role.STUDENT)
        match self._settings.design.ued_algo:
            case "domain_randomization":
                return DomainRandomization(protagonist, self._random_levels())
            case "minimax":
                return Minimax(protagonist, self._designer())
            case algo:
                regret = paired_regret if algo == "paired" else flexible_regret
                return PAIRED(protagonist, self._student(Role.ANTAGONIST), self._designer(), regret)

    def _student(self, role: Role) -> Student:
        loop = self._settings.loop
        return Student(
            self.task.make(loop.num_processes, self._device),
            make_learner(self._settings, self.task, role),
            num_steps=loop.num_steps,
            log_complexity=self._settings.design.log_action_complexity,
        )

    def _random_levels(self) -> ReplayCurriculum:
        seed = seed_for(self._settings.loop.seed, Stream.CURRICULUM)
        sampler = LevelSampler(None, SamplerConfig(), seed=seed, held_out=self._tests.levels)
        if self._settings.design.singleton_env:
            sampler = LevelSampler(sampler.sample(), SamplerConfig())
        return ReplayCurriculum(sampler)

    def _designer(self) -> Designer:
        settings, run_seed = self._settings, self._settings.loop.seed
        env = cast(DesignableTask, self.task).make_design(settings.loop.num_processes, self._device)
        with seeded(seed_for(run_seed, Stream.NETWORK, Role.DESIGNER)):
            policy = DesignerPolicy(
                settings.network,
                env.observation_shapes,
                steps=env.num_steps,
                actions=env.num_actions,
                recurrent=settings.designer.recurrent_adversary_env,
            )
        learner = PPO(
            policy.to(self._device),
            designers_ppo(settings.learner, settings.designer),
            seed=seed_for(run_seed, Stream.LEARNER, Role.DESIGNER),
        )
        return Designer(
            env,
            learner,
            seed=seed_for(run_seed, Stream.CURRICULUM),
            normalise=settings.designer.adv_normalize_returns,
        )
