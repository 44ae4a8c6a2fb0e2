"""The games, their time limits and their modes."""

GAMES = (
    *("bigfish", "bossfight", "caveflyer", "chaser", "climber", "coinrun", "dodgeball", "fruitbot"),
    *("heist", "jumper", "leaper", "maze", "miner", "ninja", "plunder", "starpilot"),
)
_TIME_LIMITS = {"bigfish": 6000, "bossfight": 4000, "plunder": 4000, "leaper": 500, "maze": 500}
_EXTRA_MODES = {
    "extreme": ("chaser", "dodgeball", "leaper", "starpilot"),
    "memory": ("caveflyer", "dodgeball", "heist", "jumper", "maze", "miner"),
}


def time_limit(game: str) -> int:
    return _TIME_LIMITS.get(game, 1000)


def modes(game: str) -> list[str]:
    return ["easy", "hard", *(mode for mode, games in _EXTRA_MODES.items() if game in games)]
