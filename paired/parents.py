"""Which of the levels just replayed ACCEL edits."""

import torch
from torch import Tensor

from paired.level_buffer import level_ids
from paired.student import Lesson

EASY_PARENTS = 4


def lowest(keys: Tensor, count: int) -> Tensor:
    """The places of the `count` lowest of `keys`, [levels], the lowest first."""
    if keys.ndim != 1:
        raise ValueError(f"The keys have shape {tuple(keys.shape)}. Give one for each level.")
    return keys.argsort(stable=True)[:count]


def easy_parents(lesson: Lesson) -> Tensor:
    """Of the slots' first levels, the four lowest in mean return - mean |A|, repeated to fill them.

    A level is judged by the episodes that were played on it, in whichever slot.
    """
    rollout = lesson.rollout
    ids = torch.from_numpy(level_ids(rollout.level, leading=2)).to(rollout.done.device)
    distinct, group = ids.unique(return_inverse=True)

    def mean(values: Tensor, counted: Tensor) -> Tensor:
        sums, counts = (
            group.flatten().bincount(x.flatten()) for x in (values * counted, 1.0 * counted)
        )
        return sums / counts.clamp(min=1)

    everywhere = torch.ones_like(rollout.done)
    keys = mean(rollout.return_so_far, rollout.done) - mean(
        lesson.targets.advantage.abs(), everywhere
    )
    slots = torch.arange(ids.shape[1], device=ids.device)
    first_slot = slots.new_full(distinct.shape, len(slots)).scatter_reduce(
        0, group[0], slots, "amin"
    )
    candidates = (first_slot < len(slots)).nonzero()[:, 0]
    chosen = first_slot[candidates[lowest(keys[candidates], EASY_PARENTS)]]
    return rollout.level[0, chosen[slots % len(chosen)]]
