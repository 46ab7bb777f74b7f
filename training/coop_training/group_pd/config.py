"""The group dilemma's RLlib config."""

from typing import Any

from coop_training.population.algorithm import OnlineAlgorithm
from coop_training.population.config import PopulationConfig
from coop_training.rllib_env import TaskEnv


class GroupPDRLlibEnv(TaskEnv):
    task = "group-pd"


class GroupPD(OnlineAlgorithm):
    most_steps_per_iteration = 100

    @classmethod
    def get_default_config(cls) -> "GroupPDConfig":
        return GroupPDConfig()


class GroupPDConfig(PopulationConfig):
    task = "group-pd"
    algorithm = GroupPD
    task_env = GroupPDRLlibEnv


def group_pd_config(runner: str = "batched", **settings: Any) -> GroupPDConfig:
    """An `AlgorithmConfig` for a whole run. It takes `seed` and any group-pd setting."""
    return GroupPDConfig().use_settings(None, {**settings, "runner": runner})
