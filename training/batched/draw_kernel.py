"""The Triton version of `buffer_kernels.draw_in_turn`."""

import triton
import triton.language as tl
from torch import Tensor


@triton.jit  # type: ignore[untyped-decorator]
def draw_kernel(
    wanted: tl.tensor,
    quantile: tl.tensor,
    size: tl.tensor,
    rows: tl.tensor,
    last_drawn: tl.tensor,
    draws: tl.tensor,
    ENVS: tl.constexpr,
    CAPACITY: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """One program makes the draws of one run, with its whole buffer's ages in registers."""
    run = tl.program_id(0).to(tl.int64)
    row = tl.arange(0, BLOCK)
    filled = tl.load(size + run)
    held = row < filled
    last = tl.load(last_drawn + run * CAPACITY + row, mask=row < CAPACITY, other=0)
    count = tl.load(draws + run)
    for env in range(ENVS):
        at = run * ENVS + env
        if tl.load(wanted + at) != 0:
            chosen = tl.load(rows + at)
            point = tl.load(quantile + at)
            if point >= 0:
                staleness = tl.where(held, count - last, 0)
                total = tl.sum(staleness, axis=0)
                target = (point * total.to(tl.float64)).to(tl.int64)
                below = tl.sum((tl.cumsum(staleness, axis=0) <= target).to(tl.int64), axis=0)
                chosen = tl.where(total == 0, (point * filled.to(tl.float64)).to(tl.int64), below)
                tl.store(rows + at, chosen)
            count += 1
            last = tl.where(row == chosen, count, last)
    # Every thread must have read the old count before one of them writes the new one.
    tl.debug_barrier()
    tl.store(last_drawn + run * CAPACITY + row, last, mask=row < CAPACITY)
    tl.store(draws + run, count)


def draw_in_turn(
    wanted: Tensor, quantile: Tensor, size: Tensor, rows: Tensor, last_drawn: Tensor, draws: Tensor
) -> None:
    """Launch the kernel once for each run. All the tensors must be contiguous."""
    (runs, envs), capacity = wanted.shape, last_drawn.shape[1]
    block = triton.next_power_of_2(capacity)
    draw_kernel[(runs,)](
        wanted, quantile, size, rows, last_drawn, draws, envs, capacity, block, num_warps=8
    )
