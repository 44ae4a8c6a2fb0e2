"""Putting together the methods that make their own levels."""

from dataclasses import replace
from typing import Any

from torch import Tensor

from algos import team
from algos.ppo import PPO
from envs.contract import DesignableTask, EditableTask, Task, solves
from level_replay import LevelSampler, SamplerConfig
from models.actor_critic import ActorCritic, build_policy, seeded
from models.designer import DesignerPolicy
from paired.designer import Designer, designers_ppo
from paired.level_buffer import LevelBuffer
from paired.payoffs import flexible_regret, paired_regret
from paired.random_levels import RandomLevels
from paired.student import Student
from training.assembly import Role, Stream, make_learner, pick_device, seed_for
from training.curriculum import ReplayCurriculum
from training.design_methods import PAIRED, DomainRandomization, Minimax
from training.method import Method
from training.replay_methods import ACCEL, REPAIRED, Curated, RobustPLR
from training.scoring import Scoring, own_score
from training.settings import Settings
from training.sfl import SFL


class MethodBuilder:
    def __init__(self, settings: Settings, task: Task, *, held_out: Tensor) -> None:
        self._settings, self._task, self._held_out = settings, task, held_out
        self._device = pick_device(settings.loop)

    def method(self) -> Method:
        algo, curation = self._settings.design.ued_algo, self._settings.curation
        regret = paired_regret if algo == "paired" else flexible_regret
        match algo:
            case "sfl":
                return self._sfl()
            case "minimax":
                return Minimax(self._student(Role.STUDENT), self._designer())
            case "domain_randomization" if curation.use_editor:
                task = self._as(EditableTask, "edited")
                return ACCEL(self._curated(Role.STUDENT), self._random_levels(), task, curation)
            case "domain_randomization" if curation.use_plr:
                return RobustPLR(self._curated(Role.STUDENT), self._random_levels())
            case "domain_randomization":
                return DomainRandomization(self._student(Role.STUDENT), self._random_seeds())
            case _ if curation.use_plr:
                students = self._curated(Role.STUDENT), self._curated(Role.ANTAGONIST)
                return REPAIRED(*students, self._designer(), regret, self._random_levels())
        return PAIRED(
            self._student(Role.STUDENT), self._student(Role.ANTAGONIST), self._designer(), regret
        )

    def _as(self, ability: Any, verb: str) -> Any:
        if not isinstance(self._task, ability):
            raise ValueError(
                f"This method needs levels that can be {verb}, and those of "
                f"{self._settings.env.env_name} cannot. "
                "Choose a designable maze, or declare a level_box."
            )
        return self._task

    def _sfl(self) -> SFL:
        if (is_solved := solves(self._task)) is None:
            raise ValueError(
                f"SFL counts successes, and {self._settings.env.env_name} defines none. "
                "Choose another method, or give the environment a solved_return."
            )
        config = self._settings.sfl
        probes = self._task.make(min(config.sfl_probe_slots, config.sfl_num_levels), self._device)
        return SFL(self._student(Role.STUDENT), self._random_levels(), probes, is_solved, config)

    def _curated(self, role: Role) -> Curated:
        settings = self._settings
        seed = seed_for(settings.loop.seed, Stream.CURRICULUM, role)
        buffer = LevelBuffer(
            settings.replay, secondary=settings.secondary, seed=seed, score=own_score(settings)
        )
        scoring, robust = (
            Scoring(self._task, settings.learner),
            settings.curation.no_exploratory_grad_updates,
        )
        return Curated(self._student(role), buffer, scoring, robust=robust)

    def _random_levels(self) -> RandomLevels:
        return RandomLevels(
            self._task,
            by_designer=not self._settings.curation.use_reset_random_dr,
            seed=seed_for(self._settings.loop.seed, Stream.CURRICULUM),
            held_out=self._held_out,
        )

    def _student(self, role: Role) -> Student:
        loop = self._settings.loop
        return Student(
            self._task.make(loop.num_processes // team.size(), self._device),
            make_learner(self._settings, self._task, role),
            num_steps=loop.num_steps,
            log_complexity=self._settings.design.log_action_complexity,
        )

    def _random_seeds(self) -> ReplayCurriculum:
        seed = seed_for(self._settings.loop.seed, Stream.CURRICULUM)
        sampler = LevelSampler(None, SamplerConfig(), seed=seed, held_out=self._held_out)
        if self._settings.design.singleton_env:
            sampler = LevelSampler(sampler.sample(), SamplerConfig())
        return ReplayCurriculum(sampler)

    def _designer(self) -> Designer:
        settings, run_seed = self._settings, self._settings.loop.seed
        env = self._as(DesignableTask, "designed").make_design(
            settings.loop.num_processes, self._device
        )
        seed, shapes = seed_for(run_seed, Stream.NETWORK, Role.DESIGNER), env.observation_shapes
        recurrent = settings.designer.recurrent_adversary_env
        policy: ActorCritic | DesignerPolicy
        if "vector" in shapes:
            network = replace(settings.network, recurrent_agent=recurrent)
            policy = build_policy(network, shapes, actions=env.num_actions, seed=seed)
        else:
            with seeded(seed):
                policy = DesignerPolicy(
                    settings.network,
                    shapes,
                    steps=env.num_steps,
                    actions=env.num_actions,
                    recurrent=recurrent,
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
