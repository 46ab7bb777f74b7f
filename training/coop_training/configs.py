"""A task's settings as an RLlib `AlgorithmConfig`."""

from typing import Any

from coop_envs.running.run import Run
from coop_envs.tasks.registry import TaskLike, find_task
from coop_training.base.config import TaskConfig
from coop_training.base.user_configs import rllib_changes
from coop_training.population.config import PopulationConfig
from coop_training.ppo.config import TaskPPOConfig


def task_config(task: TaskLike, recipe: str | None = None, seed: int = 0, **settings: Any) -> TaskConfig:
    """Makes an RLlib config that holds a whole run of a task.

    Args:
        task: A task, its name, or `FILE.py:NAME`.
        recipe: The named settings to start from. By default, the task's first recipe.
        seed: The seed from which all of the run's random numbers follow.
        settings: Any of the task's settings, by their flat names.

    Returns:
        An `AlgorithmConfig`, ready for `build_algo()` or for Tune.

    Example:
        >>> task_config("coin-game", network="lstm").network
        'lstm'
    """
    config = _config(task, recipe, seed, settings)
    config.is_new_work = True
    config.check_effects()
    return config


def run_config(run: Run) -> TaskConfig:
    """Returns the config of a run that a job has planned or stored, whose settings were checked when it began."""
    config = _config(run.task, run.recipe, run.seed, run.settings | run.objects)
    if run.config is not None:
        config.__dict__.update(rllib_changes(run.config))
    return config


def _config(task: TaskLike, recipe: str | None, seed: int, settings: dict[str, Any]) -> TaskConfig:
    task = find_task(task)
    config = PopulationConfig() if task.learns_online(recipe) else TaskPPOConfig()
    return config.use_task(task, recipe, seed, settings)


def nose_poke_config(recipe: str = "fast", runner: str = "batched", **settings: Any) -> TaskConfig:
    """Makes the RLlib config of a run of nose-poke.

    Args:
        recipe: The named settings to start from.
        runner: What plays the episodes: "batched", or RLlib's "stock" runner.
        settings: Any of the task's settings, and the `seed`.

    Returns:
        The `AlgorithmConfig` that `task_config` makes for this task.
    """
    return task_config("nose-poke", recipe, runner=runner, **settings)


def lattice_pd_config(runner: str = "batched", **settings: Any) -> TaskConfig:
    """Makes the RLlib config of a run of lattice-pd.

    Args:
        runner: What plays the episodes: "batched", or RLlib's "stock" runner.
        settings: Any of the task's settings, and the `seed`.

    Returns:
        The `AlgorithmConfig` that `task_config` makes for this task.
    """
    return task_config("lattice-pd", runner=runner, **settings)


def group_pd_config(runner: str = "batched", **settings: Any) -> TaskConfig:
    """Makes the RLlib config of a run of group-pd.

    Args:
        runner: What plays the episodes: "batched", or RLlib's "stock" runner.
        settings: Any of the task's settings, and the `seed`.

    Returns:
        The `AlgorithmConfig` that `task_config` makes for this task.
    """
    return task_config("group-pd", runner=runner, **settings)
