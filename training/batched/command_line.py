"""From one command line to the settings of each of its runs, and the loop that each run takes."""

import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from gradus_errors import InputError
from run_store.config import FolderConfig, expand
from run_store.meta import read_meta
from run_store.text import read_text
from training.batched.config import MAX_RUNS, BatchConfig
from training.batched.planning import with_fastest_loop
from training.config.flags import Section
from training.config.idle_flags import idle_flags
from training.config.sections import LoopConfig
from training.config.settings import Settings
from training.config.typed_flags import first_look

MAX_FILE_BYTES = 2**23


@dataclass(frozen=True, kw_only=True)
class PlannedRuns:
    """The runs of one command, and what the user should be told before they start."""

    runs: list[Settings]
    idle: list[str]  # Flags that were given, and have no effect.
    notices: list[str]


def plan_runs(argv: Sequence[str] | None, parse: Callable[[list[str]], Any]) -> PlannedRuns:
    """Parse the flags of every run with `parse`, which is `arguments.parse`."""
    words = list(sys.argv[1:] if argv is None else argv)
    named = first_look(words)
    batch = Section("", "", BatchConfig).build({k: x for k, x in named.items() if k != "batched"})
    if batch.num_runs and batch.runs_file:
        raise InputError("--num_runs and --runs_file both say what to train. Give one of them.")
    if batch.runs_file:
        commands = [[*own, *words, "--runs_file="] for own in _read_runs(batch.runs_file)]
    else:
        commands = [_numbered(words, index, parse) for index in range(batch.num_runs)] or [words]

    runs, idle, notices = [], set(), []
    for command in commands:
        arguments, given = parse(command), first_look(command)
        several = bool(batch.num_runs or batch.runs_file)
        settings, notice = with_fastest_loop(arguments.settings, given, several=several)
        notices += filter(None, [notice])
        runs.append(settings)
        idle |= {*arguments.idle, *(idle_flags(settings) & given.keys())}
    if len({run.folder.path.absolute() for run in runs}) < len(runs):
        raise InputError("Two runs would share a folder. Give each its own --xpid.")
    return PlannedRuns(runs=runs, idle=sorted(idle), notices=notices)


def _numbered(words: list[str], index: int, parse: Callable[[list[str]], Any]) -> list[str]:
    """The flags of run `index` of `--num_runs`. Without `--seed`, a stored run keeps its own."""
    named = first_look(words)
    xpid = named.get("xpid") or named.get("experiment") or FolderConfig().xpid
    own = [*words, "--num_runs=0", f"--xpid={xpid}_{index}"]
    if "seed" not in named and read_meta(parse(own).settings.folder.path):
        return own
    seed = Section("", "", LoopConfig).build({k: x for k, x in named.items() if k == "seed"}).seed
    return [*own, f"--seed={seed + index}"]


def _read_runs(name: str) -> list[list[str]]:
    text = read_text(expand(name), MAX_FILE_BYTES)
    try:
        runs = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not valid JSON: {error}.") from None
    if not (
        isinstance(runs, list)
        and 0 < len(runs) <= MAX_RUNS
        and all(isinstance(run, list) and all(isinstance(w, str) for w in run) for run in runs)
    ):
        raise InputError(
            f'{name} should list 1 to {MAX_RUNS} runs, as [["--xpid=a"], ["--xpid=b"]] does.'
        )
    return runs
