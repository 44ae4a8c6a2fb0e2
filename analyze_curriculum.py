"""Draw what a run replayed over training: `python analyze_curriculum.py --help`."""

import sys
from collections.abc import Sequence

from analysis.config import CurriculumConfig
from arguments import notify, parse_config, report_errors


@report_errors
def main(argv: Sequence[str] | None = None) -> int:
    description = "Draw replay probability by level difficulty over training."
    config = parse_config(CurriculumConfig, "gradus analyze_curriculum", description, argv)
    from analysis.curriculum_figure import plot_curriculum  # loads pandas and matplotlib

    drawn = plot_curriculum(config)
    notify(drawn.notices)
    print("Wrote", *drawn.paths)
    return 0


if __name__ == "__main__":
    sys.exit(main())
