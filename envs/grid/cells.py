"""Everything that a grid cell can hold, numbered so that a cell is one byte."""

from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from torch import Tensor


class Kind(IntEnum):
    """MiniGrid's object codes."""

    UNSEEN = 0
    EMPTY = 1
    WALL = 2
    FLOOR = 3
    DOOR = 4
    KEY = 5
    BALL = 6
    BOX = 7
    GOAL = 8
    LAVA = 9
    AGENT = 10


RED, GREEN, BLUE, PURPLE, YELLOW, GREY = COLOURS = range(6)
OPEN, CLOSED, LOCKED = DOOR_STATES = range(3)


class Cell(NamedTuple):
    """The agent observes the first three fields."""

    kind: int
    colour: int = RED
    state: int = 0  # of a door; the agent's direction: 0 right, 1 down, 2 left, 3 up
    key_inside: int | None = None  # colour of the key in a box
    target: bool = False  # picking it up, or opening it, solves the level


CELLS: tuple[Cell, ...] = (
    Cell(Kind.UNSEEN),
    Cell(Kind.EMPTY),
    Cell(Kind.LAVA),
    *(Cell(Kind.AGENT, RED, direction) for direction in range(4)),
    *(Cell(kind, colour) for kind in (Kind.WALL, Kind.FLOOR, Kind.GOAL) for colour in COLOURS),
    *(Cell(Kind.BOX, colour, key_inside=key) for colour in COLOURS for key in COLOURS),
    *(
        Cell(kind, colour, state, target=target)
        for kind in (Kind.KEY, Kind.BALL, Kind.BOX, Kind.DOOR)
        for colour in COLOURS
        for state in (DOOR_STATES if kind == Kind.DOOR else (0,))
        for target in (False, True)
    ),
)
CODES: dict[Cell, int] = {cell: code for code, cell in enumerate(CELLS)}

UNSEEN = CODES[Cell(Kind.UNSEEN)]
EMPTY = CODES[Cell(Kind.EMPTY)]
WALL = CODES[Cell(Kind.WALL, GREY)]
GOAL = CODES[Cell(Kind.GOAL, GREEN)]
AGENT = CODES[Cell(Kind.AGENT)]  # plus its direction


def is_agent(codes: "Tensor") -> "Tensor":
    return (codes >= AGENT) & (codes < AGENT + 4)
