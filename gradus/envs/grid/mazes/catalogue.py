"""The named mazes: those that can be designed, and those that test or validate an agent."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Blueprint:
    """The size, the wall budget and the rules of a maze that an adversary can design."""

    side: int = 15
    blocks: int = 50
    time_limit: int = 250
    # The order of placing is blocks, goal, agent if true, and goal, agent, blocks if false.
    goal_last: bool = True
    variable_blocks: bool = False  # If true, the first action also chooses the number of blocks.
    goal_noise: float = 0.0  # With this probability, the goal goes to a random cell instead.
    see_through_walls: bool = True
    edits_move_agent: bool = True
    key_and_door: bool = False  # If true, a locked door and then its key are placed last.

    @property
    def design_steps(self) -> int:
        """The length of a design episode: one step for each block and for each other piece."""
        return self.blocks + (4 if self.key_and_door else 2)

    @property
    def inner_cells(self) -> int:
        """The number of cells inside the outer wall."""
        return (self.side - 2) ** 2


@dataclass(frozen=True, kw_only=True)
class FloorPlan:
    """A square of rooms with doors between them. Rooms of one cell make a maze of corridors."""

    rooms: int  # along one side
    room_side: int = 1
    winding: float = 0.5  # At 1 the routes are long, and at 0 they branch into short dead ends.
    extra_doors: float = 0.0  # The chance of a door in a wall that needs none, which makes a loop.
    see_through_walls: bool = True
    steps_per_cell: float = 2.0

    @property
    def side(self) -> int:
        """The number of cells along one side, with the outer wall."""
        return self.rooms * (self.room_side + 1) + 1

    @property
    def time_limit(self) -> int:
        """The number of steps after which an episode ends unsolved."""
        return round(self.steps_per_cell * self.side**2)


def _named(name: str) -> str:
    return f"MultiGrid-{name}-v0"


def _with_key(*, side: int, blocks: int, time_limit: int) -> Blueprint:
    return Blueprint(
        side=side, blocks=blocks, time_limit=time_limit, edits_move_agent=False, key_and_door=True
    )


_BLUEPRINTS = {
    "Adversarial": Blueprint(goal_last=False),
    "NoisyAdversarial": Blueprint(goal_last=False, goal_noise=0.3),
    "MediumAdversarial": Blueprint(side=10, blocks=30, time_limit=200, goal_last=False),
    "MiniAdversarial": Blueprint(side=6, blocks=7, time_limit=50, goal_last=False),
    "MiniGoalLastAdversarial": Blueprint(side=6, blocks=7, time_limit=50),
    "GoalLastAdversarial": Blueprint(),
    "GoalLastOpaqueWallsAdversarial": Blueprint(see_through_walls=False),
    "GoalLastFewerBlocksAdversarial": Blueprint(blocks=25),
    "GoalLastFewerBlocksOpaqueWallsAdversarial": Blueprint(blocks=25, see_through_walls=False),
    "GoalLastVariableBlocksAdversarialEnv": Blueprint(blocks=60, variable_blocks=True),
    "GoalLastVariableBlocksAdversarialEnv-Edit": Blueprint(
        blocks=60, variable_blocks=True, edits_move_agent=False
    ),
    "GoalLastEmptyAdversarialEnv-Edit": Blueprint(blocks=0, edits_move_agent=False),
    # These two are named after their random levels, which have half of a design's blocks.
    "Random50Blocks": Blueprint(blocks=100),
    "Random75Blocks": Blueprint(blocks=150),
    # The three mazes of the published experiments, with half the area and the same density.
    "SmallFewerBlocksAdversarial": Blueprint(side=11, blocks=12, time_limit=120),
    "SmallVariableBlocksAdversarial": Blueprint(
        side=11, blocks=29, time_limit=120, variable_blocks=True
    ),
    "SmallEmptyAdversarial-Edit": Blueprint(
        side=11, blocks=0, time_limit=120, edits_move_agent=False
    ),
    # The first is the maze of Mead et al. (2025). The others have about its density of blocks.
    "KeyAdversarial": _with_key(side=15, blocks=60, time_limit=250),
    "KeyAdversarial17": _with_key(side=19, blocks=103, time_limit=250),
    "KeyAdversarial21": _with_key(side=23, blocks=157, time_limit=250),
    "SmallKeyAdversarial": _with_key(side=11, blocks=29, time_limit=120),
    "MiniKeyAdversarial": _with_key(side=6, blocks=5, time_limit=50),
}
DESIGNED = {_named(name): blueprint for name, blueprint in _BLUEPRINTS.items()}
PERFECT_SIDES = {
    _named(f"PerfectMaze{size}"): side
    for size, side in {"Small": 11, "Medium": 21, "Large": 51, "XL": 101}.items()
}
# Settings are chosen on these, so that the published test mazes have no say in them.
VALIDATION = {
    _named(f"Validation{name}"): plan
    for name, plan in {
        "Winding": FloorPlan(rooms=8, winding=1),
        "Branching": FloorPlan(rooms=12, winding=0),
        "Loops": FloorPlan(rooms=8, extra_doors=0.15),
        "Rooms": FloorPlan(rooms=5, room_side=3, extra_doors=0.3),
        "Halls": FloorPlan(
            rooms=3, room_side=5, extra_doors=1, see_through_walls=False, steps_per_cell=0.5
        ),
        "Large": FloorPlan(rooms=20),
    }.items()
}
# The layouts are those of Dennis et al. (2020) and Jiang et al. (2021). Those with a key are
# the test levels of Mead et al. (2025).
DRAWN = {
    _named(path.stem): path for path in sorted(Path(__file__).with_name("drawn").glob("*.txt"))
}
