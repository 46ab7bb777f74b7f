"""What the tasks' RLlib configs share: their settings are the config's own attributes."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.utils.schedules.scheduler import Scheduler

from coop_envs.errors import InputError
from coop_envs.settings import TaskSettings, check_seed, resolve
from coop_envs.tasks import find_task

# What only the stock runner would call.
_STOCK_ONLY = {
    "env": "another environment or a wrapper",
    "env_runner_cls": "an env runner class",
    "policy_mapping_fn": "a policy mapping function",
    "explore": "explore=False",
    "num_envs_per_env_runner": "num_envs_per_env_runner",
    "clip_rewards": "clip_rewards",
    "_env_to_module_connector": "an env-to-module connector",
    "_module_to_env_connector": "a module-to-env connector",
    "_learner_connector": "a learner connector",
}
_EPISODE_CALLBACKS = ("on_episode_created", "on_episode_start", "on_episode_step", "on_episode_end")


class TaskConfig(AlgorithmConfig):
    """The game's settings are `env_config`. The others are attributes, and arguments of `training()`."""

    task: ClassVar[str]
    runner: str

    def use_settings(self, recipe: str | None, values: dict[str, Any]) -> Self:
        seed = check_seed(values.pop("seed", 0))
        settings = resolve(self.task, values, recipe)
        self.env_config = dict(settings.game)
        for name, value in (*settings.players, *settings.training):
            setattr(self, name, value)
        self.seed = seed
        # A runner that is lost and replaced would change the numbers without a word.
        self.restart_failed_env_runners = False
        return self

    def own_settings(self) -> list[str]:
        module = find_task(self.task).module("settings")
        return [*module.Players.model_fields, *module.Training.model_fields]

    def training(self, **values: Any) -> Self:
        module = find_task(self.task).module("settings")
        for name in (
            module.Players.replaced_by(values) | module.Training.replaced_by(values)
        ) - values.keys():
            setattr(self, name, None)
        for name in values.keys() & self.own_settings():
            setattr(self, name, values.pop(name))
        super().training(**values)
        return self

    def settings(self) -> TaskSettings[Any, Any, Any]:
        """The settings as they now stand, checked."""
        values = {name: getattr(self, name) for name in self.own_settings()}
        if "train_batch_size" in values:
            values["train_batch_size"] = self.total_train_batch_size
        for name in values.keys() & {"lr", "entropy_coeff"}:
            values[name] = scheduled(values[name], 0)
        game = find_task(self.task).module("settings").Game(**game_settings(self.env_config))
        return resolve(self.task, {**values, **dict(game)})

    def validate(self) -> None:
        self.settings()
        check_seed(self.seed)
        if self.num_learners > 1:
            raise InputError(f"num_learners={self.num_learners}: {self.task} trains with one learner")
        if self.runner == "batched" and (bypassed := self._bypassed()):
            raise InputError(f'the batched runner would bypass {bypassed}: use runner="stock"')
        super().validate()

    def _bypassed(self) -> str | None:
        plain = type(self)()
        for name, description in _STOCK_ONLY.items():
            if getattr(self, name) != getattr(plain, name):
                return description
        classes = self.callbacks_class if isinstance(self.callbacks_class, list) else [self.callbacks_class]
        for hook in (*_EPISODE_CALLBACKS, "on_sample_end"):
            default = getattr(plain.callbacks_class, hook)
            overridden = any(getattr(cls, hook, default) is not default for cls in classes)
            if overridden or getattr(self, f"callbacks_{hook}"):
                return f"the callback {hook}"
        return None


def scheduled(value: Any, env_steps: int) -> float:
    """The present value of a number, or of one of RLlib's schedules."""
    return float(Scheduler(value).update(env_steps)) if isinstance(value, list | tuple) else value


def game_settings(env_config: Mapping[str, Any]) -> dict[str, Any]:
    """All but `render_mode`, which is for the environments that the stock runner and evaluation play."""
    return {name: value for name, value in env_config.items() if name != "render_mode"}
