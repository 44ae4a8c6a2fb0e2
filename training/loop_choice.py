"""Which loop a command line is for. That is settled before any parser is made."""

import sys
from collections.abc import Sequence
from typing import Literal

from envs.families import resolve
from envs.robots.catalogue import TASKS
from run_store.config import expand
from training.user_files import read_config
from training.yaml_trees import read_tree

Loop = Literal["on_policy", "appo", "off_policy"]
_OFF_POLICY_ALGOS = ("sac", "td3", "ddpg")
_OF_HIER = ("general.", "environment.", "agent.", "buffer.", "sampler.", "trainer.", "eval.")


def pick_loop(argv: Sequence[str] | None = None) -> Loop:
    """By --algo, or else by a flag or an environment that only one loop is known for."""
    given = first_look(argv)
    algo, name = given.get("algo", "").strip().lower(), given.get("env_name")
    if given.keys() & {"hwid", "seednum"} or any(key.startswith(_OF_HIER) for key in given):
        return "off_policy"
    if algo in _OFF_POLICY_ALGOS or (not algo and name in TASKS):
        return "off_policy"
    if algo:
        return "appo" if algo == "appo" else "on_policy"
    on_doom = name is not None and resolve(name).family.has_tasks and "log_dir" not in given
    return "appo" if on_doom or given.keys() & {"train_dir", "experiments_root"} else "on_policy"


def first_look(argv: Sequence[str] | None) -> dict[str, str]:
    """The keys of --config, under each flag with the word that follows it. Nothing is checked."""
    pairs = typed_flags(argv)
    if config := dict(pairs).get("config"):
        path = expand(config)
        if path.suffix.lower() == ".json":
            in_file = read_config(path)
        else:
            in_file = [(key, " ".join(words)) for key, words in read_tree(path).items()]
        pairs = [(key.strip("- ").lower(), text) for key, text in in_file] + pairs
    return {"env_name" if name == "env" else name: text for name, text in pairs}


def typed_flags(argv: Sequence[str] | None) -> list[tuple[str, str]]:
    words, pairs = sys.argv[1:] if argv is None else argv, []
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word.startswith("--"):
            name, equals, text = word[2:].partition("=")
            pairs.append((name, text if equals else following))
    return pairs
