"""Train a paper's experiment and compare it with the published table: `gradus reproduce`."""

import sys
from collections.abc import Sequence

from gradus.cli.errors import report_errors
from gradus.config.parser import parse_config
from gradus.errors import InputError
from gradus.experiments.reproduction.best import BEST, INGREDIENTS
from gradus.experiments.reproduction.config import ReproduceConfig
from gradus.experiments.reproduction.doom import DOOM
from gradus.experiments.reproduction.fruitbot import FRUITBOT
from gradus.experiments.reproduction.hier import HIER
from gradus.experiments.reproduction.keys import KEYS
from gradus.experiments.reproduction.mazes import MAZES
from gradus.experiments.reproduction.plr import PLR, PROCGEN
from gradus.experiments.reproduction.walker import WALKER
from gradus.training.runtime.allocator import use_huge_pages
from gradus.training.runtime.threads import limit_spinning

PAPERS = {
    paper.name: paper
    for paper in (MAZES, BEST, INGREDIENTS, KEYS, WALKER, PLR, PROCGEN, FRUITBOT, DOOM, HIER)
}


@report_errors
def main(argv: Sequence[str] | None = None) -> int:
    """Returns 1 if a run did not finish, and 128 + n if signal n stopped the command."""
    name, *flags = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if name in ("-h", "--help"):
        lines = (f"  {paper.name:<13}{paper.description}" for paper in PAPERS.values())
        print("usage: gradus reproduce PAPER [--help]\n", *lines, sep="\n")
        return 0
    if (paper := PAPERS.get(name.lower())) is None:
        raise InputError(f"Name what to reproduce first. {name!r} is none of: {', '.join(PAPERS)}.")
    description = f"{paper.description} Run the same command again to resume."
    config = parse_config(ReproduceConfig, f"gradus reproduce {paper.name}", description, flags)
    paper.select(config.methods)
    use_huge_pages()
    limit_spinning()
    from gradus.experiments.reproduction.running import reproduce

    return reproduce(paper, config)
