"""A curriculum beside domain randomisation (DR), on the published test mazes: `make demo`.

The curriculum is the recipe `minigrid/best` with a third of its budget. DR has the same student,
random mazes and number of updates. Both are tested on twelve mazes that neither trained on, and
are set beside the agents that ship with Gradus.

Flags are passed on to both methods, as in `python -m examples.demo --num_runs 5`. The report
covers every seed that has been run.
"""

import multiprocessing
import statistics
import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import gradus
from gradus.analysis.config import ReportConfig
from gradus.analysis.reporting import write_report
from gradus.config.sections import EvalConfig
from gradus.errors import InputError
from gradus.experiments.grids import GridConfig, trials
from gradus.experiments.reproduction.best import BEST
from gradus.experiments.reproduction.mazes import MAZES, TWELVE_MAZES
from gradus.experiments.reproduction.shipping import shipped_scores
from gradus.run_store.baselines import shipped_rows
from gradus.run_store.pictures import save_video
from gradus.training.launch import train_command
from gradus.training.runtime.allocator import use_huge_pages

CHANGES = {
    "log_dir": "logs/demo-transfer",
    "num_runs": "1",
    "num_student_updates": "1000",
    "test_env_names": ",".join(TWELVE_MAZES),
    "test_num_episodes": "30",
    "test_interval": "400",
    "num_threads": "1",
}
FILMED_MAZE = "PerfectMazeMedium"


def main(extra: Sequence[str] = ()) -> Path:
    """Train both methods, or resume them, and return the path of the GIF that ends the demo."""
    use_huge_pages()
    commands = {name: [*flags, *extra] for name, flags in methods().items()}
    with ProcessPoolExecutor(len(commands), multiprocessing.get_context("spawn")) as pool:
        trained = pool.map(_train, commands.values(), range(len(commands)))
        runs = dict(zip(commands, trained, strict=True))

    print("\n\nThe share of episodes solved on mazes that were never trained on:")
    for name, of_runs in runs.items():
        _print_row(name, list(of_runs.values()))
    print("The shipped baselines, which trained for longer, on the twelve published mazes:")
    for row in (*BEST.rows, *MAZES.rows):
        if row.test_env_names == TWELVE_MAZES and row.name in shipped_rows():
            _print_row(row.title, list(shipped_scores(row, "solved_rate").mean(axis=1)))

    folder = next(iter(runs["DR"])).parent
    report = write_report(ReportConfig(paths=(str(folder),), output=str(folder / "report")))
    print(*report.claims, f"The report: {report.path.absolute()}", sep="\n")
    ((_, frames),) = gradus.load("baseline:best").first_episodes(EvalConfig(env_names=FILMED_MAZE))
    save_video(video := folder / "best.gif", frames)
    print(f"The best shipped agent, in a maze that it never saw: {video.absolute()}")
    return video


def methods() -> dict[str, list[str]]:
    """Return the flags of each method, which differ only in how levels are chosen."""
    curriculum = trials(GridConfig(json="minigrid/best"))[0] | CHANGES | {"xpid": "curriculum"}
    of_replay = ("level_replay_", "weight_log_")
    dr = {flag: value for flag, value in curriculum.items() if not flag.startswith(of_replay)}
    dr |= {"ued_algo": "domain_randomization", "xpid": "dr"}
    return {
        name: [f"--{flag}={value}" for flag, value in flags.items()]
        for name, flags in {"Curriculum": curriculum, "DR": dr}.items()
    }


def _train(command: list[str], bar_line: int) -> dict[Path, float]:
    """Train one method's runs, and return the mean solved rate of each by its folder."""
    rates = {}
    for outcome in train_command(command, bar_line=bar_line):
        if outcome.stopped_by is not None:
            raise KeyboardInterrupt
        tests = outcome.results["transfer"].items()
        rates[outcome.folder] = statistics.mean(x for k, x in tests if k.startswith("solved_rate"))
    return rates


def _print_row(title: str, rates: list[float]) -> None:
    each = ", ".join(f"{rate:.2f}" for rate in rates)
    print(f"  {title:<28} {statistics.mean(rates):.2f}  (each run: {each})")


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except (InputError, FloatingPointError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit("\n\nStopped. The same command resumes.")
