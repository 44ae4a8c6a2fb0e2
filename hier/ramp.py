"""The pacing function of the predefined schedules."""

_POWERS = {"linear": 1.0, "sqrt": 0.5, "quad": 2.0}


def ramp(profile: str, progress: float, *, start: float = 0.0, end: float) -> float:
    """0 until `progress` reaches `start`, and 1 from `end`."""
    return min(1.0, max(0.0, (progress - start) / (end - start))) ** _POWERS[profile]
