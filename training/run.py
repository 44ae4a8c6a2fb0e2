"""A run in its folder: starting, resuming, saving and ending it."""

import sys
import time
from collections.abc import Mapping
from datetime import datetime, timezone
from typing import Any

import torch

from run_store.atomic import replacing
from run_store.checkpoint import load_checkpoint, save_checkpoint
from run_store.logs import Logs
from run_store.meta import provenance, read_meta, write_meta
from training.checks import changes_since
from training.method import Iteration, Stateful
from training.settings import Settings
from training.tally import Tally


class Run:
    """Loads the folder's checkpoint, if any, into `parts`. Nothing is written until `begin`."""

    def __init__(self, settings: Settings, parts: Mapping[str, Stateful]) -> None:
        self.settings = settings
        self.folder = settings.folder.path
        self.tally = Tally()
        self.logs = Logs(self.folder)
        self.saved_updates: int | None = None
        self._parts = {**parts, "tally": self.tally}
        self._checkpoint = self.folder / "model.tar"
        self._saved_at = time.monotonic()
        self._log_state = self.logs.state_dict()
        self.meta = read_meta(self.folder) or {}
        self._changes = changes_since(self.meta.get("args", {}), settings)

        if self._checkpoint.exists():
            self._load()
        elif self.meta.get("status") == "finished":
            self.tally.steps = self.meta["step"]
        if self.logs.exist() and self.saved_updates is None and not self.is_finished:
            raise ValueError(
                f"{self.folder} has logs but no model.tar to go on from. "
                "Use another --xpid, or remove the folder to start again."
            )

    @property
    def steps_left(self) -> int:
        """The budget that remains, in whole rollouts."""
        loop = self.settings.loop
        return (
            max(0, loop.num_env_steps - self.tally.steps) // loop.rollout_size * loop.rollout_size
        )

    @property
    def is_finished(self) -> bool:
        return self.meta.get("status") == "finished" and not self.steps_left

    def begin(self, device: torch.device) -> None:
        """Record the start, and drop any rows logged since the checkpoint."""
        if short := self.logs.rewind(self._log_state):
            print(f"Notice: rows are missing from {', '.join(short)}; going on.", file=sys.stderr)
        start = {
            "time": datetime.now(timezone.utc).isoformat(timespec="seconds"),
            "step": self.tally.steps,
            "changes": self._changes,
            "device": str(device),
            "threads": torch.get_num_threads(),
        }
        origin = provenance()
        self.meta = {
            "xpid": self.settings.folder.xpid,
            "args": self.settings.as_flags(),
            **origin,
            "starts": [*self.meta.get("starts", []), start | origin],
        }
        self.mark("running")
        if self.saved_updates is None:
            self.save()

    def save_if_due(self, iteration: Iteration) -> None:
        loop, count, counted = self.settings.loop, self.tally.updates, True
        if loop.checkpoint_basis == "student_grad_updates":
            count, counted = self.tally.student_updates, iteration.student_updates > 0

        def reached(interval: int) -> bool:
            return counted and interval > 0 and count % interval == 0

        overdue = 0 < 60 * loop.save_interval <= time.monotonic() - self._saved_at
        if reached(loop.archive_interval):
            self.save(archive=f"model_{count}.tar")
        elif reached(loop.checkpoint_interval) or overdue:
            self.save()

    def save(self, *, archive: str | None = None) -> None:
        if self.settings.loop.disable_checkpoint or self.saved_updates == self.tally.updates:
            return
        state = {name: part.state_dict() for name, part in self._parts.items()}
        state |= {"args": self.settings.as_flags(), "logs": self.logs.state_dict()}
        if archive:
            save_checkpoint(self.folder / archive, state)
        save_checkpoint(self._checkpoint, state)
        self.saved_updates, self._saved_at = self.tally.updates, time.monotonic()

    def finish(self, results: dict[str, Any]) -> None:
        if test := results.get("test"):
            row = {"num_test_seeds": results["num_test_seeds"]}
            row |= {name: test[name] for name in ("mean_episode_return", "median_episode_return")}
            with replacing(self.folder / "final_test_eval.csv") as file:
                file.write(f"{','.join(row)}\n{','.join(map(str, row.values()))}\n".encode())
        self.meta["results"] = results
        self.mark("finished")

    def mark(self, status: str) -> None:
        self.meta |= {"status": status, "step": self.tally.steps}
        write_meta(self.folder, self.meta)

    def _load(self) -> None:
        if not self.settings.loop.checkpoint:
            raise ValueError(
                f"{self.folder} holds a run, and --checkpoint is False. "
                "Pass --checkpoint to resume it, or use another --xpid."
            )
        state = load_checkpoint(self._checkpoint)
        try:
            changes_since(state["args"], self.settings)
            for name, part in self._parts.items():
                part.load_state_dict(state[name])
            self._log_state = state["logs"]
        except (KeyError, RuntimeError) as error:
            raise ValueError(
                f"{self._checkpoint} does not fit this run ({str(error).splitlines()[0]}). "
                "Restore the run's own, or use another --xpid."
            ) from None
        self.saved_updates = self.tally.updates
