"""Settings of the on-policy loop, and of the levels that it trains and tests on."""

from pydantic import ConfigDict, Field, field_validator
from pydantic.dataclasses import dataclass

from level_replay.config import MAX_LEVELS

MAX_SEED = 2**31 - 1
_STRICT = ConfigDict(extra="forbid", allow_inf_nan=False)


@dataclass(frozen=True, kw_only=True, config=_STRICT)
class LoopConfig:
    seed: int = Field(default=1, ge=0, le=2**63 - 1, description="Of everything random in the run.")
    num_env_steps: int = Field(
        default=25_000_000, ge=1, description="The budget, rounded down to whole rollouts."
    )
    num_processes: int = Field(
        default=64, ge=1, le=65_536, description="Environments played as one batch."
    )
    num_steps: int = Field(
        default=256, ge=1, le=65_536, description="Steps of each environment in a rollout."
    )
    device: str = Field(
        default="auto", description="cpu, cuda or cuda:<index>. auto takes a GPU if there is one."
    )
    no_cuda: bool = Field(default=False, description="Make --device auto take the CPU.")
    num_threads: int = Field(
        default=0, ge=0, le=1024, description="CPU threads. 0 leaves the choice to torch."
    )
    log_interval: int = Field(
        default=1, ge=1, description="Updates between rows of logs.csv, each with an evaluation."
    )
    weight_log_interval: int = Field(
        default=1, ge=1, description="Updates between rows of level_weights.csv."
    )
    verbose: bool = Field(default=False, description="Print every row of logs.csv.")
    checkpoint: bool = Field(
        default=True, description="Resume the run in the folder. False refuses to."
    )
    checkpoint_interval: int = Field(
        default=100, ge=0, description="Updates between checkpoints. 0: not by count."
    )
    save_interval: float = Field(
        default=20.0, ge=0, description="Minutes between checkpoints. 0: not by time."
    )
    archive_interval: int = Field(
        default=0, ge=0, description="Updates between copies kept as model_<updates>.tar. 0: none."
    )
    disable_checkpoint: bool = Field(default=False, description="Save no checkpoint at all.")

    @field_validator("device")
    @classmethod
    def _names_a_device(cls, device: str) -> str:
        kind, colon, index = device.lower().partition(":")
        if not (kind == "cuda" and index.isdecimal() if colon else kind in ("auto", "cpu", "cuda")):
            raise ValueError("it should be auto, cpu, cuda or cuda:<index>")
        return device.lower()

    @property
    def rollout_size(self) -> int:
        return self.num_steps * self.num_processes

    @property
    def num_updates(self) -> int:
        return self.num_env_steps // self.rollout_size


@dataclass(frozen=True, kw_only=True, config=_STRICT)
class LevelsConfig:
    num_train_seeds: int = Field(
        default=200, ge=1, le=MAX_LEVELS, description="Levels to train on."
    )
    start_level: int = Field(default=0, ge=0, le=MAX_SEED, description="The first training seed.")
    seed_path: str = Field(
        default="", description="A file of training seeds, one a line, in place of that range."
    )
    train_full_distribution: bool = Field(
        default=False, description="Train on every 31-bit seed that is not held out."
    )
    num_test_seeds: int = Field(
        default=10,
        ge=0,
        le=MAX_LEVELS,
        description="Held-out levels, and training levels, played for each row of the log.",
    )
    final_num_test_seeds: int = Field(
        default=1000, ge=0, le=MAX_LEVELS, description="The same, at the end of the run."
    )
    test_start_level: int = Field(
        default=2_000_000_000, ge=0, le=MAX_SEED, description="The first held-out seed."
    )
