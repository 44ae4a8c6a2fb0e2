"""A rollout's observations, stored so that a minibatch encodes each distinct one once."""

import numpy as np
import torch
from torch import Tensor

from envs.contract import Observation


class ObservationTable:
    """Observations by sample number, which is step * slots + slot.

    Args:
        observation: Each [steps, slots, ...].
        merge_equal: Look for equal observations. On a grid most steps repeat an earlier one.
    """

    def __init__(self, observation: Observation, *, merge_equal: bool) -> None:
        self._flat = {key: part.flatten(0, 1) for key, part in observation.items()}
        self._first_equal = _first_equal(self._flat) if merge_equal else None

    def select(self, samples: Tensor) -> tuple[Observation, Tensor]:
        """Observations to encode, and the row among them of each sample, shaped like `samples`."""
        if self._first_equal is None:
            wanted = samples.flatten()
            rows = torch.arange(len(wanted), device=samples.device).view(samples.shape)
        else:
            wanted, rows = self._first_equal[samples].unique(return_inverse=True)
        return {key: part.index_select(0, wanted) for key, part in self._flat.items()}, rows


def _first_equal(observation: Observation) -> Tensor:
    """For each sample, the first one with the same bytes."""
    parts = [
        part.reshape(len(part), -1).cpu().numpy().view(np.uint8) for part in observation.values()
    ]
    joined = np.concatenate(parts, axis=1)
    keys = joined.view(f"V{joined.shape[1]}").ravel().tolist()
    first: dict[bytes, int] = {}
    found = np.fromiter(map(first.setdefault, keys, range(len(keys))), dtype=np.int64)
    return torch.from_numpy(found).to(next(iter(observation.values())).device)
