"""The RLlib config of PPO on any task."""

import math
import re
from typing import Any, ClassVar

from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.policy.policy import PolicySpec
from ray.rllib.utils.schedules.scheduler import Scheduler

from coop_envs.core import resources
from coop_envs.core.errors import InputError
from coop_envs.game.spaces import is_masked
from coop_envs.learning.plan import Plan
from coop_training.base import honoured
from coop_training.base.config import TaskConfig
from coop_training.base.rllib_env import task_env
from coop_training.ppo import refusals
from coop_training.ppo.algorithm import PPOAlgorithm
from coop_training.ppo.learning.learner import TaskPPOLearner
from coop_training.ppo.learning.schedules import is_schedule
from coop_training.ppo.networks.modules import MODEL_SETTINGS, NETWORKS


def own_module(agent_id: str, *_: Any, **__: Any) -> str:
    """Maps each agent to the module of the same name."""
    return agent_id


def shared_module(*_: Any, **__: Any) -> str:
    """Maps every agent to one shared module."""
    return "agent_0"


class TaskPPOConfig(TaskConfig, PPOConfig):
    """RLlib's `PPOConfig` for a task. It refuses each of RLlib's settings that it does not honour."""

    learner_name = "this PPO"
    honours: ClassVar[set[str]] = honoured.EVERYWHERE | {
        *("_learner_class", "learner_config_dict", "num_learners"),
        *("_model_config", "_rl_module_spec", "algorithm_config_overrides_per_module", "policies_to_train"),
        *("_train_batch_size_per_learner", "shuffle_batch_per_epoch", "use_kl_loss"),
        *("custom_resources_per_env_runner", "num_cpus_per_env_runner"),
    }
    stock_honours = honoured.STOCK_RUNNER | {"_learner_connector", "explore", "num_envs_per_env_runner"}
    policies: Any
    policy_mapping_fn: Any

    def __init__(self, algo_class: Any = None) -> None:
        super().__init__(algo_class=algo_class or TaskPPO)
        self.multi_agent(policies={}, policy_mapping_fn=own_module)
        self.learners(learner_class=TaskPPOLearner)
        self.batch_mode = "complete_episodes"
        self.num_cpus_for_main_process = min(2, resources.cores())

    def plan(self) -> Plan:
        """Returns the run's agents, stages and seatings, as they follow from the present settings."""
        return Plan(*self.settings())

    def setting_values(self) -> dict[str, Any]:
        values = super().setting_values()
        values["train_batch_size"] = self.total_train_batch_size
        for name in ("lr", "entropy_coeff"):
            if is_schedule(values[name]):
                values[name] = _highest(name, values[name])
        return values

    def fit_to_settings(self) -> None:
        self._refuse_other_policies()
        plan = self.plan()
        # So that a setting has its type, also where it was given as text.
        for name, value in (*plan.networks, *plan.training):
            if name != "train_batch_size" and not is_schedule(getattr(self, name, None)):
                setattr(self, name, value)
        if "env" in self.derived_attributes():
            self.env = task_env(self.task, plan.scenario_choice, plan.learning_seats)
            self.disable_env_checking |= is_masked(plan.spaces.observation)  # RLlib's check ignores the mask
        if "policy_mapping_fn" in self.derived_attributes():
            self.policy_mapping_fn = shared_module if plan.networks.share_parameters else own_module
        spaces = (None, None) if self.may_alter_play else plan.spaces[1:]
        self.policies = {name: PolicySpec(None, *spaces) for name in plan.agents}

    def derived_attributes(self) -> set[str]:
        is_ours = self.policy_mapping_fn in (own_module, shared_module)
        return super().derived_attributes() | ({"policy_mapping_fn"} if is_ours else set())

    @property
    def may_alter_play(self) -> bool:
        """Whether a user's code stands between the game and the modules."""
        users_code = (self._env_to_module_connector, self._module_to_env_connector, self.env_runner_cls)
        return "env" not in self.derived_attributes() or any(users_code)

    def _refuse_other_policies(self) -> None:
        """Refuses a user's `policies` that have other names than ours, or a class or a config of their own."""
        policies = self.policies if isinstance(self.policies, dict) else dict.fromkeys(self.policies)
        for name, spec in policies.items():
            if not re.fullmatch(r"agent_\d+", name):
                raise InputError("policies are named agent_0, agent_1 and so on. Set pairs to have more")
            spec = PolicySpec(*spec) if isinstance(spec, tuple | list) else spec
            if spec and (spec.config or spec.policy_class):
                raise InputError(
                    f"policies gives {name} a class or a config, which has no effect. "
                    "Use rl_module_spec or algorithm_config_overrides_per_module"
                )

    def get_default_rl_module_spec(self) -> RLModuleSpec:
        return RLModuleSpec(module_class=NETWORKS[self.network])

    @property
    def _model_config_auto_includes(self) -> dict[str, Any]:
        model_settings = {name: getattr(self, name) for name in MODEL_SETTINGS}
        return {**super()._model_config_auto_includes, **model_settings}

    def check_training(self) -> None:
        super().check_training()
        refusals.check_learner(self)
        refusals.check_modules(self)
        refusals.check_schedules(self)
        # RLlib would make these later, from a config that is frozen by then.
        self._per_module_overrides: dict[str, Any] = {}
        self._per_module_overrides = {
            name: refusals.module_config(self, name, overrides)
            for name, overrides in self.algorithm_config_overrides_per_module.items()
        }


# It shares this file with its config, because RLlib has each of the two name the other.
class TaskPPO(PPOAlgorithm):
    """The RLlib algorithm that a `TaskPPOConfig` builds: PPO on any task."""

    @classmethod
    def get_default_config(cls) -> Any:
        return TaskPPOConfig()


def _highest(name: str, schedule: Any) -> float:
    """Checks one of RLlib's schedules of [timestep, value] pairs, and returns its highest value."""
    try:
        Scheduler.validate(fixed_value_or_schedule=schedule, setting_name=name, description=name)
    except ValueError as error:
        raise InputError(str(error)) from None
    values = [float(value) for _, value in schedule]
    if not all(0 <= value < math.inf for value in values):
        raise InputError(f"the schedule of {name} must hold finite values, and none below 0")
    return max(values)
