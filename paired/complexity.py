"""How varied a student's behaviour is."""

from collections.abc import Sequence

from torch import Tensor


def lempel_ziv(symbols: Sequence[int]) -> int:
    """The number of phrases, each the shortest stretch that is not yet a phrase (LZ78)."""
    phrases: set[tuple[int, ...]] = set()
    phrase: tuple[int, ...] = ()
    for symbol in symbols:
        phrase += (symbol,)
        if phrase not in phrases:
            phrases.add(phrase)
            phrase = ()
    return len(phrases)


def action_complexity(*, action: Tensor, done: Tensor) -> float | None:
    """The mean `lempel_ziv` of finished episodes, in [steps, slots] tensors that begin with one."""
    counts = []
    for actions, ends in zip(action.T.tolist(), done.T.cpu(), strict=True):
        stops = (ends.nonzero()[:, 0] + 1).tolist()
        counts += [lempel_ziv(actions[a:b]) for a, b in zip([0, *stops], stops, strict=False)]
    return sum(counts) / len(counts) if counts else None
