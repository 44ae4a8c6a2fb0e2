"""Random mazes and random edits for a batch of runs, made on the device."""

import numpy as np
import torch
from torch import Tensor

from gradus.algos.masks import Subset, active_runs
from gradus.algos.random_streams import RandomStreams, splitmix64, uniform_from
from gradus.envs.grid.mazes.batched import scatter_pieces
from gradus.envs.grid.mazes.catalogue import Blueprint
from gradus.envs.grid.mazes.design import MazeDesign
from gradus.envs.grid.mazes.edits import apply_edits, face
from gradus.training.batched.rollout_kernel import Scattering, Supply


class BatchedLevelGenerator:
    """Does for each run what `gradus.methods.parts.random_levels.RandomLevels` does for one.

    Args:
        by_designer: Make levels as an adversary that acts at random would, with all the blocks.
            Otherwise they are those of plain domain randomisation, with half the blocks.
    """

    def __init__(self, blueprint: Blueprint, rng: RandomStreams, *, by_designer: bool) -> None:
        self.generator = rng
        self._blueprint, self._by_designer = blueprint, by_designer
        self._design = MazeDesign(blueprint, 0, rng.state.device)

    def tensors(self) -> dict[str, Tensor]:
        """All the state that training changes, each [runs, ...]."""
        return {"rng": self.generator.state}

    def sample(self, count: int) -> Tensor:
        """Make `count` new levels for each active run, [runs, count, side, side]."""
        runs = Subset(active_runs(self.generator.state))
        seeds = splitmix64(runs.take(self.generator.seed()), count).flatten()
        levels = self._design_at_random(seeds) if self._by_designer else self.scatter(seeds)
        return runs.expand(levels.unflatten(0, (-1, count)))

    def scatter(self, seeds: Tensor) -> Tensor:
        """The level of plain domain randomisation that each of the 64-bit `seeds` stands for."""
        noise = uniform_from(seeds, self._blueprint.inner_cells + 2, torch.float64)
        return scatter_pieces(self._blueprint, noise)

    def bernoulli(self, probability: float | Tensor) -> Tensor:
        """True in each run with that run's probability, [runs]."""
        return self.generator.uniform(dtype=torch.float64) < probability

    def integers(self, high: int, count: int) -> Tensor:
        """Draw `count` whole numbers below `high` for each run."""
        return self.generator.integers(high, count)

    def _design_at_random(self, seeds: Tensor) -> Tensor:
        design = self._design
        noise = uniform_from(seeds, design.layout_noise + design.num_steps)
        design.start(noise[:, : design.layout_noise])
        actions = (noise[:, design.layout_noise :].double() * design.num_actions).long()
        for action in actions.unbind(dim=1):
            design.place(action)
        return design.designs()


class BatchedLevelStream:
    """A new level of plain domain randomisation for every episode."""

    def __init__(self, blueprint: Blueprint, rng: RandomStreams, num_steps: int) -> None:
        self._levels = BatchedLevelGenerator(blueprint, rng, by_designer=False)
        self._blueprint, self._num_steps = blueprint, num_steps

    def tensors(self) -> dict[str, Tensor]:
        return self._levels.tensors()

    def as_source(self) -> "BatchedLevelStream":
        return self

    def first_levels(self, num_envs: int) -> Tensor:
        """Start a rollout. Returns a level for each environment."""
        seeds = splitmix64(self._levels.generator.seed(), self._num_steps * num_envs)
        self._seeds = seeds.view(-1, self._num_steps, num_envs)
        return self._levels.sample(num_envs)

    def on_offer(self) -> Tensor:
        """A level for each environment after each step."""
        runs, steps, envs = self._seeds.shape
        rows = torch.arange(steps * envs, device=self._seeds.device).view(steps, 1, envs)
        self._rows = rows.repeat(1, runs, 1)
        return self._levels.scatter(self._seeds.flatten()).unflatten(0, (runs, -1))

    def choose(self, step: int, done: Tensor) -> tuple[Tensor, None]:
        return self._rows[step], None

    def supply(self, run: int) -> Supply:
        """The seeds of one run's levels, for its compiled rollout."""
        blueprint, seeds = self._blueprint, self._seeds[run].numpy()
        room = np.empty(blueprint.inner_cells + 2)
        return Supply(
            scattering=Scattering(seeds, blueprint.blocks, blueprint.variable_blocks, room)
        )


class BatchedEditor:
    """ACCEL's random edits to mazes [runs, levels, side, side]."""

    def __init__(self, blueprint: Blueprint, *, redraw_start_direction: bool) -> None:
        self._blueprint, self._redraws = blueprint, redraw_start_direction

    def edit(self, levels: Tensor, edits: int, generator: RandomStreams) -> Tensor:
        """Return one child of each level, after `edits` random changes."""
        count, area = levels.shape[1], self._blueprint.inner_cells
        num_kinds = 3 + self._blueprint.edits_move_agent
        children = apply_edits(
            levels.flatten(0, 1),
            kinds=generator.integers(num_kinds, count, edits).flatten(0, 1),
            places=generator.integers(area, count, edits).flatten(0, 1),
            preferences=generator.uniform(count, 2, area).flatten(0, 1),
        ).view(levels.shape)
        return face(children, generator.integers(4, count)) if self._redraws else children
