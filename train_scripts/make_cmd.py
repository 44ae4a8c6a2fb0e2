"""Print a grid's commands, one a line: `python train_scripts/make_cmd.py --help`."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

if not __package__:  # run as a file: the packages are one folder up
    sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from arguments import parse_config, report_errors
from train_scripts.grids import GridConfig, trials


@report_errors
def main(argv: Sequence[str] | None = None, train: str = "gradus train") -> int:
    description = "Print a training command for each setting of a grid and each trial."
    config: GridConfig = parse_config(GridConfig, "gradus make_cmd", description, argv)
    runs = trials(config)
    for flags in runs:
        print(train, shlex.join(f"--{name}={value}" for name, value in flags.items()))
    if config.count:
        print(f"# {len(runs)} commands")
    return 0


if __name__ == "__main__":
    sys.exit(main(train="python -m train"))
