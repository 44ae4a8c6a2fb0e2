"""Making the parts of a method of environment design, for a batch of runs."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector

from gradus.algos.batched_ppo import BatchedPPO
from gradus.algos.config import PPOConfig
from gradus.algos.random_streams import RandomStreams
from gradus.config.settings import Settings
from gradus.envs import plugins
from gradus.envs.grid.mazes.batched import BatchedMazes
from gradus.envs.grid.mazes.tasks import DesignedMazeTask
from gradus.kernels import compiling
from gradus.kernels.units import unit_for
from gradus.level_replay.scores import STEP_SCORES
from gradus.methods.accel import PARENT_RULES, ACCELConfig
from gradus.methods.contract import Editing, Iterating, Regret
from gradus.methods.parts.curation import CuratedStudent
from gradus.methods.parts.last_design import LastDesign
from gradus.methods.parts.seeds import Role, Stream, seed_for
from gradus.methods.spec import Config, Parts
from gradus.models.batched import BatchedAdversaryNetwork, BatchedStudentNetwork, Predicting
from gradus.paired.designer import designers_ppo
from gradus.training.assembly import make_policy
from gradus.training.batched.adversary import BatchedAdversary
from gradus.training.batched.buffer import BatchedBuffer
from gradus.training.batched.compiled_play import CompiledPlayer
from gradus.training.batched.levels import BatchedEditor, BatchedLevelGenerator, BatchedLevelStream
from gradus.training.batched.play import NextLevels, PlainPlayer, Player
from gradus.training.batched.scores import BatchedScoring, TensorScore
from gradus.training.batched.student import BatchedStudent
from gradus.training.on_policy.design_assembly import (
    make_adversary_policy,
    regret_estimate,
    student_role,
)


class Tensors(Protocol):
    """A part of a batch of runs."""

    def tensors(self) -> dict[str, Tensor]:
        """All the state that training changes, each [runs, ...]."""


Part = TypeVar("Part", bound=Tensors)


class BatchBuilder:
    """Makes the method of a batch of runs, and offers it `Parts`.

    Args:
        runs: Each run's settings. They may differ in the flags that are declared `per_run`.

    Attributes:
        parts: Each part that has been handed out, under its name in a checkpoint.
    """

    def __init__(
        self, runs: Sequence[Settings], task: DesignedMazeTask, device: torch.device
    ) -> None:
        self._runs, self._shared, self._task, self._device = runs, runs[0], task, device
        self.parts: dict[str, Tensors] = {}

    def method(self) -> Iterating:
        """Build the method. Each run starts from the weights that its seed gives it anywhere."""
        build = self._shared.method.build_batch
        assert build is not None
        parts: Parts[NextLevels, RandomStreams] = self
        return build(parts)

    def config(self, kind: type[Config]) -> Config:
        return self._shared.config(kind)

    def keep(self, name: str, part: Part) -> Part:
        self.parts[name] = part
        return part

    def student(self, *, antagonist: bool = False) -> BatchedStudent:
        role, loop, view_size = (
            student_role(antagonist),
            self._shared.loop,
            self._shared.env.view_size,
        )
        policy_of = partial(make_policy, task=self._task, role=role)
        network = BatchedStudentNetwork(policy_of(self._shared), view_size, self._device)
        mazes = BatchedMazes(self._task.blueprint, view_size, self._device)
        player: Player = PlainPlayer(mazes, network)
        predicting: Predicting = network
        if compiling.runs_on(self._device):
            unit, shape = (
                unit_for(self._shared.batch.precision),
                (loop.num_steps, loop.num_processes),
            )
            player = predicting = CompiledPlayer(
                mazes, network, unit, runs=len(self._runs), rollout_shape=shape
            )
        elif self._device.type == "cuda":
            from gradus.training.batched.fused_play import FusedPlayer  # This imports Triton.

            player = FusedPlayer(mazes, network)
        student = BatchedStudent(
            mazes,
            player,
            self._learner(predicting, policy_of, [run.learner for run in self._runs], role),
            num_envs=loop.num_processes,
            num_steps=loop.num_steps,
            state_size=2 * network.units,
            log_complexity=self._shared.design.log_action_complexity,
        )
        self.keep("adversary_agent" if antagonist else "agent", student.learner)
        if not antagonist:
            self.protagonist = student
        return student

    def curated_student(self, *, antagonist: bool = False) -> CuratedStudent:
        shared, blueprint = self._shared, self._task.blueprint
        buffer = BatchedBuffer(
            [run.replay for run in self._runs],
            self._streams(Stream.CURRICULUM, student_role(antagonist)),
            side=blueprint.side,
            rollout_shape=(shared.loop.num_steps, shared.loop.num_processes),
            redraw_start_direction=shared.curation.redraw_start_direction,
        )
        scores = [score for run in self._runs if (score := step_score(run))]
        return CuratedStudent(
            self.student(antagonist=antagonist),
            self.keep("adversary_buffer" if antagonist else "buffer", buffer),
            BatchedScoring(blueprint, [run.learner for run in self._runs], scores or None),
            robust=self._per_run(lambda run: run.curation.no_exploratory_grad_updates),
        )

    def adversary(self) -> BatchedAdversary:
        env = self._task.make_design(0, self._device)
        policy_of: Any = partial(make_adversary_policy, env=env)
        with torch.device(
            "meta"
        ):  # Only the shapes are wanted, and the wide layer is slow to fill.
            network = BatchedAdversaryNetwork(policy_of(self._shared))
        configs = [designers_ppo(run.learner, run.designer) for run in self._runs]
        learner = self.keep(
            "adversary_env", self._learner(network, policy_of, configs, Role.DESIGNER)
        )
        self._adversary = BatchedAdversary(env, network, learner, self._shared.loop.num_processes)
        return self._adversary

    def last_design(self) -> LastDesign:
        stream = self._adversary.learner.rng.state
        before = stream.clone()
        kept = LastDesign(self._adversary.design())  # This design only gives the shapes.
        stream.copy_(before)
        return self.keep("last_design", kept)

    def regret(self) -> Regret:
        return regret_estimate(self._shared)

    def level_stream(self) -> BatchedLevelStream:
        rng = self._streams(Stream.CURRICULUM)
        stream = BatchedLevelStream(self._task.blueprint, rng, self._shared.loop.num_steps)
        return self.keep("curriculum", stream)

    def level_generator(self) -> BatchedLevelGenerator:
        levels = BatchedLevelGenerator(
            self._task.blueprint,
            self._streams(Stream.CURRICULUM),
            by_designer=not self._shared.curation.use_reset_random_dr,
        )
        return self.keep("levels", levels)

    def editor(self) -> BatchedEditor:
        redraws = self._shared.curation.redraw_start_direction
        return BatchedEditor(self._task.blueprint, redraw_start_direction=redraws)

    def editing_config(self) -> Editing:
        return Editing(
            level_editor_prob=self._per_run(lambda run: run.config(ACCELConfig).level_editor_prob),
            num_edits=self.config(ACCELConfig).num_edits,
            parents=PARENT_RULES[self.config(ACCELConfig).base_levels],
        )

    def prober(self, count: int) -> Callable[[Tensor, int], Tensor]:
        return self.protagonist.success_rates

    def regret_prober(self, count: int) -> Callable[[Tensor, int], Tensor]:
        return self.protagonist.regrets

    def room_for_levels(self, count: int) -> Tensor:
        shape = (len(self._runs), count, self._task.blueprint.side, self._task.blueprint.side)
        return torch.zeros(shape, dtype=torch.uint8, device=self._device)

    def for_each_run(self, value: int) -> Tensor:
        return self._per_run(lambda run: value)

    def _learner(
        self,
        network: Predicting,
        policy_of: Callable[[Settings], nn.Module],
        configs: Sequence[PPOConfig],
        role: Role,
    ) -> BatchedPPO:
        rows = [parameters_to_vector(policy_of(run).parameters()).detach() for run in self._runs]
        weights = torch.stack(rows).to(self._device)
        return BatchedPPO(network, weights, configs, self._streams(Stream.LEARNER, role))

    def _streams(self, *stream: int) -> RandomStreams:
        return RandomStreams([seed_for(run.loop.seed, *stream) for run in self._runs], self._device)

    def _per_run(self, setting: Callable[[Settings], float]) -> Tensor:
        return torch.tensor([setting(run) for run in self._runs], device=self._device)


def step_score(settings: Settings) -> TensorScore | None:
    """The run's score of a step, or None if its strategy scores whole episodes."""
    if spec := settings.plugins.score:
        return partial(plugins.call, spec, settings=settings.for_plugins())
    return STEP_SCORES.get(settings.replay.strategy)
