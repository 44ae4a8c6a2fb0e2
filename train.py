"""Train an agent: `python -m train --help`."""

import os
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from arguments import notify, parse, parse_appo, report_errors
from training.allocator import use_huge_pages
from training.loop_choice import pick_loop
from training.off_policy.command_line import parse_runs

if TYPE_CHECKING:
    from training.stored_run import Outcome


def _on_policy(argv: Sequence[str] | None) -> Iterator[tuple["Outcome", bool]]:
    arguments = parse(argv)
    _name_idle(arguments.idle)
    from training.loop import train  # loads torch, which --help and a typo need not wait for

    yield train(arguments.settings), not arguments.settings.loop.disable_checkpoint


def _appo(argv: Sequence[str] | None) -> Iterator[tuple["Outcome", bool]]:
    arguments = parse_appo(argv)
    _name_idle(arguments.idle)
    from training.appo.loop import train

    yield train(arguments.settings), True


def _off_policy(argv: Sequence[str] | None) -> Iterator[tuple["Outcome", bool]]:
    runs, idle = parse_runs(argv)
    _name_idle(idle)
    from training.off_policy.loop import train

    for settings in runs:
        yield train(settings), True


# Each yields how each of the command's runs ended, and whether it can resume.
LOOPS = {"on_policy": _on_policy, "appo": _appo, "off_policy": _off_policy}


@report_errors
def main(argv: Sequence[str] | None = None) -> int:
    """Returns 128 + n if signal n stopped the run."""
    use_huge_pages()
    loop, ranks = pick_loop(argv), dict(os.environ) if "LOCAL_RANK" in os.environ else {}
    if loop != "on_policy" and ranks.get("WORLD_SIZE", "1") != "1":
        raise ValueError("Only the on-policy loop spreads over ranks. Start this without torchrun.")
    for outcome, resumable in LOOPS[loop](argv):
        if ranks.get("RANK", "0") != "0":  # the leader reports
            return 0 if outcome.stopped_by is None else 128 + outcome.stopped_by
        if outcome.stopped_by is not None:
            again = " The same command resumes." * resumable
            print(f"Stopped at step {outcome.steps:,} in {outcome.folder}.{again}")
            return 128 + outcome.stopped_by
        print(f"Trained for {outcome.steps:,} steps in {outcome.folder}.")
        _print_results(outcome.results)
    return 0


def _name_idle(idle: list[str]) -> None:
    flags = ", ".join(f"--{name}" for name in idle)
    notify([f"under these settings, {flags} will have no effect."] * bool(idle))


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
