"""Playing and predicting in compiled code, which is how the students of a batch do it on a CPU.

A rollout leaves its activations on each run's tape, so it is also PPO's first forward pass.
"""

from collections.abc import Iterable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from gradus.algos.masks import Subset
from gradus.algos.progress import report_progress
from gradus.envs.grid.mazes.batched import BatchedMazes
from gradus.envs.grid.rules import Action
from gradus.errors import InputError
from gradus.kernels.compiling import Array, in_threads
from gradus.kernels.products import multiplies_correctly
from gradus.kernels.units import Unit
from gradus.models import compiled_student
from gradus.models.batched import BatchedStudentNetwork, Observation, Predictor
from gradus.models.compiled_student import CompiledNetwork, layers_of_run
from gradus.models.schedule import Schedule
from gradus.training.batched.play import NextLevels, Played
from gradus.training.batched.rollout_kernel import Episodes, Record, Supply, play


class CompiledPlayer:
    """Does what `play.PlainPlayer` does, for one run after another on each of torch's threads.

    Args:
        rollout_shape: The steps and the environments of a rollout.
    """

    def __init__(
        self,
        mazes: BatchedMazes,
        network: BatchedStudentNetwork,
        unit: Unit,
        *,
        runs: int,
        rollout_shape: tuple[int, int],
    ) -> None:
        if not multiplies_correctly(unit):
            raise InputError(
                f"Products in {unit.name} are wrong on this machine. Pass --precision float32."
            )
        self._mazes, self._tables, self._network = mazes, mazes.tables(), network
        steps, envs = rollout_shape
        # An episode that is cut adds one history to those of the steps.
        self._capacity = envs * (steps + steps // mazes.blueprint.time_limit + 1)
        like = network.layers(torch.zeros(1, network.num_weights))
        report = partial(report_progress, "rows of the network computed")
        self._make = partial(CompiledNetwork, unit, like, report=report)
        self._of_run = [self._make(self._capacity) for _ in range(runs)]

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
        runs, numbers = Subset(active), active.nonzero()[:, 0].tolist()
        layers = self._network.layers(runs.take(weights))
        image_shape = (*noise.shape[1:], *self._mazes.view_shape, 3)

        def of_run(place: int) -> Played:
            run = numbers[place]
            network, supply = self._of_run[run], then.supply(run) if then else Supply()
            episodes = self._start(network, layers_of_run(layers, place), levels[run])
            cuts = (cut_at_time_limits, True)
            record = self._play(network, episodes, noise[run].numpy(), supply, cuts)
            network.is_current = True

            outputs, area = network.outputs_of(record.history), self._tables.window.shape[1]
            next_value = network.outputs_of(record.cut_history)[..., -1]
            np.copyto(next_value[:-1], outputs[1:, :, -1], where=~record.done[:-1])
            codes = _codes(network).take(network.tape.observation[record.history], axis=0)
            observation = {
                "image": codes[..., : 3 * area].reshape(image_shape),
                "direction": codes[..., 3 * area : 3 * area + 4].argmax(axis=-1),
                "history": record.history + np.int64(run * len(network.tape.depth)),
            }
            return Played(
                observation={key: torch.from_numpy(x) for key, x in observation.items()},
                outputs=torch.from_numpy(outputs),
                next_value=torch.from_numpy(next_value),
                **{
                    name: torch.from_numpy(getattr(record, name))
                    for name in ("action", "solved", "done", "time", "cells")
                },
            )

        return runs.expand(Played.of_runs(in_threads(of_run, range(len(numbers)))))

    def count_outcomes(self, weights: Tensor, levels: Tensor, noise: Iterable[Tensor]) -> Tensor:
        layers, (runs, envs) = self._network.layers(weights), levels.shape[:2]
        steps = max(1, self._capacity // envs)
        networks = [self._make((steps + 1) * envs) for _ in range(runs)]
        states = [
            self._start(network, layers_of_run(layers, run), levels[run])
            for run, network in enumerate(networks)
        ]
        counts = np.zeros((3, runs, envs), np.float32)

        def of_run(run: int, noise: Array) -> None:
            network, episodes = networks[run], states[run]
            record = self._play(network, episodes, noise[run], Supply(), (False, False))
            counts[:, run] += np.sum([record.solved, record.done, record.solved * record.time], 1)
            episodes.history[:] = network.restart(episodes.history) * (episodes.history > 0)

        for chunk in noise:
            for part in chunk.split(steps, dim=1):
                in_threads(partial(of_run, noise=part.numpy()), range(runs))
        return torch.from_numpy(counts)

    def named(self, weights: Tensor) -> dict[str, Tensor]:
        return self._network.named(weights)

    def predictor(self, observation: Observation, done: Tensor) -> Predictor:
        """Return a function from weights to predictions on steps of each run's last rollout."""
        passes = []
        for of_run in observation["history"].numpy():
            run, histories = np.divmod(of_run, len(self._of_run[0].tape.depth))
            network = self._of_run[run[0, 0]]
            passes.append((network, Schedule(network.tape, histories, network.unit.rows)))

        def predict(weights: Tensor) -> tuple[Tensor, Tensor]:
            outputs = compiled_student.predict(self._network.layers(weights), passes)
            return outputs[..., :-1], outputs[..., -1]

        return predict

    def _start(self, network: CompiledNetwork, layers: list[Array], levels: Tensor) -> Episodes:
        network.load(layers)
        network.restart(np.zeros(0, np.int32))
        cells, pose = (tensor.numpy() for tensor in self._mazes.load(levels))
        return Episodes(cells, pose, np.zeros_like(pose), np.zeros(len(pose), np.int32))

    def _play(
        self,
        network: CompiledNetwork,
        episodes: Episodes,
        noise: Array,
        supply: Supply,
        cuts: tuple[bool, bool],
    ) -> Record:
        steps, envs = noise.shape
        record = Record(
            history=np.zeros((steps, envs), np.int32),
            cut_history=np.zeros((steps, envs), np.int32),
            action=np.zeros((steps, envs), np.int64),
            solved=np.zeros((steps, envs), np.bool_),
            done=np.zeros((steps, envs), np.bool_),
            time=np.zeros((steps, envs), np.int64),
            cells=np.empty((steps * cuts[1], *episodes.cells.shape), np.uint8),
        )
        student = (network.unit, network.work, network.weights, network.tape, network.seen)
        room = (_codes(network), np.zeros(envs + 1, np.int64), np.zeros(len(Action), np.float32))
        at_a_time = max(1, network.rows_at_a_time // envs)
        for first in range(0, steps, at_a_time):
            span = (first, min(first + at_a_time, steps))
            play(*student, self._tables, episodes, supply, record, noise, span, cuts, room)
            report_progress("steps played", envs * (span[1] - first))
        return record


def _codes(network: CompiledNetwork) -> Array:
    """The bytes of the image and the one-hot direction of each observation on the tape."""
    return network.seen.observations.rows.view(np.uint8)
