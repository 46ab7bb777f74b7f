"""Builds the classes of PPO's settings for one task, with its stages and its defaults."""

import functools
from collections.abc import Collection, Iterable, Mapping
from typing import Annotated, Any, ClassVar

from pydantic import Field, create_model

from coop_envs.core.errors import InputError
from coop_envs.core.settings import Settings
from coop_envs.learning import effects
from coop_envs.learning.plan import Plan
from coop_envs.learning.settings import Iterations, Networks, PPOTraining, length_settings
from coop_envs.tasks.task import Task
from coop_envs.tasks.variants import training_fields


class _CheckedTraining(PPOTraining):
    """Adds the checks that need the game's and the networks' settings too."""

    def check_with(self, game: Any, players: Any) -> None:
        Plan(game, players, self).check()

    def without_effect(self, game: Any, players: Any) -> dict[str, str]:
        return effects.without_effect(Plan(game, players, self))


def ppo_settings(task: Task, defaults: Mapping[str, Any]) -> tuple[type[Networks], type[PPOTraining]]:
    """Returns the task's classes of network and training settings, with its stages' lengths and these defaults."""
    taken = {*Networks.model_fields, *PPOTraining.model_fields, *_RESERVED}
    used_by_task = {*task.settings.model_fields, *(metric.name for metric in task.all_metrics)}
    added = {*Networks.added(), *PPOTraining.added()}
    if clash := task.settings.model_fields.keys() & taken - added:
        raise InputError(
            f"{task.name}'s setting {min(clash)} has the name of one of training's. Give it another"
        )
    lengths: dict[str, Any] = {
        name: (Iterations | None, Field(100, description=f"Iterations of the {stage} stage"))
        for stage, name in length_settings(task).items()
    }
    stages = create_model("Stages", __base__=Settings, **lengths, **training_fields(task, taken))
    training: Any = type("Training", (_CheckedTraining, stages), {"__module__": __name__})
    training = _without(training, used_by_task & added)
    cycles = defaults.get("max_cycles", task.settings.model_fields["max_cycles"].default)
    whole_episodes = cycles * -(-PPOTraining.model_fields["train_batch_size"].default // cycles)
    training = _with_defaults(training, {"train_batch_size": whole_episodes, **defaults})
    training.task = task
    training.replaces = {"pool_from": ("pairs", *lengths)}
    return _with_defaults(_without(Networks, used_by_task & added), defaults), training


def _without(settings: Any, names: set[str]) -> Any:
    """Returns a class of settings in which those with these names are `constants`, with their defaults as values.

    A task may be older than a setting of PPO, so it keeps a name that both have.
    """
    constants = {name: info.default for name, info in settings.model_fields.items() if name in names}
    if not constants:
        return settings
    values = {**constants, "constants": constants}
    namespace = {"__module__": __name__, "__annotations__": dict.fromkeys(values, ClassVar[Any])}
    return type(settings.__name__, (settings,), namespace | values)


def check_method_names(method: str, names: Iterable[str], training: Any, taken: Collection[str]) -> None:
    """Refuses a method's setting that has one of the `taken` names, or one that the jobs or `training` use."""
    for name in names:
        is_free = name.isidentifier() and not name.startswith(("_", "model_")) and not hasattr(training, name)
        if not is_free or name in (*taken, *_RESERVED, "checkpoint_every"):
            raise InputError(
                f"{method}'s setting {name} has a name that {training.task.name} or its training uses. "
                "Give it another"
            )


@functools.lru_cache(maxsize=256)
def with_method_settings(training: Any, settings: type[Settings]) -> Any:
    """Returns a subclass of a class of training settings that also has a method's `settings`."""
    return type("Training", (training, settings), {"__module__": __name__})


_RESERVED = (
    *("task", "recipe", "seed", "seeds", "iterations", "grid", "methods"),  # what is trained
    *("out", "resume", "address", "workers"),  # where it runs
    *("source", "policies", "pair", "partners", "scenarios", "cross_play", "episodes"),  # what is evaluated
    "render_mode",
)
"""The jobs and environments take these arguments beside a game's settings, so no setting may have such a name."""


def _with_defaults(settings: Any, defaults: Mapping[str, Any]) -> Any:
    """Returns a subclass of a class of settings, in which the named settings have these defaults."""
    fields: dict[str, Any] = {
        name: (Annotated[info.annotation, info], defaults[name])
        for name, info in settings.model_fields.items()
        if name in defaults
    }
    return create_model(settings.__name__, __base__=settings, **fields)
