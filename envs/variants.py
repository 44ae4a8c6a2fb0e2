"""The variants of an environment that `--task` names. Most environments have only themselves."""

from dataclasses import replace

from envs.config import EnvConfig
from envs.doom.catalogue import SCENARIOS
from envs.families import resolve


def spelt_out(config: EnvConfig) -> EnvConfig:
    """With the environment's full name, and its tasks checked and under their own names."""
    config = replace(config, env_name=resolve(config.env_name).name)
    return (
        replace(config, task=",".join(tasks_in(config))) if config.env_name in SCENARIOS else config
    )


def tasks_in(config: EnvConfig) -> dict[str, EnvConfig]:
    """A config for each task by itself, by the task's name."""
    if scenario := SCENARIOS.get(config.env_name):
        return {each.name: replace(config, task=each.name) for each in scenario.tasks(config.task)}
    return {config.env_name: config}


def modifications(config: EnvConfig) -> int:
    """How many its first task has."""
    scenario = SCENARIOS.get(config.env_name)
    return scenario.tasks(config.task)[0].modifications if scenario else 0


def frames_a_step(config: EnvConfig) -> int:
    return config.env_frameskip if config.env_name in SCENARIOS else 1
