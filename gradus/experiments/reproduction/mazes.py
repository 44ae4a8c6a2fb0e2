"""The maze experiments of Jiang et al. (2021) and Parker-Holder et al. (2022).

The published figures are summaries of the results that `facebookresearch/dcd` reports.
"""

from dataclasses import replace

from gradus.analysis.statistics.verdicts import Published
from gradus.experiments.reproduction.paper import Paper, Row

_SEVEN_MAZES = (
    *("MultiGrid-SixteenRooms-v0", "MultiGrid-Labyrinth-v0", "MultiGrid-Labyrinth2-v0"),
    *("MultiGrid-Maze-v0", "MultiGrid-Maze2-v0", "MultiGrid-SmallCorridor-v0"),
    "MiniGrid-SimpleCrossingS11N5-v0",
)
TWELVE_MAZES = (
    *_SEVEN_MAZES,
    *("MultiGrid-SixteenRoomsFewerDoors-v0", "MultiGrid-Maze3-v0", "MultiGrid-LargeCorridor-v0"),
    *("MultiGrid-PerfectMazeMedium-v0", "MiniGrid-FourRooms-v0"),
)

# What `--preset small` changes. A row takes only the flags that have an effect on it.
_SMALL = {
    "recurrent_hidden_size": 32,
    "observe_direction": True,
    "num_steps": 128,
    "ppo_epoch": 3,
    "adv_ppo_epoch": 3,
    "lr": 0.003,
    "gamma": 0.99,
    "entropy_coef": 0.03,
    "level_replay_strategy": "grounded_signed_value_loss",
    "level_replay_temperature": 1.0,
    "level_replay_seed_buffer_size": 512,
    "base_levels": "batch",
    "num_edits": 20,
    "log_interval": 20,
    "weight_log_interval": 50,
    "checkpoint_interval": 100,
    "test_interval": 0,
}
_HAVE_AN_ADVERSARY = ("minimax", "paired", "repaired")  # Their runs take three times as long.
_SMALL_STEPS = 1000 * 32 * 128
_SMALL_UPDATES = 800
# At its published size, TRACED's transition model would take most of a small run's time.
SMALL_TRANSITION_MODEL = {
    "transition_hidden_size": 16,
    "transition_batch_episodes": 32,
    "transition_lr": 0.001,
}


def _with_25_blocks(name: str, title: str, mean: float, deviation: float, iqm: float) -> Row:
    small = {"env_name": "MultiGrid-SmallFewerBlocksAdversarial-v0", "num_env_steps": _SMALL_STEPS}
    return Row(
        name=f"25_blocks/{name}",
        title=f"{title}, 25 blocks",
        grid=f"minigrid/25_blocks/{name}",
        budget_flag="num_env_steps",
        test_env_names=_SEVEN_MAZES,
        published=Published(mean=mean, deviation=deviation, runs=10, interquartile_mean=iqm),
        baseline=None if name == "dr" else "25_blocks/dr",
        small=_SMALL | small,
        small_trials=range(2 if name in _HAVE_AN_ADVERSARY else 8),
    )


def _with_60_blocks(name: str, title: str, mean: float, deviation: float, iqm: float) -> Row:
    maze = "SmallEmptyAdversarial-Edit" if name == "accel" else "SmallVariableBlocksAdversarial"
    small = {"env_name": f"MultiGrid-{maze}-v0", "num_student_updates": _SMALL_UPDATES}
    return Row(
        name=f"60_blocks/{name}",
        title=f"{title}, 60 blocks",
        grid=f"minigrid/60_blocks/{name}",
        budget_flag="num_student_updates",
        test_env_names=TWELVE_MAZES,
        published=Published(mean=mean, deviation=deviation, runs=5, interquartile_mean=iqm),
        baseline=None if name == "dr" else "60_blocks/dr",
        small=_SMALL | small,
        small_trials=range(8, 13),  # The first eight seeds had a say in the budget.
    )


def _with_exact_regret() -> Row:
    """Robust PLR with each level's true regret as its score. No paper has this row."""
    like = _with_25_blocks("exact_regret", "Robust PLR with exact regret", 0, 0, 0)
    small = {**like.small, "level_replay_strategy": "exact_regret"}
    return replace(like, published=None, small=small)


def _beside_dr(name: str, title: str) -> Row:
    """A later method with DR's learner and levels, and sizes that are fitted to the budget."""
    return replace(_with_60_blocks(name, title, 0, 0, 0), published=None)


def _traced() -> Row:
    """TRACED, which under the small preset differs from ACCEL only in how it ranks levels."""
    like = _with_60_blocks("accel", "TRACED", 0, 0, 0)
    return replace(
        like,
        name="60_blocks/traced",
        grid="minigrid/traced",
        flags={"observe_direction": False},  # As its baseline has it.
        run_name="60_blocks-traced",
        published=None,
        baseline=like.name,
        small={**like.small, **SMALL_TRANSITION_MODEL, "num_processes": 32},
        batched=False,
    )


def _cenie() -> Row:
    """CENIE, which mixes novelty into ACCEL's replay distribution."""
    like = _with_60_blocks("accel", "ACCEL with CENIE", 0, 0, 0)
    small = dict(like.small)
    small["level_replay_secondary_strategy"] = small.pop("level_replay_strategy")
    small["level_replay_secondary_temperature"] = small["level_replay_temperature"]
    return replace(
        like,
        name="60_blocks/cenie",
        grid="minigrid/60_blocks/cenie",
        published=None,
        baseline=like.name,
        small=small,
        batched=False,
    )


# The rows are trained in this order, so the papers' main claims come first.
MAZES = Paper(
    name="mazes",
    description="Zero-shot transfer to held-out mazes: DR, minimax, PAIRED, PLR, REPAIRED, ACCEL.",
    metric="solved_rate",
    episodes=100,
    rows=(
        _with_60_blocks("dr", "DR", 0.620, 0.124, 0.685),
        _with_60_blocks("accel", "ACCEL", 0.875, 0.088, 0.985),
        _with_60_blocks("robust_plr", "Robust PLR", 0.709, 0.101, 0.798),
        _with_25_blocks("dr", "DR", 0.428, 0.145, 0.367),
        _with_25_blocks("robust_plr", "Robust PLR", 0.677, 0.245, 0.815),
        _with_25_blocks("plr", "PLR", 0.591, 0.207, 0.673),
        _with_exact_regret(),
        _with_25_blocks("repaired", "REPAIRED", 0.382, 0.127, 0.303),
        _with_25_blocks("paired", "PAIRED", 0.330, 0.141, 0.202),
        _with_25_blocks("minimax", "Minimax", 0.038, 0.068, 0.0),
        _beside_dr("sfl", "SFL"),
        _beside_dr("ncc", "NCC with exact regret"),
        _traced(),
        _cenie(),
    ),
)
