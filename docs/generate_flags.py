"""Writes docs/flags.md from the parser's own descriptions: `make docs`."""

from pathlib import Path

from algos.config import ALGO_DEFAULTS
from arguments import ALIASES, describe
from envs.families import FAMILIES
from train_scripts.grids import GridConfig
from training.config import EvalConfig
from training.settings import SECTIONS, Section

INTRODUCTION = """\
# Flags

`make docs` generates this page from the parsers.

In `train`, a setting comes from, lowest first: the default below, the environment family's,
the learner's, the stored run, `--config FILE`, and the flags, of which the later wins. `--x`,
`--x=True` and `--x False` all work. Flags are never abbreviated. Those that have no effect in a run
are named in one notice.

A config file is a flat YAML mapping of flag names to values, or a JSON one if its name ends in
`.json`. It is UTF-8 and at most 64 KiB.
"""


def flag_reference() -> str:
    tables = {
        section.title: [(f"`--{flag.name}`", describe(flag)) for flag in section.flags()]
        for section in SECTIONS
    }
    tables["Other names"] = [(f"`--{name}`", alias.help) for name, alias in ALIASES.items()]
    defaults = {f"on {family.title}": family.defaults for family in FAMILIES if family.defaults}
    defaults |= {f"under `--algo {algo}`": values for algo, values in ALGO_DEFAULTS.items()}
    for where, values in defaults.items():
        tables[f"Defaults {where}"] = [(f"`--{name}`", str(x)) for name, x in values.items()]
    for title, config in (("`eval`", EvalConfig), ("`make_cmd`", GridConfig)):
        flags = Section("", title, config).flags()
        tables[f"Flags of {title}"] = [(f"`--{flag.name}`", describe(flag)) for flag in flags]
    page = INTRODUCTION
    for title, rows in tables.items():
        page += f"\n## {title}\n\n| Flag | |\n|---|---|\n"
        page += "".join(f"| {flag} | {text} |\n" for flag, text in rows)
    return page


if __name__ == "__main__":
    Path(__file__).with_name("flags.md").write_text(flag_reference())
