"""Uniform sampling beside PLR, one on each core, and a figure of how they learn: `make demo`.

Flags are passed on to both runs, as in `python -m examples.demo --seed 2`.
"""

import multiprocessing
import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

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
    """Train both, or resume them, and return the path of the figure."""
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
    path = _draw(outcomes, title=runs[0].env.env_name)
    print(f"Learning curves: {path.absolute()}")
    return path


def _train(settings: Settings, line: int) -> Outcome:
    outcome = train(settings, bar_line=line)
    if outcome.stopped_by is not None:
        raise KeyboardInterrupt
    return outcome


def _draw(outcomes: dict[str, Outcome], title: str) -> Path:
    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.subplots()
    for (name, outcome), colour in zip(outcomes.items(), ("#0072B2", "#D55E00"), strict=True):
        log = pd.read_csv(outcome.folder / "logs.csv")
        axes.plot(log["step"], log["test:mean_episode_return"], label=name, color=colour)
    axes.set(title=title, xlabel="Environment steps", ylabel="Mean held-out return", ylim=(0, 1))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    path = outcome.folder.parent / "curves.png"
    figure.savefig(path, dpi=130)
    return path


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except ValueError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit("\n\nStopped. The same command resumes.")
