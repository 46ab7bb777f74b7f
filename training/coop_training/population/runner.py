"""The runner of a population's fast path."""

from typing import Any

from gymnasium.spaces import Dict
from ray.rllib.env import INPUT_ENV_SINGLE_SPACES, INPUT_ENV_SPACES
from ray.rllib.env.multi_agent_env_runner import MultiAgentEnvRunner


class PopulationRunner(MultiAgentEnvRunner):
    """Builds no environment, which at a million agents would cost more than the run, unless it evaluates."""

    def __init__(self, config: Any, **kwargs: Any) -> None:
        spaces = {name: (spec.observation_space, spec.action_space) for name, spec in config.policies.items()}
        of_one_agent = tuple(Dict(agent_0=space) for space in next(iter(spaces.values())))
        kwargs["spaces"] = {**spaces, INPUT_ENV_SPACES: of_one_agent, INPUT_ENV_SINGLE_SPACES: of_one_agent}
        super().__init__(config, **kwargs)

    def make_env(self) -> None:
        if self.config.in_evaluation:
            super().make_env()

    def assert_healthy(self) -> None:
        assert self.module is not None
