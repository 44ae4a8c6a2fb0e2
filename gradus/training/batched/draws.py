"""Drawing levels from the buffers of a batch of runs, one after another.

Each draw makes its level fresh and every other level staler, so the next draw by staleness depends
on it. That sequence is a torch operator. `buffer_kernels.py` has the version that a CPU runs, and
`gpu_buffer.py` the Triton version that a GPU runs.
"""

import torch
from torch import Tensor

from gradus.training.batched import buffer_kernels


def draw_in_turn(
    wanted: Tensor, quantile: Tensor, size: Tensor, rows: Tensor, last_drawn: Tensor, draws: Tensor
) -> None:
    """Draw a buffer row for each environment that wants one, in order, and record the draws.

    All the tensors must be contiguous. The last three are changed in place.

    Args:
        wanted: Which environments draw, [runs, envs].
        quantile: Where in [0, 1) each draws from the staleness distribution, or a negative number
            if it draws by score, [runs, envs].
        size: The number of rows that hold a level, [runs]. A run with none draws nothing.
        rows: The row that each gets if it draws by score, and afterwards its draw, [runs, envs].
        last_drawn: The value of `draws` just after each row's last draw, [runs, capacity].
        draws: The number of draws so far, [runs].
    """
    torch.ops.gradus.draw_in_turn(wanted, quantile, size, rows, last_drawn, draws)


def _compiled(*tensors: Tensor) -> None:
    buffer_kernels.draw_in_turn(*(tensor.numpy() for tensor in tensors))


def _in_triton(*tensors: Tensor) -> None:
    from gradus.training.batched import gpu_buffer

    gpu_buffer.draw_in_turn(*tensors)


_library = torch.library.Library("gradus", "FRAGMENT")
_library.define(
    "draw_in_turn(Tensor wanted, Tensor quantile, Tensor size, Tensor(a!) rows, "
    "Tensor(b!) last_drawn, Tensor(c!) draws) -> ()"
)
_library.impl("draw_in_turn", _compiled, "CPU")
_library.impl("draw_in_turn", _in_triton, "CUDA")
_library.impl("draw_in_turn", lambda *tensors: None, "Meta")
