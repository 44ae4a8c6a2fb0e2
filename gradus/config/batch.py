"""The flags that train several runs with one command."""

from typing import Literal

from gradus.setting import setting, settings_group

MAX_RUNS = 1024


@settings_group(decides="incidental")
class BatchConfig:
    """How many runs a command trains, and whether the batched loop trains them."""

    num_runs: int = setting(
        0,
        "Train this many runs. Run i is named <xpid>_<i>, and its seed is --seed + i. "
        "With 0 there is one run, named <xpid>.",
        ge=0,
        le=MAX_RUNS,
    )
    runs_file: str = setting(
        "", "Train the runs of this JSON file, which holds a list of flags for each run."
    )
    batched: bool = setting(
        False,
        "Use the batched loop, which is the fast one for mazes. It is the default for "
        "every new run that it supports.",
        fixed=True,
    )
    precision: Literal["auto", "float32"] = setting(
        "auto",
        "The precision of the batched loop's matrix products. auto takes the fastest "
        "that the machine has: bfloat16 or int16 on a CPU, and TF32 or 16 bits on a GPU. Weights "
        "and sums always keep full precision.",
        when=lambda own, run: own.batched,
    )
