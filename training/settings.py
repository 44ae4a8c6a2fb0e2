"""A run's settings: the components' configs, and their flat form as flags."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, Literal, get_args, get_origin

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from algos.config import ACERConfig, PPOConfig, RegulariserConfig
from envs.config import EnvConfig
from level_replay.config import SamplerConfig, SecondaryConfig
from models.config import NetworkConfig
from paired.config import DesignConfig, DesignerConfig
from run_store.config import FolderConfig
from training.config import EPOptConfig, LevelsConfig, LoopConfig


@dataclass(frozen=True, kw_only=True)
class Settings:
    env: EnvConfig
    levels: LevelsConfig
    folder: FolderConfig
    loop: LoopConfig
    network: NetworkConfig
    learner: PPOConfig
    regularisers: RegulariserConfig
    acer: ACERConfig
    epopt: EPOptConfig
    replay: SamplerConfig
    secondary: SecondaryConfig
    design: DesignConfig
    designer: DesignerConfig

    @classmethod
    def from_flags(cls, values: Mapping[str, object]) -> "Settings":
        """Check values, given by flag name and perhaps as text. The rest take their defaults."""
        return cls(**{section.name: section.build(values) for section in SECTIONS})

    def as_flags(self) -> dict[str, Any]:
        """Every setting, by flag name, as JSON would give it back."""
        values = {f.name: getattr(getattr(self, f.section), f.field) for f in FLAGS.values()}
        return {name: list(x) if FLAGS[name].is_list else x for name, x in values.items()}


@dataclass(frozen=True, kw_only=True)
class Flag:
    name: str
    section: str
    field: str
    info: FieldInfo

    @property
    def choices(self) -> tuple[str, ...]:
        annotation = self.info.annotation
        return get_args(annotation) if get_origin(annotation) is Literal else ()

    @property
    def is_list(self) -> bool:
        return get_origin(self.info.annotation) is tuple

    @property
    def is_words(self) -> bool:
        """Whether it is a list of names, each of which may hold spaces."""
        return self.is_list and get_args(self.info.annotation)[0] is str

    def read(self, value: object) -> object:
        """Allow for how people type: `policy entropy`, `Rank`, `25e6`."""
        if not isinstance(value, str):
            return value
        if self.is_list:
            return value.strip("[]()").replace(",", " ").split()
        if self.choices:
            return "_".join(value.lower().replace("-", " ").split())
        if self.info.annotation is int and "e" in value.lower():
            try:
                return float(value)
            except ValueError:
                return value
        return value


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    config: Any
    flag_of: Callable[[str], str] = str

    def flags(self) -> list[Flag]:
        return [
            Flag(name=self.flag_of(field), section=self.name, field=field, info=info)
            for field, info in self.config.__pydantic_fields__.items()
        ]

    def build(self, values: Mapping[str, object]) -> Any:
        given = [flag for flag in self.flags() if flag.name in values]
        try:
            return self.config(**{flag.field: flag.read(values[flag.name]) for flag in given})
        except ValidationError as errors:
            error = errors.errors()[0]
            flag = next(flag for flag in self.flags() if flag.field == error["loc"][0])
            raise ValueError(_explain(flag, values.get(flag.name), error["msg"])) from None


def _replay_flag(field: str) -> str:
    return field if field.startswith(("staleness", "tscl")) else f"level_replay_{field}"


def _secondary_flag(field: str) -> str:
    if field == "mix_coef":
        return "level_replay_strategy_mix_coef"
    return (
        f"secondary_{field}" if field.startswith("staleness") else f"level_replay_secondary_{field}"
    )


SECTIONS = (
    Section("env", "Environment", EnvConfig),
    Section("levels", "Training and test levels", LevelsConfig),
    Section("folder", "Run folder", FolderConfig),
    Section("loop", "Budget, logs and checkpoints", LoopConfig),
    Section("network", "Network", NetworkConfig),
    Section("learner", "Learner", PPOConfig),
    Section("regularisers", "UCB-DrAC and mixreg", RegulariserConfig),
    Section("acer", "ACER", ACERConfig),
    Section("epopt", "EPOpt", EPOptConfig),
    Section("replay", "Level replay", SamplerConfig, _replay_flag),
    Section("secondary", "Secondary replay strategy", SecondaryConfig, _secondary_flag),
    Section("design", "Environment design", DesignConfig),
    Section("designer", "The designer", DesignerConfig),
)
FLAGS = {flag.name: flag for section in SECTIONS for flag in section.flags()}


def flags_of(*configs: type) -> list[str]:
    """The names of the flags that set these configs."""
    return [
        section.flag_of(field.name)
        for section in SECTIONS
        if section.config in configs
        for field in dataclasses.fields(section.config)
    ]


def _explain(flag: Flag, value: object, reason: str) -> str:
    if flag.choices:
        nearest = get_close_matches(str(flag.read(value)), flag.choices, cutoff=0)
        return f"Unknown --{flag.name} {value!r}. The nearest valid are {', '.join(nearest)}."
    reason = (
        reason.removeprefix("Value error, ")
        .replace("Input", "it")
        .replace("String", "it")
        .replace("Tuple", "it")
    )
    return f"--{flag.name} cannot be {value!r}: {reason.split(', unable')[0]}."
