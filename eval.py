"""Test trained runs on any list of environments: `python -m eval --help`."""

import sys
from collections.abc import Sequence

from arguments import parse_config, report_errors
from training.config import EvalConfig


@report_errors
def main(argv: Sequence[str] | None = None) -> int:
    """Returns 1 if some runs could not be tested, and 2 if none could."""
    description = "Test trained runs, and write solved rates and returns as a table."
    config: EvalConfig = parse_config(EvalConfig, "gradus eval", description, argv)
    from training.comparison import compare  # loads torch

    if config.num_processes:
        print("Notice: --num_processes has no effect; episodes run as one batch.", file=sys.stderr)
    comparison = compare(config)
    for failure in comparison.failures:
        print(f"Error: {failure}", file=sys.stderr)
    if not comparison.scores:
        return 2

    fewest, most = min(comparison.steps.values()), max(comparison.steps.values())
    steps = f"{most:,}" if fewest == most else f"unequal budgets of {fewest:,} to {most:,}"
    print(f"{config.num_episodes} episodes on each environment, after {steps} steps:")
    print(comparison.as_text())
    print(f"Wrote {comparison.path}" + (", and GIFs in videos/ beside it" * config.record_video))
    if config.curve:
        print(f"Wrote {comparison.beside('-curve.csv')} and {comparison.beside('-curve.png')}")
    return 1 if comparison.failures else 0


if __name__ == "__main__":
    sys.exit(main())
