"""The RLlib config of a population that learns online."""

from typing import Any

from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.policy.policy import PolicySpec

from coop_envs.core.errors import InputError
from coop_envs.population.settings import without_rllib
from coop_training.base.config import TaskConfig
from coop_training.base.rllib_env import task_env
from coop_training.population.algorithm import MODULE, KeepingLearner, PopulationAlgorithm
from coop_training.population.module import OnlineLearning, PopulationModule
from coop_training.population.runner import PopulationRunner


def population_module(*_: Any, **__: Any) -> str:
    """Maps every agent to the one module that holds the whole population."""
    return MODULE


class PopulationConfig(TaskConfig):
    """The RLlib config of a population that learns as it plays. `task_config` makes one for such a recipe."""

    learner_name = "a population, which learns online"
    policies: dict[str, Any]
    env_runner_cls: type | None

    def __init__(self, algo_class: Any = None) -> None:
        super().__init__(algo_class=algo_class or OnlineAlgorithm)
        self.environment(normalize_actions=False)
        self.env_runners(batch_mode="complete_episodes")
        self.multi_agent(policies={MODULE: PolicySpec()}, policy_mapping_fn=population_module)

    def fit_to_settings(self) -> None:
        if set(self.policies) != {MODULE}:
            raise InputError(
                f"policies cannot be changed: all players of {self.task.name} are one module, {MODULE}"
            )
        _, observation, action = self.task.rules.spaces(self.settings().game)
        self.policies = {MODULE: PolicySpec(observation_space=observation, action_space=action)}
        if "env" in self.derived_attributes():
            self.env = task_env(self.task)
        if "env_runner_cls" in self.derived_attributes():
            self.env_runner_cls = PopulationRunner if self.runner == "batched" else None

    def derived_attributes(self) -> set[str]:
        is_ours = self.env_runner_cls in (None, PopulationRunner)
        return super().derived_attributes() | ({"env_runner_cls"} if is_ours else set())

    def build_env_to_module_connector(self, *args: Any, **kwargs: Any) -> Any:
        pipeline = super().build_env_to_module_connector(*args, **kwargs)
        # After a user's own connectors, so that the players learn from what those make of the episode.
        pipeline.insert_before("AddObservationsFromEpisodesToBatch", OnlineLearning())
        return pipeline

    def get_default_learner_class(self) -> type:
        return KeepingLearner

    def get_default_rl_module_spec(self) -> RLModuleSpec:
        return RLModuleSpec(module_class=PopulationModule)

    @property
    def _model_config_auto_includes(self) -> dict[str, Any]:
        values = self.setting_values()
        players = {name: values[name] for name in self._recipe.players.model_fields}
        return {"task": self.task, "seed": self.seed, "settings": without_rllib(dict(self.game()) | players)}


# It shares this file with its config, because RLlib has each of the two name the other.
class OnlineAlgorithm(PopulationAlgorithm):
    """The RLlib algorithm that a `PopulationConfig` builds."""

    @classmethod
    def get_default_config(cls) -> Any:
        return PopulationConfig()
