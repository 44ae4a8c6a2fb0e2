"""An encoder of your own: `--network examples/own_network.py:Embedded --embedding_size 8`."""

import math

from torch import Tensor, nn


class Embedded(nn.Module):
    """Embeds the kind of thing in each cell of a grid, then mixes all cells."""

    def __init__(
        self, shapes: dict[str, tuple[int, ...]], *, embedding_size: int = 4, hidden_size: int
    ) -> None:
        super().__init__()  # hidden_size is a flag already, so this is the run's own value
        cells = math.prod(shapes["image"][:2])
        self.embedding = nn.Embedding(11, embedding_size)
        self.dense = nn.Linear(cells * embedding_size, hidden_size)

    def forward(self, observation: dict[str, Tensor]) -> Tensor:
        kinds = observation["image"][..., 0].long()
        return self.dense(self.embedding(kinds).flatten(1)).relu()
