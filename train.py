"""Train an agent: `python -m train --help`."""

import sys
from collections.abc import Sequence
from typing import Any

from arguments import parse, report_errors
from training.allocator import use_huge_pages


@report_errors
def main(argv: Sequence[str] | None = None) -> int:
    """Returns 128 + n if signal n stopped the run."""
    arguments = parse(argv)
    use_huge_pages()
    from training.loop import train  # loads torch, which --help and a typo need not wait for

    if arguments.idle:
        flags = ", ".join(f"--{name}" for name in arguments.idle)
        print(f"Notice: under these settings, {flags} will have no effect.", file=sys.stderr)
    outcome = train(arguments.settings)
    if outcome.stopped_by is not None:
        again = "" if arguments.settings.loop.disable_checkpoint else " The same command resumes."
        print(f"Stopped at step {outcome.steps:,} in {outcome.folder}.{again}")
        return 128 + outcome.stopped_by
    print(f"Trained for {outcome.steps:,} steps in {outcome.folder}.")
    _print_results(outcome.results)
    return 0


def _print_results(results: dict[str, Any]) -> None:
    for name, value in results.get("transfer", {}).items():
        print(f"{name} {value:.3f}")
    if "test" not in results:
        return
    for key, levels in (("test", "held-out"), ("train_eval", "training")):
        figures = results[key]
        line = f"{results['num_test_seeds']} {levels} episodes: "
        line += f"mean return {figures['mean_episode_return']:.3f}"
        print(
            line + (f", {figures['success_rate']:.1%} solved" if "success_rate" in figures else "")
        )
    overlap = results["test_overlap"]
    share = "not measured" if overlap is None else f"{overlap:.1%}"
    print(f"Held-out levels with the layout of a training level: {share}")


if __name__ == "__main__":
    sys.exit(main())
