"""Settings of HiER and E2H-ISE. `a__b` is the key `b` under `a` in the YAML."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, Field
from pydantic.dataclasses import dataclass

from envs.robots.catalogue import CELL_LISTS
from envs.robots.config import one_of

_STRICT = ConfigDict(extra="forbid", allow_inf_nan=False)
Profile = Literal["linear", "sqrt", "quad"]
CellList = Annotated[str, AfterValidator(one_of(["auto", *CELL_LISTS]))]


def _profile() -> Any:
    return Field(default="linear", description="The ramp, its root or its square.")


def _time(default: float, what: str = "The ramp ends") -> Any:
    return Field(default=default, gt=0, le=1, description=f"{what} at this share of the budget.")


def _share(default: float, description: str) -> Any:
    return Field(default=default, ge=0, le=1, description=description)


def _window(default: int = 20, of: str = "training episodes") -> Any:
    return Field(default=default, ge=1, le=10**6, description=f"The last so many {of} count.")


@dataclass(frozen=True, kw_only=True, config=_STRICT)
class ThresholdConfig:
    """The return, lambda, from which an episode is a highlight."""

    mode: Literal["nohier", "fix", "predefined", "ama", "amar", "multifix"] = Field(
        default="predefined", description="How it moves. nohier turns HiER off."
    )
    fix__lambda: float = Field(default=-20, description="The threshold.")
    predefined__lambda_profile: Profile = _profile()
    predefined__lambda_saturation_t: float = _time(0.8)
    predefined__lambda_start: float = Field(default=-100, description="The first threshold.")
    predefined__lambda_end: float = Field(default=-10, description="The last.")
    ama__lambda_start: float = Field(default=-50, description="Until the window is full.")
    ama__lambda_end: float = Field(default=-10, description="The highest.")
    ama__lambda_margin: float = Field(default=10, description="Above the recent mean return.")
    ama__window: int = _window(of="episodes")
    amar__lambda_start: float = Field(default=-50, description="Until the window is full.")
    amar__lambda_end: float = Field(default=-10, description="The highest.")
    amar__lambda_margin_relative: float = Field(default=0.1, description="As a share of that mean.")
    amar__window: int = _window(of="episodes")
    multifix__lambdas: tuple[float, ...] = Field(
        default=(-10, -20, -30, -40), min_length=1, description="A buffer each; the first met wins."
    )
    multifix__xis: tuple[Annotated[float, Field(ge=0, le=1)], ...] = Field(
        default=(0.125,) * 4, description="Each one's share of a batch."
    )
    multifix__batch_bin_min_sample: int = Field(
        default=10, ge=0, description="Each one's fewest rows, when the shares are prioritized."
    )


@dataclass(frozen=True, kw_only=True, config=_STRICT)
class HighlightConfig:
    buffer_size: int = Field(default=10**6, ge=1, le=10**8, description="Transitions kept.")
    success_cond: bool = Field(default=False, description="A highlight must also be a success.")
    include_train: bool = Field(default=True, description="Training episodes may be highlights.")
    include_test: bool = Field(default=True, description="So may probes, played as tests are.")
    xi__mode: Literal["fix", "prioritized"] = Field(
        default="fix",
        description="The highlights' share of a batch is fixed, or follows TD errors.",
    )
    xi__xi: float = Field(default=0.5, ge=0, lt=1, description="That share, or its first value.")
    xi__set_prioritized_for_PER: bool = Field(
        default=False, description="PER makes it prioritized."
    )
    xi__prioritized__alpha: float = Field(default=0.95, ge=0, description="The errors' exponent.")
    xi__prioritized__xi_min: float = _share(0.1, "The least share.")
    xi__prioritized__xi_max: float = Field(default=0.9, ge=0, lt=1, description="The greatest.")


@dataclass(frozen=True, kw_only=True, config=_STRICT)
class StartConfig:
    """How c, the spread of an episode's start, moves between 0 and 1."""

    type: Literal[
        "max",
        "min",
        "predefined",
        "predefined2stage",
        "predefined3stage",
        "selfpaced",
        "control",
        "controladaptive",
        "predefined_disc",
    ] = Field(default="max", description="The schedule. max is the task's own distribution.")
    range_growth_mode: Literal["simple", "discard", "balancediscard"] = Field(
        default="simple", description="Draw in the whole box, in its rim, or mostly in its rim."
    )
    ratio_discard_lag: float = Field(default=0.1, ge=0.001, le=1, description="The rim's width.")
    balancediscard_ratio: float = _share(0.8, "The chance of the rim.")
    predefined__profile: Profile = _profile()
    predefined__saturation_t: float = _time(0.8)
    predefined2stage__profile: Profile = _profile()
    predefined2stage__stage1__saturation_t: float = _time(0.4, "The goal's ramp ends")
    predefined2stage__change_stage: float = _time(0.5, "The object's begins")
    predefined2stage__stage2__saturation_t: float = _time(0.8, "It ends")
    predefined3stage__profile: Profile = _profile()
    predefined3stage__stage1__saturation_t: float = _time(0.2, "The goal's ramp ends")
    predefined3stage__change_stage12: float = _time(0.3, "The object's alone begins")
    predefined3stage__stage2__saturation_t: float = _time(0.5, "It ends")
    predefined3stage__change_stage23: float = _time(0.6, "Both begin again")
    predefined3stage__stage3__saturation_t: float = _time(0.8, "They end")
    selfpaced__upper_cond: float = _share(0.8, "c rises above this success rate,")
    selfpaced__lower_cond: float = _share(0.2, "and falls below this one.")
    selfpaced__window_size: int = _window()
    selfpaced__step: float = _share(0.05, "By so much.")
    control__target_value: float = _share(0.8, "c rises from this success rate, and else falls.")
    control__window_size: int = _window()
    control__step: float = _share(0.01, "By so much.")
    controladaptive__Delta: float = _share(0.2, "The target is the probes' success rate plus this,")
    controladaptive__target_max: float = _share(0.9, "and at most this.")
    controladaptive__window_size_eval: int = _window(3, "rounds of probes")
    controladaptive__window_size_rollout: int = _window()
    controladaptive__step: float = _share(0.01, "c moves by so much.")
    isedisc__r: CellList = Field(default="auto", description="A maze's starts, in order of use.")
    isedisc__g: CellList = Field(default="auto", description="Its goals.")
    isedisc__predefined__profile: Profile = _profile()
    isedisc__predefined__saturation_t: float = _time(0.8)
