"""The lattice dilemma's RLlib config."""

from typing import Any

from coop_training.population.algorithm import OnlineAlgorithm
from coop_training.population.config import PopulationConfig
from coop_training.rllib_env import TaskEnv


class LatticePDRLlibEnv(TaskEnv):
    task = "lattice-pd"


class LatticePD(OnlineAlgorithm):
    most_steps_per_iteration = 10_000

    @classmethod
    def get_default_config(cls) -> "LatticePDConfig":
        return LatticePDConfig()


class LatticePDConfig(PopulationConfig):
    task = "lattice-pd"
    algorithm = LatticePD
    task_env = LatticePDRLlibEnv


def lattice_pd_config(runner: str = "batched", **settings: Any) -> LatticePDConfig:
    """An `AlgorithmConfig` for a whole run. It takes `seed` and any lattice-pd setting."""
    return LatticePDConfig().use_settings(None, {**settings, "runner": runner})
