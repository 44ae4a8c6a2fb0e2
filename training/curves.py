"""Test curves: every archived checkpoint of each run, with a random policy as the floor."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from run_store.atomic import replacing, write_text
from run_store.checkpoint import archived_checkpoints as archived_checkpoints
from training.method import Figures

Point = tuple[int, int, Figures]  # run index, step, figures


def save_curves(path: Path, points: list[Point], floor: Figures) -> None:
    """A table with a row for each run and step, and beside it a figure of the returns."""
    table = pd.DataFrame([{"run": run, "step": step, **figures} for run, step, figures in points])
    table = table.drop_duplicates(["run", "step"]).sort_values(["run", "step"])
    write_text(path, table.to_csv(index=False, float_format="%.8g"))

    metrics = [name for name in table.columns if name.startswith("test_returns:")]
    figure = Figure(figsize=(6, 3.4 * len(metrics)), layout="constrained")
    for metric, axes in zip(
        metrics, figure.subplots(len(metrics), squeeze=False)[:, 0], strict=True
    ):
        for run, rows in table.groupby("run"):
            axes.plot(rows["step"], rows[metric], marker="o", markersize=3, label=f"run {run}")
        if (level := floor.get(metric)) is not None:
            axes.axhline(level, color="grey", linestyle="--", label="random policy")
        axes.set_title(metric.partition(":")[2], parse_math=False)
        axes.set(xlabel="Environment steps", ylabel="Mean return on unseen levels", xlim=(0, None))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
    with replacing(path.with_suffix(".png")) as file:
        figure.savefig(file, format="png", dpi=130)
