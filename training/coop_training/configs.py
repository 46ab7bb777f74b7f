"""A task's settings as an RLlib `AlgorithmConfig`."""

from typing import Any

from coop_envs.running.run import Run
from coop_envs.tasks.registry import TaskLike, find_task
from coop_training.base.config import TaskConfig
from coop_training.population.config import PopulationConfig
from coop_training.ppo.config import TaskPPOConfig


def task_config(task: TaskLike, recipe: str | None = None, seed: int = 0, **settings: Any) -> TaskConfig:
    """A config that holds a whole run, as in `task_config("coin-game", network="lstm").build_algo()`.

    Args:
        task: A task, its name, or `FILE.py:NAME`.
        recipe: The settings to start from. By default, the task's first.
        seed: It decides all of the run's numbers.
        settings: Any of the task's, by their flat names.
    """
    config = _config(task, recipe, seed, settings)
    config.is_new_work = True
    config.check_effects()
    return config


def run_config(run: Run) -> TaskConfig:
    """The config of a run that a job has planned or stored, and whose settings were judged when it began."""
    return _config(run.task, run.recipe, run.seed, run.settings | run.objects)


def _config(task: TaskLike, recipe: str | None, seed: int, settings: dict[str, Any]) -> TaskConfig:
    task = find_task(task)
    config = PopulationConfig() if task.learns_online(recipe) else TaskPPOConfig()
    return config.use_task(task, recipe, seed, settings)


def nose_poke_config(recipe: str = "fast", runner: str = "batched", **settings: Any) -> TaskConfig:
    """`task_config` for nose-poke."""
    return task_config("nose-poke", recipe, runner=runner, **settings)


def lattice_pd_config(runner: str = "batched", **settings: Any) -> TaskConfig:
    """`task_config` for the lattice dilemma."""
    return task_config("lattice-pd", runner=runner, **settings)


def group_pd_config(runner: str = "batched", **settings: Any) -> TaskConfig:
    """`task_config` for the group dilemma."""
    return task_config("group-pd", runner=runner, **settings)
