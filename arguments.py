"""Command lines, made from the components' configs. Importing this loads no torch."""

import argparse
import signal
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from difflib import get_close_matches
from functools import wraps
from typing import Any, NoReturn, ParamSpec

from pydantic import TypeAdapter

from algos.config import ALGO_DEFAULTS
from envs.families import resolve
from run_store.config import FolderConfig, expand
from run_store.meta import read_meta
from training.checks import changes_since, check_together
from training.idle_flags import idle_flags
from training.settings import FLAGS, SECTIONS, Flag, Section, Settings
from training.user_files import read_config

P = ParamSpec("P")


@dataclass(frozen=True)
class Alias:
    """Another name for a flag. `convert` turns its value into the flag's."""

    flag: str
    relation: str = "The same as"
    convert: Callable[[str], str] = str

    @property
    def help(self) -> str:
        return f"{self.relation} --{self.flag}."


def _complement(probability: str) -> str:
    if not 0 <= float(probability) <= 1:
        raise ValueError
    return str(round(1 - float(probability), 12))


def _negation(truth: str) -> str:
    return str(not TypeAdapter(bool).validate_python(truth))


ALIASES = {
    "env": Alias("env_name"),
    "experiment": Alias("xpid"),
    "full_train_distribution": Alias("train_full_distribution"),
    "level_replay_nu": Alias("level_replay_prob", "One minus", _complement),
    "normalize_returns": Alias("no_ret_normalization", "The opposite of", _negation),
}


@dataclass(frozen=True, kw_only=True)
class Arguments:
    settings: Settings
    idle: list[str]  # flags that were given, and have no effect under these settings


class Parser(argparse.ArgumentParser):
    """Takes no abbreviations, and reports bad input as a one-line ValueError."""

    def __init__(self, prog: str, description: str) -> None:
        usage = "%(prog)s [--flag value ...]"
        super().__init__(prog, usage, description, allow_abbrev=False)
        self.set_defaults(pairs=[])

    def add_section(self, section: Section) -> None:
        """Add flags that collect (name, text) pairs, in the order given, under `pairs`."""
        group = self.add_argument_group(section.title)
        for flag in section.flags():
            names = spellings(section.config, flag)
            text = describe(flag).replace("%", "%%")
            group.add_argument(*names, dest=flag.name, help=text, **_options(flag))

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message[0].upper()}{message[1:]}. See --help.")

    def read(self, argv: Sequence[str] | None) -> argparse.Namespace:
        namespace, unknown = self.parse_known_args(argv)
        if unknown and not unknown[0].startswith("-"):
            raise ValueError(f"{unknown[0]!r} follows no flag. Quote a value that holds a space.")
        if unknown:
            names = [name.lstrip("-") for name in self._option_string_actions]
            raise ValueError(_unknown(unknown[0].partition("=")[0], names))
        return namespace


def build_parser() -> Parser:
    parser = Parser("gradus train", "Train an agent. Run the same command again to resume.")
    parser.add_argument("--config", metavar="FILE", help="Flags as a JSON or YAML mapping.")
    for section in SECTIONS:
        parser.add_section(section)
    group = parser.add_argument_group("Other names")
    for name, alias in ALIASES.items():
        group.add_argument(f"--{name}", help=alias.help, **_options(FLAGS[alias.flag]))
    return parser


def parse(argv: Sequence[str] | None = None) -> Arguments:
    """Lowest first: the defaults, the family's, the learner's, the stored run, --config, flags."""
    namespace = build_parser().read(argv)
    given = {}
    if namespace.config:
        given = flags_from_pairs(read_config(expand(namespace.config)), namespace.config)
    given |= dict(_canonical(name, text) for name, text in namespace.pairs)
    if given.get("seed_path"):
        given["seed_path"] = str(expand(given["seed_path"]).absolute())

    defaults = resolve(given["env_name"]).family.defaults if "env_name" in given else {}
    folder = Section("folder", "", FolderConfig).build({**defaults, **given})
    stored = (read_meta(folder.path) or {}).get("args", {})
    if newer := stored.keys() - FLAGS.keys():
        raise ValueError(f"The run in {folder.path} uses --{min(newer)}. Upgrade Gradus.")
    settings = settings_from(stored | given | asdict(folder))

    changes_since(stored, settings)
    check_together(settings)
    return Arguments(settings=settings, idle=sorted(idle_flags(settings) & given.keys()))


def settings_from(values: Mapping[str, Any]) -> Settings:
    """These values, by flag name, over the learner's defaults and the family's."""
    env = resolve(values.get("env_name", FLAGS["env_name"].info.default))
    of_algo = ALGO_DEFAULTS.get(str(FLAGS["algo"].read(values.get("algo"))), {})
    return Settings.from_flags({**env.family.defaults, **of_algo, **values, "env_name": env.name})


def default_flags() -> dict[str, Any]:
    """What each setting is, before any family or learner has a say."""
    return Settings.from_flags({}).as_flags()


def parse_config(config: type, prog: str, description: str, argv: Sequence[str] | None) -> Any:
    """The command line of a command that has a single config."""
    parser, section = Parser(prog, description), Section("", "Flags", config)
    parser.add_section(section)
    if bare := getattr(config, "POSITIONAL", None):
        parser.usage = "%(prog)s [PATH ...] [--flag value ...]"
        parser.add_argument("bare", nargs="*", metavar="PATH", help=f"The same as --{bare}.")
    namespace = parser.read(argv)
    given = {bare: namespace.bare} if bare and namespace.bare else {}
    return section.build(given | dict(namespace.pairs))


def spellings(config: type, flag: Flag) -> list[str]:
    """The flag, after any other names that its config lists under `ALSO`."""
    others = getattr(config, "ALSO", {})
    return [*(other for other, name in others.items() if name == flag.name), f"--{flag.name}"]


def report_errors(main: Callable[P, int]) -> Callable[P, int]:
    """Make a command print one line and return 2 for bad input, or 1 for a failure."""

    @wraps(main)
    def command(*args: P.args, **kwargs: P.kwargs) -> int:
        try:
            return main(*args, **kwargs)
        except (ValueError, FloatingPointError, OSError) as error:
            print(f"Error: {error}", file=sys.stderr)
            return 2 if isinstance(error, ValueError) else 1
        except KeyboardInterrupt:
            return 128 + signal.SIGINT

    return command


def notify(notices: Iterable[str]) -> None:
    for notice in dict.fromkeys(notices):
        print(f"Notice: {notice}", file=sys.stderr)


def describe(flag: Flag) -> str:
    """Help text, with the valid values and the default."""
    signs = {"ge": ">=", "gt": ">", "le": "<=", "lt": "<"}
    bounds = [
        f"{sign} {getattr(rule, name):_}"
        for rule in flag.info.metadata
        for name, sign in signs.items()
        if hasattr(rule, name)
    ]
    facts = [", ".join(flag.choices), " and ".join(bounds)]
    default = " ".join(map(str, flag.info.default)) if flag.is_list else flag.info.default
    if default not in ("", None):
        facts.append(f"default: {default}")
    known = "; ".join(filter(None, facts))
    return f"{flag.info.description} ({known})" if known else str(flag.info.description)


class _Collect(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, option: str | None = None) -> None:
        text = values if isinstance(values, str) else " ".join(values)
        namespace.pairs = [*namespace.pairs, (self.dest, text)]


class _CollectWords(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, option: str | None = None) -> None:
        namespace.pairs = [*namespace.pairs, (self.dest, tuple(values))]


def _options(flag: Flag) -> dict[str, Any]:
    if flag.is_words:
        return {"action": _CollectWords, "nargs": "+", "metavar": "NAME"}
    if flag.info.annotation is bool:
        return {"action": _Collect, "nargs": "?", "const": "True", "metavar": "BOOL"}
    if flag.is_list:
        return {"action": _Collect, "nargs": "+", "metavar": "N"}
    metavars: dict[object, str] = {int: "N", float: "X", float | None: "X"}
    return {"action": _Collect, "metavar": metavars.get(flag.info.annotation, "NAME")}


def flags_from_pairs(pairs: Iterable[tuple[str, str]], path: object) -> dict[str, str]:
    """The (key, text) pairs of the file `path`, by flag name."""
    values: dict[str, str] = {}
    for key, text in pairs:
        name = key.strip().lstrip("-").lower().replace("-", "_").replace(" ", "_")
        if name not in FLAGS and name not in ALIASES:
            raise ValueError(f"{path}: {_unknown(key, [*FLAGS, *ALIASES])}")
        name, text = _canonical(name, text.strip())
        if name in values:
            raise ValueError(f"{path} sets {name} twice. Keep one.")
        values[name] = text
    return values


def _canonical(name: str, text: str) -> tuple[str, str]:
    alias = ALIASES.get(name, Alias(name))
    try:
        return alias.flag, alias.convert(text)
    except ValueError:
        raise ValueError(f"--{name} cannot be {text!r}. See --help for --{alias.flag}.") from None


def _unknown(typed: str, names: Iterable[str]) -> str:
    nearest = get_close_matches(typed.lstrip("-"), list(names), cutoff=0)
    return f"Unknown flag {typed}. The nearest valid are {', '.join(f'--{n}' for n in nearest)}."
