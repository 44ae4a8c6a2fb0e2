"""The maze student and the adversary for many runs at once, each run with its own weights.

A run's weights are one row of a tensor [runs, parameters], in the order of the ordinary network's
`parameters()`. These classes compute what that network would, so its checkpoints stay ordinary.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeGuard

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gradus.kernels import compiling
from gradus.models.actor_critic import ActorCritic
from gradus.models.designer import DesignerPolicy
from gradus.models.distributions import Categorical
from gradus.models.grid_encoders import MazeEncoder
from gradus.models.lstm_scan import lstm_cell, lstm_scan

Observation = dict[str, Tensor]
# From weights to the logits [runs, steps, envs, actions] and values [runs, steps, envs].
Predictor = Callable[[Tensor], tuple[Tensor, Tensor]]

_DIRECTIONS = 4


class Predicting(Protocol):
    """What a learner needs of a network: the names of its weights, and its predictions."""

    def named(self, weights: Tensor) -> dict[str, Tensor]:
        """Views of `weights`, [..., parameters], under the names of the network's parameters."""

    def predictor(self, observation: Observation, done: Tensor) -> Predictor:
        """Return a function from weights to predictions on recorded steps [runs, steps, envs]."""


class BatchedNetwork:
    """The base class of batched networks, which maps a row of weights to named parameters."""

    def __init__(self, network: nn.Module) -> None:
        self._shapes = {name: weight.shape for name, weight in network.named_parameters()}
        self.num_weights = sum(shape.numel() for shape in self._shapes.values())

    def named(self, weights: Tensor) -> dict[str, Tensor]:
        """Views of `weights`, [..., parameters], under the names of the network's parameters."""
        parts = weights.split([shape.numel() for shape in self._shapes.values()], dim=-1)
        pairs = zip(self._shapes.items(), parts, strict=True)
        return {name: part.unflatten(-1, shape) for (name, shape), part in pairs}


class StudentLayers(NamedTuple):
    """The student's weights, rearranged so that each layer is one product.

    All are [runs, outputs, inputs], and a bias has one input.
    """

    encoder: Tensor  # From the image and the one-hot direction to features, before the ReLU.
    input_gates: Tensor  # From those features to the LSTM's gates, biases included.
    recurrent_gates: Tensor
    heads: Tensor  # The first layers of the actor and of the critic, side by side.
    output: Tensor  # To the logits, followed by the value.
    heads_bias: Tensor
    output_bias: Tensor


@dataclass(frozen=True, kw_only=True)
class StudentMatrices:
    """`StudentLayers` as [runs, inputs, outputs], with the features padded for tensor cores."""

    encoder: Tensor
    gates: Tensor  # From the features, followed by the hidden state.
    heads: Tensor
    heads_bias: Tensor
    output: Tensor
    output_bias: Tensor


def is_maze_student(policy: object) -> TypeGuard[ActorCritic]:
    """Whether a policy is the network that `BatchedStudentNetwork` computes."""
    return (
        type(policy) is ActorCritic
        and type(policy.encoder) is MazeEncoder
        and isinstance(getattr(policy.memory, "rnn", None), nn.LSTM)
        and type(policy.distribution) is Categorical
        and policy.state_dict().get("critics.0.2.bias", torch.zeros(0)).shape == (1,)
        and len(policy.critics) == 1
    )


class BatchedStudentNetwork(BatchedNetwork):
    """The batched form of `ActorCritic` with the maze encoder and an LSTM.

    The 3 x 3 convolution of so small an image is done as one dense product. The one-hot direction
    passes through that product unchanged, and also carries the biases of the first two layers.
    """

    def __init__(self, network: ActorCritic, view_size: int, device: torch.device) -> None:
        super().__init__(network)
        self.units = self._shapes["memory.rnn.weight_hh_l0"][1]
        self._observes_direction = network.encoder.observes_direction
        channels = self._shapes["encoder.convolution.bias"][0]
        self._encoder_layout = _convolution_layout(view_size, channels).T.contiguous().to(device)
        # One column more than there are directions makes the input's width a multiple of four.
        self._one_hot = torch.eye(_DIRECTIONS, _DIRECTIONS + 1, device=device)

    def layers(self, weights: Tensor) -> StudentLayers:
        """Rearrange weights [runs, parameters]. Gradients flow back through the result."""
        named, runs = self.named(weights), len(weights)
        kernel, bias = (named[f"encoder.convolution.{part}"] for part in ("weight", "bias"))
        zero = weights.new_zeros(runs, 1)
        entries = torch.cat([zero, zero + 1, bias, kernel.flatten(1) / 10], dim=1)
        layout = self._encoder_layout
        encoder = entries.gather(1, layout.view(1, -1).expand(runs, -1)).view(runs, *layout.shape)

        direction = named["encoder.direction.weight"]
        if not self._observes_direction:
            direction = direction.sum(dim=2, keepdim=True).expand_as(direction)
        direction = direction + named["encoder.direction.bias"][..., None]
        from_image, from_direction = named["memory.rnn.weight_ih_l0"].split(
            [len(layout) - _DIRECTIONS, direction.shape[1]], dim=2
        )
        gate_bias = named["memory.rnn.bias_ih_l0"] + named["memory.rnn.bias_hh_l0"]

        def both_heads(parameter: str) -> Tensor:
            return torch.cat([named[f"actor.{parameter}"], named[f"critics.0.{parameter}"]], dim=1)

        actor, critic = named["actor.2.weight"], named["critics.0.2.weight"]
        size = actor.shape[2]
        return StudentLayers(
            encoder=encoder,
            input_gates=torch.cat(
                [from_image, from_direction @ direction + gate_bias[..., None]], dim=2
            ),
            recurrent_gates=named["memory.rnn.weight_hh_l0"],
            heads=both_heads("0.weight"),
            output=torch.cat([F.pad(actor, (0, size)), F.pad(critic, (size, 0))], dim=1),
            heads_bias=both_heads("0.bias")[..., None],
            output_bias=both_heads("2.bias")[..., None],
        )

    def matrices(self, weights: Tensor) -> StudentMatrices:
        """Rearrange weights [runs, parameters] for `act`. Gradients flow back through that."""
        layers = StudentLayers(*(layer.mT for layer in self.layers(weights)))
        padding = -layers.encoder.shape[2] % 16
        from_features = F.pad(layers.input_gates, (0, 0, 0, padding))
        return StudentMatrices(
            encoder=F.pad(layers.encoder, (0, padding)).contiguous(),
            gates=torch.cat([from_features, layers.recurrent_gates], dim=1).contiguous(),
            heads=layers.heads.contiguous(),
            heads_bias=layers.heads_bias,
            output=layers.output.contiguous(),
            output_bias=layers.output_bias,
        )

    def act(
        self, matrices: StudentMatrices, observation: Observation, hidden: Tensor, cell: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Take one step in [runs, envs] environments.

        Returns:
            The logits with the value appended, the LSTM's hidden state, and its cell state.
        """
        inputs = self._inputs(observation["image"].flatten(2), observation["direction"])
        features = torch.bmm(inputs, matrices.encoder).relu_()
        hidden, cell = lstm_cell(matrices.gates, features, hidden, cell)
        return _heads(matrices, hidden), hidden, cell

    def predictor(self, observation: Observation, done: Tensor) -> Predictor:
        keep = F.pad(~done[:, :-1], (0, 0, 1, 0))
        inputs = self._inputs(observation["image"].flatten(3), observation["direction"])

        def predict(weights: Tensor) -> tuple[Tensor, Tensor]:
            matrices = self.matrices(weights)
            features = torch.bmm(inputs.flatten(1, 2), matrices.encoder).relu_()
            hidden = lstm_scan(matrices.gates, features.view(*done.shape, -1), keep)
            outputs = _heads(matrices, hidden.flatten(1, 2)).view(*done.shape, -1)
            return outputs[..., :-1], outputs[..., -1]

        return predict

    def _inputs(self, image: Tensor, direction: Tensor) -> Tensor:
        return torch.cat([image.float(), F.embedding(direction, self._one_hot)], dim=-1)


def _heads(matrices: StudentMatrices, hidden: Tensor) -> Tensor:
    layer = torch.baddbmm(matrices.heads_bias, hidden, matrices.heads).tanh_()
    return torch.baddbmm(matrices.output_bias, layer, matrices.output)


def _convolution_layout(side: int, channels: int) -> Tensor:
    """For each entry of the dense encoder, its index into [0, 1, the biases, the kernel]."""
    kernel = 2 + channels + torch.arange(channels * 27).view(channels, 3, 3, 3)
    layout = torch.zeros(side, side, 3, side - 2, side - 2, channels, dtype=torch.long)
    for x, y in np.ndindex(side - 2, side - 2):
        layout[x : x + 3, y : y + 3, :, x, y] = kernel.permute(2, 3, 1, 0)
    from_image = F.pad(layout.view(3 * side * side, -1), (0, _DIRECTIONS))
    biases = (2 + torch.arange(channels)).repeat(_DIRECTIONS, (side - 2) ** 2)
    from_direction = torch.cat([biases, torch.eye(_DIRECTIONS, dtype=torch.long)], dim=1)
    return F.pad(torch.cat([from_image, from_direction]), (0, 0, 0, 1))


class BatchedAdversaryNetwork(BatchedNetwork):
    """The batched form of `DesignerPolicy`.

    A CPU takes the runs in turn, and applies the wide layer only to what a step changed. A GPU
    takes them together, and applies it densely, since the changes have no fixed shape.
    """

    def __init__(self, network: DesignerPolicy) -> None:
        super().__init__(network)
        self.state_size = network.initial_state(0).shape[1]
        self._module = _Calls(copy.deepcopy(network).to("meta"))

    def act(
        self, weights: Tensor, observation: Observation, hidden_state: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Take one step of [runs, envs]. Return the logits, values and next hidden state."""
        return self._map("act", weights, observation, hidden_state)

    def predictor(self, observation: Observation, done: Tensor) -> Predictor:
        what = "by_changes" if compiling.runs_on(done.device) else "densely"
        return lambda weights: self._map(what, weights, observation, done)

    def _map(self, what: str, weights: Tensor, observation: Observation, other: Tensor) -> Any:
        call = partial(self._call, what)
        if what != "by_changes":
            return torch.vmap(call)(self.named(weights), observation, other)
        rows = [weights.squeeze(0)] if len(weights) == 1 else weights.unbind()
        results = [
            call(self.named(row), {key: x[run] for key, x in observation.items()}, other[run])
            for run, row in enumerate(rows)
        ]
        return tuple(torch.stack(outputs) for outputs in zip(*results, strict=True))

    def _call(self, what: str, named: dict[str, Tensor], *arguments: Any) -> Any:
        parameters = {f"policy.{name}": weight for name, weight in named.items()}
        return torch.func.functional_call(self._module, parameters, (what, *arguments))


class _Calls(nn.Module):
    """Lets `functional_call` reach the three ways in which one run's adversary is computed."""

    def __init__(self, policy: DesignerPolicy) -> None:
        super().__init__()
        self.policy = policy

    def forward(self, what: str, observation: Observation, other: Tensor) -> tuple[Tensor, ...]:
        if what == "act":
            decision = self.policy.act(observation, other, None)
            return decision.logits, decision.values[..., 0], decision.hidden_state
        done, hidden_state = other, self.policy.initial_state(other.shape[1])
        flat = {key: part.flatten(0, 1) for key, part in observation.items()}
        rows = torch.arange(done.numel(), device=done.device).view(done.shape)
        predicted = self.policy(flat, rows, hidden_state, done, by_changes=what == "by_changes")
        return predicted.logits, predicted.values[..., 0]
