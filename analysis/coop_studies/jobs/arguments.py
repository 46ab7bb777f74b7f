"""Checks of the arguments that several jobs take."""

from collections.abc import Sequence
from typing import Any

from coop_envs.core.errors import InputError
from coop_envs.core.settings import check_count, check_seed
from coop_envs.tasks.scenario import Scenario, find_scenario
from coop_envs.tasks.task import Task
from coop_studies.work.ray_session import require_training_extra
from coop_studies.work.workers import Workers

MAX_SEEDS = 10_000
MAX_WORKERS = 1024
MAX_EPISODES = 100_000


def seed_range(first: int | None, count: int | None, stored: dict[str, Any]) -> range:
    """Returns the checked seeds to run. What is not given comes from the `stored` manifest."""
    first = check_seed(stored.get("seed", 0) if first is None else first)
    count = check_count("--seeds", stored.get("seeds", 1) if count is None else count, 1, MAX_SEEDS)
    return range(first, check_seed(first + count - 1) + 1)


def seeds_manifest(command: str, task: Task, recipe: str, seeds: range) -> dict[str, Any]:
    """Returns the first entries of the `run.json` of a command that runs several seeds."""
    return {"command": command, "task": task.key, "recipe": recipe, "seed": seeds[0], "seeds": len(seeds)}


def chosen_scenarios(task: Task, names: Sequence[str] | None) -> list[Scenario]:
    """Returns the task's scenarios with these names, each once, or all of them if none is named."""
    names = [names] if isinstance(names, str) else names
    return list(dict.fromkeys(find_scenario(task, name) for name in names) if names else task.scenarios)


def episode_count(episodes: int) -> int:
    return check_count("--episodes", episodes, 2, MAX_EPISODES)


def check_callbacks(callbacks: object) -> None:
    """Refuses anything but a list of Tune's callbacks."""
    if not callbacks:
        return
    require_training_extra()
    from ray.tune import Callback

    if not (isinstance(callbacks, list | tuple) and all(isinstance(each, Callback) for each in callbacks)):
        raise InputError(f"callbacks must be a list of instances of ray.tune.Callback, not {callbacks!r}")


def where_to_run(workers: int | None, address: str | None) -> Workers:
    return Workers(None if workers is None else check_count("workers", workers, 1, MAX_WORKERS), address)
