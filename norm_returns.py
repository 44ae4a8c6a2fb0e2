"""Print returns by game, normalised to a baseline: `python norm_returns.py --help`."""

import sys
from collections.abc import Sequence

from analysis.config import NormConfig
from arguments import default_flags, notify, parse_config, report_errors
from gradus_errors import InputError


@report_errors
def main(argv: Sequence[str] | None = None) -> int:
    description = "Print result tables side by side, with their mean as a share of the first's."
    config: NormConfig = parse_config(NormConfig, "gradus norm_returns", description, argv)
    from analysis.math_labels import formulas_in
    from analysis.normalised import normalised_table  # loads pandas

    if config.math and config.mode != "latex":
        raise InputError("--math is for LaTeX. Give --mode latex, or leave it out.")
    table, notices = normalised_table(config, default_flags())
    formulas = formulas_in(table.header) if config.math else set()
    notify(notices)
    print(table.as_latex(formulas) if config.mode == "latex" else table.as_markdown(), end="")
    return 0


if __name__ == "__main__":
    sys.exit(main())
