"""Uniform sampling beside PLR, one on each core, and a report on them: `make demo`.

Flags are passed on to both runs, as in `python -m examples.demo --seed 2`. The report covers
every seed that has been run.
"""

import multiprocessing
import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from analysis.config import ReportConfig
from analysis.reporting import write_report
from arguments import parse
from training.loop import Outcome, train
from training.settings import Settings

SHARED = """
    --log_dir logs/demo --env_name MultiRoom-N4-S7-Random --view partial --num_train_seeds 1000
    --num_env_steps 1.5e6 --num_steps 128 --arch small --lr 1e-3 --gamma 0.99 --ppo_epoch 4
    --no_ret_normalization --num_test_seeds 100 --log_interval 5 --num_threads 1
"""
METHODS = {
    "Uniform": "--level_replay_strategy random",
    "PLR": """
        --level_replay_strategy value_l1 --level_replay_score_transform rank
        --level_replay_temperature 0.1 --staleness_coef 0.3 --level_replay_rho 0.2
    """,
}


def main(extra: Sequence[str] = ()) -> Path:
    """Train both, or resume them, and return the path of the figure of their curves."""
    runs = []
    for name, flags in METHODS.items():
        argv = [*SHARED.split(), *flags.split(), *extra]
        seed = parse(argv).settings.loop.seed
        runs.append(parse([*argv, f"--xpid={name.lower()}_{seed}"]).settings)
    with ProcessPoolExecutor(len(runs), multiprocessing.get_context("spawn")) as pool:
        outcomes = dict(zip(METHODS, pool.map(_train, runs, range(len(runs))), strict=True))

    print(
        f"\n\nMean return on {runs[0].levels.final_num_test_seeds} held-out levels, one run each:"
    )
    for name, outcome in outcomes.items():
        test = outcome.results["test"]
        print(f"  {name:<8} {test['mean_episode_return']:.3f}  ({test['success_rate']:.1%} solved)")
    folder = runs[0].folder.path.parent
    page = write_report(ReportConfig(paths=(str(folder),), output=str(folder / "report"))).path
    curves = page.parent / "figures/curves.png"
    print(f"Learning curves: {curves.absolute()}\nThe report: {page.absolute()}")
    return curves


def _train(settings: Settings, line: int) -> Outcome:
    outcome = train(settings, bar_line=line)
    if outcome.stopped_by is not None:
        raise KeyboardInterrupt
    return outcome


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except ValueError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit("\n\nStopped. The same command resumes.")
