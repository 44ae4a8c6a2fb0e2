"""Testing a stored off-policy run, for `eval`."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from envs.robots.contract import Vector
from run_store.checkpoint import load_checkpoint
from run_store.meta import read_meta
from training.assembly import Stream, seed_for
from training.config import EvalConfig
from training.method import Figures
from training.off_policy.backups import load_networks
from training.off_policy.method import make_agent
from training.off_policy.playing import Player, Policy, Summary, policy_of
from training.off_policy.settings import TASK, OffPolicySettings


@dataclass(frozen=True, kw_only=True)
class Tested:
    steps: int
    scores: Figures
    floor: Figures  # of a random policy, if it was asked for


def is_off_policy(folder: Path) -> bool:
    return TASK in (read_meta(folder) or {}).get("args", {})


def score_stored(folder: Path, config: EvalConfig, device: torch.device) -> Tested:
    """On fresh episodes. `--model_tar model_best_model` takes that actor from model_backup/."""
    if config.env_names or config.curve or config.record_video or config.cvar:
        raise ValueError(
            "a robot plays its own task. Drop --env_names, --curve, --cvar, --record_video."
        )
    state = load_checkpoint(folder / "model.tar")
    settings = OffPolicySettings.from_flags(state["args"])
    agent = make_agent(settings, device)
    agent.load_state_dict(state["agent"])
    if config.checkpoint_name != "model.tar":
        load_networks(agent, folder / "model_backup" / config.model_tar, "pi")
    seed = seed_for(int(settings.folder.seed), Stream.EVALUATION, 0, config.seed)
    player, task = Player(settings), settings.robot.task
    rng = np.random.default_rng(seed_for(int(settings.folder.seed), Stream.CURRICULUM))

    def random_action(_: Vector) -> Vector:
        return rng.uniform(-1, 1, settings.robot.spec.act_dim)

    def figures(policy: Policy) -> Figures:
        summary = Summary.of(player.play(policy, config.num_episodes, seed))
        return {f"solved_rate:{task}": summary.success_rate, f"test_returns:{task}": summary.reward}

    with closing(player.robot):
        return Tested(
            steps=state["tally"]["steps"],
            scores=figures(policy_of(agent, explore=False)),
            floor=figures(random_action) if config.random_policy else {},
        )
