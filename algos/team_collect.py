"""Playing one rollout between the members of a team."""

from dataclasses import fields
from typing import Any

from torch import Tensor

from algos import team
from algos.collect import Collector, LevelSource
from algos.contract import Learner, Rollout
from envs.contract import Environment


def collector_for(env: Environment, learner: Learner) -> Collector[Environment]:
    """`env` has this member's share of the slots."""
    return (Collector if team.size() == 1 else TeamCollector)(env, learner)


class TeamCollector(Collector[Environment]):
    """Takes levels for all slots, plays its own, and returns the rollout of all."""

    @property
    def num_slots(self) -> int:
        return self.env.num_slots * team.size()

    def restart(self, levels: Tensor) -> None:
        """On levels for all slots, or for its own."""
        super().restart(
            levels[team.share(len(levels))] if len(levels) == self.num_slots else levels
        )

    def collect(
        self, num_steps: int, source: LevelSource | None = None, *, to_learn: bool = True
    ) -> Rollout:
        dealt = None if source is None else _Dealt(source)
        own = super().collect(num_steps, dealt, to_learn=to_learn)
        if dealt is not None:
            dealt.close()
        whole: dict[str, Any] = {
            field.name: team.side_by_side(
                getattr(own, field.name), int(field.name != "first_memory")
            )
            for field in fields(own)
            if field.name != "observation"
        }
        seen = {key: team.side_by_side(part, 1) for key, part in own.observation.items()}
        return Rollout(observation=seen, **whole)

    def state_dict(self) -> dict[str, Any]:
        return {"ranks": team.everyones(super().state_dict())}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if len(stored := state.get("ranks", [state])) != team.size():
            raise ValueError(f"This run has {len(stored)} ranks. Resume it with as many.")
        super().load_state_dict(stored[team.rank()])

    def _noise(self, num_steps: int) -> Tensor:
        return super()._noise(num_steps)[:, team.share(self.num_slots)]


class _Dealt:
    """A source's levels, dealt to the members in turn.

    Every round of dealing that any member reached counts as drawn, played by the others or not.
    """

    def __init__(self, source: LevelSource) -> None:
        self._source = source
        self._taken = 0

    def peek(self, count: int) -> Tensor:
        rounds = self._source.peek((self._taken + count) * team.size())
        return rounds[team.rank() :: team.size()][self._taken :]

    def advance(self, count: int) -> None:
        self._taken += count

    def close(self) -> None:
        self._source.advance(team.highest(self._taken) * team.size())
