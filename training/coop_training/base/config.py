"""What the RLlib configs share: a task's settings are the config's own attributes."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from ray.rllib.algorithms.algorithm_config import AlgorithmConfig

from coop_envs.core.errors import InputError
from coop_envs.core.settings import check_seed
from coop_envs.running.recipes import Recipe, TaskSettings, check_effects, find_recipe, resolve
from coop_envs.tasks.task import Task
from coop_training.base import honoured
from coop_training.base.rllib_env import is_task_env
from coop_training.runtime import private

private.speed_up_connectors()  # here, because every process that builds a connector has loaded a config


class TaskConfig(AlgorithmConfig):
    """A task's RLlib config. `env_config` holds the game's settings, and its other settings are attributes."""

    learner_name: ClassVar[str]
    """What the algorithm is called in the message that refuses a setting which it would ignore."""
    honours: ClassVar[set[str]] = honoured.EVERYWHERE
    """RLlib's settings that work on both runners."""
    stock_honours: ClassVar[set[str]] = honoured.STOCK_RUNNER
    """RLlib's settings that work only on its stock runner, and therefore in evaluation."""

    env: Any
    task: Task
    recipe: str
    runner: str
    is_new_work = False
    """Whether a user is choosing these settings. Those of a stored run are never refused for having no effect."""

    def use_task(self, task: Task, recipe: str | None, seed: int, values: Mapping[str, Any]) -> Self:
        """Fills the config with a task's settings: those of the recipe, changed by `values`."""
        settings = resolve(task, values, recipe)
        self.task = task
        self.recipe = task.recipe_name(recipe)
        self._method_settings(getattr(settings.training, "method", None))
        self.seed = check_seed(seed)
        self.env_config = dict(settings.game)
        for name, value in (*settings.players, *settings.training):
            setattr(self, name, value)
        for group in (settings.players, settings.training):
            self.__dict__.update(getattr(group, "constants", {}))
        # A runner that is lost and replaced would change the numbers without a word.
        self.restart_failed_env_runners = False
        self.fit_to_settings()
        return self

    def fit_to_settings(self) -> None:
        """Sets what follows from the settings, such as the environment and the policies."""
        raise NotImplementedError

    @property
    def _recipe(self) -> Recipe:
        if not hasattr(self, "task"):
            raise InputError("this config has no task. Start from coop_training.task_config(...)")
        return find_recipe(self.task, self.recipe).with_method({"method": getattr(self, "method", None)})

    def _method_settings(self, method: Any) -> set[str]:
        """Returns the names of a method's settings, and refuses one that would replace an attribute of RLlib's."""
        recipe = find_recipe(self.task, self.recipe)
        names = set(recipe.with_method({"method": method}).names) - set(recipe.names)
        if names and (taken := names.intersection(dir(type(self)()))):
            raise InputError(f"the method's setting {min(taken)} has a name that RLlib uses. Give it another")
        return names

    def setting_names(self) -> list[str]:
        return [*self._recipe.players.model_fields, *self._recipe.training.model_fields]

    def training(self, **values: Any) -> Self:
        """Sets the task's settings beside RLlib's own. A setting that replaces others sets those to None."""
        if hasattr(self, "task"):  # RLlib also calls this while it fills a new config from a dict
            if "method" in values and hasattr(self, "method"):
                for name in self._method_settings(self.method) - self._method_settings(values["method"]):
                    self.__dict__.pop(name, None)
                self.method: Any = values.pop("method")
            replaced = self._recipe.players.replaced_by(values) | self._recipe.training.replaced_by(values)
            for name in replaced - values.keys():
                setattr(self, name, None)
            for name in values.keys() & self.setting_names():
                setattr(self, name, values.pop(name))
        super().training(**values)
        return self

    def get_state(self) -> dict[str, Any]:
        """Returns RLlib's state with all the task's settings. RLlib drops any that is -1, its mark of deprecation."""
        names = self.setting_names() if hasattr(self, "task") else []
        return dict(super().get_state()) | {
            name: getattr(self, name) for name in names if hasattr(self, name)
        }

    def game(self) -> Any:
        """Returns the game's settings, checked."""
        # render_mode is for the environments that the stock runner and evaluation play.
        values = {name: value for name, value in self.env_config.items() if name != "render_mode"}
        return self.task.settings(**values)

    def setting_values(self) -> dict[str, Any]:
        """Returns the players' and the training's settings by name, in the form that the task checks."""
        # The config in an older checkpoint lacks the settings that were added since.
        older = self._recipe.players.added() | self._recipe.training.added()
        return older | {name: getattr(self, name) for name in self.setting_names() if hasattr(self, name)}

    def settings(self) -> TaskSettings:
        """Returns all the task's settings as they now stand, checked."""
        return resolve(self.task, {**self.setting_values(), **dict(self.game())}, self.recipe)

    def validate(self) -> None:
        if self.in_evaluation:  # the training config has vouched for the rest
            self.game()
        else:
            self._refuse_what_is_ignored()
            self.check_training()
            self.check_effects()
            self._check_evaluation()
        super().validate()

    def check_training(self) -> None:
        """Checks the values of the settings that are honoured."""
        check_seed(self.seed)
        self._method_settings(getattr(self, "method", None))
        self.fit_to_settings()

    def check_effects(self) -> None:
        """Refuses a setting that differs from the recipe's and cannot affect any module."""
        if not self.is_new_work:
            return
        overrides = self.algorithm_config_overrides_per_module
        runs = {name: (self.recipe, self.get_config_for_module(name).settings()) for name in overrides}
        check_effects(self.task, self._recipe.names, [(self.recipe, self.settings()), *runs.values()])
        for name, run in runs.items():
            check_effects(self.task, overrides[name], [run])

    def _refuse_what_is_ignored(self) -> None:
        """Refuses each of RLlib's settings that a user has changed, and that this algorithm or runner would ignore."""
        defaults = type(self)().use_task(self.task, self._recipe.name, 0, {})
        allowed = {*self.honours, *self.setting_names(), *self.derived_attributes()}
        for name in honoured.changed(self, defaults, allowed):
            if name not in self.stock_honours:
                raise honoured.refusal(name, self.learner_name)
            if self.runner == "batched":
                raise honoured.needs_stock_runner(name)
        if self.runner == "batched" and (hooks := honoured.overridden_callbacks(self, defaults)):
            raise honoured.needs_stock_runner(f"the callback {hooks[0]}")

    def derived_attributes(self) -> set[str]:
        """Returns the names of the attributes that hold what `fit_to_settings` put there, and nothing of the user's."""
        return {"env"} if self.env is None or is_task_env(self.env) else set()

    def _check_evaluation(self) -> None:
        """Refuses what `evaluation_config` sets in vain. Evaluation plays on the stock runner, and learns nothing."""
        if not self.evaluation_config:
            return
        unchanged = self.copy(copy_frozen=False)
        unchanged.evaluation_config = None
        evaluation = self.get_evaluation_config_object()
        allowed = self.stock_honours | {"env_config", "callbacks_class", "policies", "seed"}
        allowed |= {"metrics_num_episodes_for_smoothing", "num_cpus_per_env_runner"}
        allowed -= {"_learner_connector"}
        if ignored := honoured.changed(evaluation, unchanged.get_evaluation_config_object(), allowed):
            raise honoured.refusal(f"evaluation_config's {ignored[0]}", self.learner_name)
        evaluation.game()
