"""Playing mazes in tensor operations, which is how the students of a batch do it on a GPU."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from gradus.algos.progress import report_progress
from gradus.envs.contract import Observation
from gradus.envs.grid.mazes.batched import BatchedMazes
from gradus.envs.grid.mazes.edits import face
from gradus.models.batched import BatchedStudentNetwork, StudentMatrices
from gradus.training.batched.rollout_kernel import Supply


class NextLevels(Protocol):
    """Supplies the level that an environment plays after an episode has ended."""

    def on_offer(self) -> Tensor:
        """All the levels that a rollout could be given, [runs, count, side, side]."""

    def choose(self, step: int, done: Tensor) -> tuple[Tensor, Tensor | None]:
        """Choose a level for each of the environments that are `done`, [runs, envs].

        Returns:
            Its index among those on offer, or -1 to repeat the last level, and the direction in
            which the agent starts there, unless that is the level's own.
        """

    def supply(self, run: int) -> Supply:
        """What the compiled rollout of one run needs to make the same choices."""


@dataclass(frozen=True, kw_only=True)
class Played:
    """The steps of a rollout, each [runs, steps, envs, ...], or those of one run."""

    observation: Observation
    outputs: Tensor  # The logits, followed by the value.
    next_value: Tensor  # The value of where the action led, if the episode went on or was cut.
    action: Tensor
    solved: Tensor
    done: Tensor
    time: Tensor
    cells: Tensor

    @staticmethod
    def of_runs(parts: Sequence["Played"]) -> "Played":
        """Join the rollouts of single runs."""

        def stacked(fields: Sequence[dict[str, Tensor]]) -> dict[str, Tensor]:
            names = [name for name in fields[0] if name != "observation"]
            return {name: torch.stack([each[name] for each in fields]) for name in names}

        observation = stacked([part.observation for part in parts])
        return Played(observation=observation, **stacked([vars(part) for part in parts]))


class Player(Protocol):
    """Plays the mazes of a batch of runs with given weights, [runs, parameters]."""

    def collect(
        self,
        active: Tensor,
        weights: Tensor,
        levels: Tensor,
        noise: Tensor,
        then: NextLevels | None,
        *,
        cut_at_time_limits: bool,
    ) -> Played:
        """Play a rollout that starts on `levels`. It means nothing in a run that is not `active`.

        Args:
            noise: The quantile of each action in its policy, [runs, steps, envs].
            cut_at_time_limits: Whether `next_value` is wanted where an episode ran out of time.
        """

    def count_outcomes(self, weights: Tensor, levels: Tensor, noise: Iterable[Tensor]) -> Tensor:
        """Repeat `levels` for the steps of each `noise` in turn, and count the episodes.

        Returns:
            Those that were solved, all that finished, and the steps of the first, [3, runs, envs].
        """


def sample_action(logits: Tensor, noise: Tensor) -> Tensor:
    """The action at the quantile `noise` of each policy. It is a valid action even after a NaN."""
    cumulative = logits.movedim(-1, 0).softmax(dim=0).cumsum(dim=0)
    return (cumulative[:-1] <= noise).sum(dim=0)


@dataclass(frozen=True, kw_only=True)
class Scene:
    """What stays the same during a rollout. Each run has its first levels, then those on offer."""

    matrices: StudentMatrices
    cells: Tensor  # [runs * levels, area + 2]
    starts: Tensor  # The pose in which the agent is drawn, [runs * levels].


@dataclass(frozen=True, kw_only=True)
class Moment:
    """One step of every environment, each [runs, envs, ...]."""

    level: Tensor  # Its row in the scene.
    start: Tensor  # The pose in which the episode began.
    pose: Tensor
    hidden: Tensor
    cell: Tensor
    outputs: Tensor
    action: Tensor
    moved: Tensor  # The pose to which the action led.
    solved: Tensor
    time: Tensor
    done: Tensor


class PlainPlayer:
    """A `Player` that steps every environment of every run together, with fixed shapes."""

    def __init__(self, mazes: BatchedMazes, network: BatchedStudentNetwork) -> None:
        self.mazes, self._network = mazes, network

    def collect(
        self,
        active: Tensor,
        weights: Tensor,
        levels: Tensor,
        noise: Tensor,
        then: NextLevels | None,
        *,
        cut_at_time_limits: bool,
    ) -> Played:
        scene = self.scene(weights, torch.cat([levels, then.on_offer()], 1) if then else levels)
        moments = list(self._moments(scene, levels.shape[:2], noise.unbind(dim=1), then))

        def recorded(name: str, first: int = 0) -> Tensor:
            return torch.stack([getattr(moment, name) for moment in moments[first:]], dim=1)

        cells = face(scene.cells[recorded("level")][..., None], recorded("start") & 3)[..., 0]
        last, outputs = len(moments) - 1, recorded("outputs")
        first_cut = min(self.mazes.blueprint.time_limit - 1, last) if cut_at_time_limits else last
        cut = [cells[:, first_cut:], *(recorded(x, first_cut) for x in ("moved", "hidden", "cell"))]
        at_cuts = self._act(scene, *(x.flatten(1, 2) for x in cut))[0][..., -1].view_as(cut[1])
        return Played(
            observation=self._observe(cells, recorded("pose")),
            outputs=outputs,
            next_value=torch.cat([outputs[:, 1 : first_cut + 1, :, -1], at_cuts], dim=1),
            cells=cells,
            **{name: recorded(name) for name in ("action", "solved", "done", "time")},
        )

    def count_outcomes(self, weights: Tensor, levels: Tensor, noise: Iterable[Tensor]) -> Tensor:
        counts = weights.new_zeros(3, *levels.shape[:2])
        of_steps = (x for part in noise for x in part.unbind(dim=1))
        for step in self._moments(self.scene(weights, levels), levels.shape[:2], of_steps, None):
            report_progress("steps played", step.done.numel())
            counts += torch.stack([step.solved, step.done, step.solved * step.time])
        return counts

    def step(
        self,
        scene: Scene,
        last: Moment,
        noise: Tensor,
        offered: Tensor | None,
        direction: Tensor | None,
    ) -> Moment:
        """Begin an episode where the `last` one ended, as `NextLevels.choose` said, and act."""
        level, start, (runs, envs) = last.level, last.start, noise.shape
        if offered is not None:
            changes, count = last.done & (offered >= 0), len(scene.cells) // runs
            level = torch.where(changes, level // count * count + envs + offered, level)
            drawn = scene.starts[level]
            start = torch.where(
                changes, drawn if direction is None else drawn & ~3 | direction, start
            )
        cells, pose = scene.cells[level], torch.where(last.done, start, last.moved)
        state = (x.masked_fill(last.done[..., None], 0) for x in (last.hidden, last.cell))
        outputs, hidden, cell = self._act(scene, cells, pose, *state)
        action = sample_action(outputs[..., :-1], noise)
        moved, solved = self.mazes.step(cells.flatten(0, 1), pose.flatten(), action.flatten())
        solved, time = solved.view_as(pose), last.time.masked_fill(last.done, 0) + 1
        return Moment(
            level=level,
            start=start,
            pose=pose,
            hidden=hidden,
            cell=cell,
            outputs=outputs,
            action=action,
            moved=moved.view_as(pose),
            solved=solved,
            time=time,
            done=solved | (time >= self.mazes.blueprint.time_limit),
        )

    def scene(self, weights: Tensor, levels: Tensor) -> Scene:
        cells, starts = self.mazes.load(levels.flatten(0, 1))
        return Scene(matrices=self._network.matrices(weights), cells=cells, starts=starts)

    def _moments(
        self, scene: Scene, shape: Sequence[int], noise: Iterable[Tensor], then: NextLevels | None
    ) -> Iterator[Moment]:
        """Play one step for each entry of `noise`, from the first levels of the scene."""
        (runs, envs), matrices = shape, scene.matrices
        level = torch.arange(len(scene.cells), device=scene.cells.device).view(runs, -1)[:, :envs]
        start, zero = scene.starts[level].contiguous(), level.new_zeros(runs, envs)
        state = matrices.gates.new_zeros(runs, envs, self._network.units)
        moment = Moment(
            level=level.contiguous(),
            outputs=state.new_zeros(runs, envs, matrices.output.shape[2]),
            **dict.fromkeys(("start", "pose", "moved"), start),
            **dict.fromkeys(("hidden", "cell"), state),
            **dict.fromkeys(("action", "time"), zero),
            **dict.fromkeys(("solved", "done"), zero.bool()),
        )
        chosen: tuple[Tensor | None, Tensor | None] = (None, None)
        for number, step_noise in enumerate(noise):
            moment = self.step(scene, moment, step_noise, *chosen)
            chosen = then.choose(number, moment.done) if then else chosen
            yield moment

    def _act(
        self, scene: Scene, cells: Tensor, pose: Tensor, hidden: Tensor, cell: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        return self._network.act(scene.matrices, self._observe(cells, pose), hidden, cell)

    def _observe(self, cells: Tensor, pose: Tensor) -> Observation:
        seen = self.mazes.observe(cells.flatten(0, -2), pose.flatten())
        return {key: part.unflatten(0, pose.shape) for key, part in seen.items()}
