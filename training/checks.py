"""Settings that are each valid, but not together, or not with the stored run."""

from collections.abc import Mapping
from typing import Any

from envs.config import EnvConfig
from envs.families import resolve
from models.config import NetworkConfig
from paired.config import HAS_DESIGNER
from training.idle_flags import idle_flags
from training.settings import Settings, flags_of

MAX_ROLLOUT = 2**24  # steps; a thousand times the published size

# What the weights, the open episodes, the scores or the held-out claim rest on.
_FIXED_FOR_A_RUN = (
    *flags_of(EnvConfig, NetworkConfig),
    "seed",
    "ued_algo",
    "singleton_env",
    "recurrent_adversary_env",
    "num_processes",
    "num_train_seeds",
    "start_level",
    "train_full_distribution",
    "test_start_level",
    "level_replay_strategy",
    "level_replay_secondary_strategy",
    "level_replay_seed_buffer_size",
    "tscl_window_size",
)


def check_together(settings: Settings) -> None:
    """Refuse a combination that cannot run."""
    loop, learner = settings.loop, settings.learner
    rollout = f"a rollout of --num_steps {loop.num_steps} x --num_processes {loop.num_processes}"
    if not 2 <= loop.rollout_size <= MAX_ROLLOUT:
        raise ValueError(f"Cannot learn from {rollout}. Keep it to 2 to {MAX_ROLLOUT:,} steps.")
    if loop.num_updates == 0:
        raise ValueError(
            f"--num_env_steps {loop.num_env_steps} is less than {rollout}. "
            f"Give at least {loop.rollout_size}."
        )
    if settings.network.recurrent_agent:
        whole, what = loop.num_processes, "--num_processes, which a recurrent policy splits,"
    else:
        whole, what = loop.rollout_size, rollout
    if whole % learner.num_mini_batch:
        fits = (n for n in range(min(whole, learner.num_mini_batch), 0, -1) if whole % n == 0)
        raise ValueError(
            f"--num_mini_batch {learner.num_mini_batch} does not divide {what} = {whole}. "
            f"Try {next(fits)}."
        )
    if settings.design.ued_algo in HAS_DESIGNER:
        _check_designer(settings)
    if loop.no_cuda and loop.device.startswith("cuda"):
        raise ValueError(f"--no_cuda contradicts --device {loop.device}. Give one of them.")
    for flag in ("use_ucb", "use_mixreg"):
        if getattr(learner, flag) and not resolve(settings.env.env_name).family.pixels:
            raise ValueError(
                f"--{flag} works on pixels, but {settings.env.env_name} is observed as cell codes. "
                f"Set --{flag}=False."
            )


def _check_designer(settings: Settings) -> None:
    if not resolve(settings.env.env_name).family.designable:
        raise ValueError(
            f"--ued_algo {settings.design.ued_algo} needs levels that can be designed, and those "
            f"of {settings.env.env_name} cannot. Choose, say, MultiGrid-GoalLastAdversarial-v0."
        )
    slots, minibatches = settings.loop.num_processes, settings.designer.adv_num_mini_batch
    if slots % minibatches:
        raise ValueError(
            f"--adv_num_mini_batch {minibatches} does not divide --num_processes {slots}. Try 1."
        )


def changes_since(stored: Mapping[str, Any], settings: Settings) -> dict[str, list[Any]]:
    """Settings that differ from the stored run's, as [old, new]; an error if one must not."""
    changes = {
        name: [stored[name], value]
        for name, value in settings.as_flags().items()
        if name in stored and stored[name] != value and name not in ("log_dir", "xpid")
    }
    idle = idle_flags(settings)
    for name, (old, new) in changes.items():
        if name in _FIXED_FOR_A_RUN and name not in idle:
            raise ValueError(
                f"The run in {settings.folder.path} has --{name}={old}, and cannot go on with "
                f"{new}. Keep that setting, or start a new run with another --xpid."
            )
    return changes
