"""Plans the runs of a sweep, and reports the status of each."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from arguments import parse_any
from gradus_errors import InputError
from run_store.config import expand
from run_store.lock import is_locked
from run_store.meta import read_meta
from train_scripts.experiment_lists import experiments
from train_scripts.grids import trials
from train_scripts.sweep_config import SweepConfig
from training.off_policy.settings import OffPolicySettings


@dataclass(frozen=True, kw_only=True)
class SweepRun:
    """One run of a sweep, with its command line, its settings and its output file."""

    words: list[str]  # The command-line arguments of `train`.
    settings: Any
    output: Path  # The file that receives what the run prints.

    @property
    def folder(self) -> Path:
        return self.settings.folder.path

    def status(self) -> tuple[str, int]:
        """Return the run's status and its number of steps so far.

        A finished run whose budget has since been raised counts as `stopped`.
        """
        meta = read_meta(self.folder) or {}
        status, flags = meta.get("status", "not started"), self.settings.as_flags()
        budgets = (
            "num_env_steps",
            "num_student_updates",
            "train_for_env_steps",
            "train_for_seconds",
            "trainer.total_timesteps",
        )
        if is_locked(self.folder):
            status = "running"
        elif status == "running":
            status = "killed"
        elif status == "finished" and any(
            flags[k] > meta["args"].get(k, 0) for k in budgets if k in flags
        ):
            status = "stopped"
        return status, meta.get("step", 0)

    def error(self) -> str:
        """Return the error that ended the run's last start, or an empty string."""
        status, lines = self.status()[0], self._output_lines()
        # Libraries may print more as a failed run exits. For other runs only the last line counts,
        # because an earlier start's error is in the same file.
        candidates = {"running": [], "failed": lines}.get(status, lines[-1:])
        printed = [line for line in candidates if "Error" in line]
        return printed[-1] if printed else (read_meta(self.folder) or {}).get("error", "")

    def last_output_line(self) -> str:
        """Return the last line that the run printed, or an empty string."""
        return "".join(self._output_lines()[-1:])

    def _output_lines(self) -> list[str]:
        text = self.output.read_text(errors="replace") if self.output.exists() else ""
        return text.strip().splitlines()


def plan(config: SweepConfig, extra: Sequence[str]) -> list[SweepRun]:
    """List a sweep's runs, each checked against its folder, with the flags `extra` appended."""
    if bool(config.json) == bool(config.config or config.explist):
        raise InputError(
            "Give either --json GRID, or --config CONFIG.yaml with --explist LIST.yaml."
        )
    if config.json:
        flags = trials(config)
    elif config.config and config.explist:
        found = experiments(expand(config.config), expand(config.explist), config.processid)
        flags = [each | {"hwid": str(config.hwid)} for each in found]
    else:
        raise InputError("--config and --explist go together. Give both.")
    runs = [
        plan_run([*(f"--{name}={value}" for name, value in each.items()), *extra], config.sweep_dir)
        for each in flags
    ]
    if len({run.folder for run in runs}) < len(runs):
        raise InputError(
            "Two runs would share a folder. Do not give a name or a seed index after --."
        )
    return runs


def plan_run(words: list[str], sweep_dir: str) -> SweepRun:
    """Check one command line of `train`, and choose a file in `sweep_dir` for its output."""
    settings = parse_any(words)
    path = settings.folder.path.absolute()
    name = f"{path.name}-{hashlib.sha256(bytes(path)).hexdigest()[:8]}.log"
    return SweepRun(words=words, settings=settings, output=expand(sweep_dir).absolute() / name)


def try_simulators(runs: Sequence[SweepRun]) -> None:
    """Start each robot simulator once, so that a missing one is reported before any run."""
    from envs.robots.simulators import make_robot

    robots = [run.settings.robot for run in runs if isinstance(run.settings, OffPolicySettings)]
    for robot in dict.fromkeys(robots):
        make_robot(robot).close()


def status_table(runs: Sequence[SweepRun]) -> str:
    """Format each run's status and steps as a table, with the error of any that failed."""
    width = max(len(str(run.folder)) for run in runs)
    lines = [f"{'run':<{width}}  {'status':<11} {'steps':>13}"]
    for run in runs:
        status, steps = run.status()
        error = run.error()
        status = "failed" if error and status != "finished" else status
        cause = f"  {error} ({run.output})" * (status == "failed")
        lines.append(f"{run.folder!s:<{width}}  {status:<11} {steps:>13,}{cause}")
    return "\n".join(lines)
