"""From a YAML file and flags to the settings of each of a command's runs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from run_store.config import expand
from run_store.meta import read_meta
from training.off_policy.settings import TASK, OffPolicySettings
from training.parser import Alias, Vocabulary
from training.yaml_trees import read_tree

ALIASES = {
    "algo": Alias("agent.type"),
    "env": Alias(TASK),
    "env_name": Alias(TASK),
    "experiment": Alias("general.exp_name"),
    "xpid": Alias("general.exp_name"),
    "log_dir": Alias("general.logdir"),
    "seed": Alias("general.seed"),
    "num_env_steps": Alias("trainer.total_timesteps"),
}
OFF_POLICY = Vocabulary(OffPolicySettings.SECTIONS, ALIASES)
_SPELLINGS = {name.lower(): name for name in OFF_POLICY.flags}


def flag_at(key: str, path: Path) -> str:
    """The flag for a key's path in the file, in any letter case."""
    plain = key.lower().replace("-", "_").replace(" ", "_")
    if plain in ALIASES or plain in _SPELLINGS:
        return ALIASES[plain].flag if plain in ALIASES else _SPELLINGS[plain]
    nearest = _SPELLINGS[get_close_matches(plain, _SPELLINGS, n=1, cutoff=0)[0]]
    raise ValueError(f"{path}: unknown key {key}. The nearest valid one is {nearest}.")


def read_settings_file(path: Path) -> dict[str, str]:
    values: dict[str, str] = {}
    for key, words in read_tree(path).items():
        if (flag := flag_at(key, path)) in values:
            raise ValueError(f"{path} sets {flag} twice. Keep one.")
        values[flag] = " ".join(words).strip()
    return values


def parse_runs(argv: Sequence[str] | None) -> tuple[list[OffPolicySettings], list[str]]:
    """Each run's settings, and the flags on the command line that have no effect.

    Lowest first: the defaults, the stored run, --config, flags.
    """
    description = "Train SAC, TD3 or DDPG on a robot. Run the same command again to resume."
    namespace = OFF_POLICY.parser(description, "The original's YAML file.").read(argv)
    typed = dict(OFF_POLICY.canonical(name, text) for name, text in namespace.pairs)
    in_file = read_settings_file(expand(namespace.config)) if namespace.config else {}
    given = in_file | typed
    first = filled_in(given)
    indices = range(first.folder.seed_index, first.folder.seed_index + first.launch.seednum)
    runs = [_one_run(given, first, index) for index in indices]
    return runs, sorted(runs[0].idle_flags() & typed.keys())


def filled_in(given: Mapping[str, Any]) -> OffPolicySettings:
    if unfilled := [name for name, text in given.items() if str(text).lower() == "input"]:
        raise ValueError(
            f"{unfilled[0]} is still `input`"
            + f", as are {len(unfilled) - 1} more" * (len(unfilled) > 1)
            + ". Give a value in the file, as a flag, or in sweep's --explist."
        )
    return OffPolicySettings.from_flags(given)


def _one_run(given: Mapping[str, Any], first: OffPolicySettings, index: int) -> OffPolicySettings:
    folder = replace(first.folder, seed_index=index)
    stored = (read_meta(folder.path) or {}).get("args", {})
    if stored and TASK not in stored:
        raise ValueError(
            f"The run in {folder.path} has another --algo. Use another general.exp_name."
        )
    if newer := stored.keys() - OFF_POLICY.flags.keys():
        raise ValueError(f"The run in {folder.path} uses --{min(newer)}. Upgrade Gradus.")
    seed = (
        stored.get("general.seed", "random")
        if folder.seed == "random"
        else int(folder.seed) + index
    )
    own = {
        "general.seed": seed,
        "general.logdir": folder.logdir,
        "general.exp_name": folder.exp_name,
    }
    settings = OffPolicySettings.from_flags({**stored, **given, **own, "seed_index": index})
    settings.changes_since(stored)
    settings.check()
    return settings
