"""`compare`: methods against each other, each with several seeds."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from coop_envs.core.errors import InputError
from coop_envs.running.recipes import each_checked
from coop_envs.running.run import Run
from coop_envs.scoring.rollout import default_episodes
from coop_envs.tasks.registry import TaskLike, find_task
from coop_envs.tasks.task import Task
from coop_studies.jobs import arguments
from coop_studies.jobs.boundary import as_job
from coop_studies.jobs.entrants import compared, definition, entrant_of, playable
from coop_studies.jobs.result import Result
from coop_studies.papers.hooks import add_to_report
from coop_studies.store import folders
from coop_studies.store.methods import Method, has_trained, make_methods, neural_recipe, shared_settings
from coop_studies.work.ray_session import require_training_extra
from coop_studies.work.training import complete_runs
from coop_studies.work.workers import Workers

EPISODES = 200


@as_job
def compare(
    task: TaskLike,
    out: str | Path,
    *,
    methods: Mapping[str, Mapping[str, Any]] | None = None,
    recipe: str | None = None,
    seed: int | None = None,
    seeds: int | None = None,
    scenarios: Sequence[str] | None = None,
    episodes: int | None = None,
    resume: bool = False,
    workers: int | None = None,
    address: str | None = None,
    **settings: Any,
) -> Result:
    """Trains several methods with several seeds, scores them in one game, and tests their differences.

    Args:
        task: A task, its name, or `FILE.py:NAME`.
        out: A new folder for the results.
        methods: Each method's settings by its name. They may include `recipe`. A method with a recipe's name
            starts from that recipe, unless it names another.
        recipe: The recipe of the methods that name none, and of the game that scores all. By default, PPO's first.
        seed: The first seed; 0 by default.
        seeds: How many seeds to run for each method; 1 by default. A verdict needs 3, or 5 on cross-play.
        scenarios: The names of the scenarios to score in, or compositions such as `cleaner:2,free_rider:4`. By
            default, all that fit into the game's seats.
        episodes: How many episodes to play in each scenario and meeting. By default 200, or fewer in a task
            with large episodes.
        resume: Whether to go on with the work in `out`, perhaps with more seeds or methods. Failed runs rerun.
        workers: How many runs to do at a time. By default, one for each core.
        address: The address of a Ray cluster to run on. By default, the work runs on this machine.
        settings: The settings that all methods share, by the names that `coop list` shows.

    Returns:
        A result whose table has a row for each run. `summary["failed"]` lists those that failed.

    Example:
        >>> methods = {"selfish": {}, "team": {"reward_sharing": 0.5}}
        >>> compare("coin-game", out="runs/c", methods=methods, seeds=5)  # doctest: +SKIP
    """
    task = find_task(task)
    out = Path(out)
    where = arguments.where_to_run(workers, address)
    if not isinstance(methods, Mapping | None):
        raise InputError(f"methods must be a dict from each name to its settings, not {methods!r}")
    stored = folders.stored_manifest(out, resume, "compare", task.key)
    recipe = folders.same_recipe(out, stored, task, neural_recipe(task, recipe or stored.get("recipe")))
    seed_numbers = arguments.seed_range(seed, seeds, stored)
    shared = stored.get("settings", {}) | settings
    all_methods = make_methods(task, methods or {}, shared, recipe, stored, out)
    game = _common_game(task, recipe, stored.get("game", {}) | shared, all_methods)
    named = scenarios or stored.get("scenarios")
    scored_in = playable(task, game, arguments.chosen_scenarios(task, named), bool(named))
    if episodes is None:
        episodes = stored.get("episodes", default_episodes(task, EPISODES))
    episodes = arguments.episode_count(episodes)
    same_luck = stored.get("same_luck", True)
    require_training_extra()
    manifest = arguments.seeds_manifest("compare", task, recipe, seed_numbers) | {
        "settings": shared_settings(shared, all_methods, game.as_json()),
        "methods": {method.name: method.manifest(task) for method in all_methods},
        "game": game.as_json(),
        "scenarios": [scenario.name for scenario in scored_in],
        "episodes": episodes,
        "same_luck": same_luck,
    }
    runs = [
        Run.of(task, method.recipe, method.resolved, seed, out.resolve() / method.name / f"seed_{seed}")
        for seed in seed_numbers
        for method in all_methods
    ]
    with folders.claim(out, manifest, resume, growable=("seeds",)) as work:
        for method in all_methods:
            if not has_trained(out / method.name):  # so that a method which failed at once can be mended
                for path in list((out / method.name).glob("seed_*/run.json")):
                    shutil.rmtree(path.parent)
        failures = _train(runs, out, where)
        entrants = [
            entrant_of(task, method.name, run.seed, run.folder, failures.get(run.folder))
            for method in all_methods
            for run in runs
            if run.folder.parent.name == method.name
        ]
        from coop_studies.measuring.comparison import Comparison

        definitions = {
            method.name: definition(task, method.recipe, method.resolved.flat()) for method in all_methods
        }
        comparison = Comparison(task, game, entrants, scored_in, episodes, 0, definitions, same_luck)
        return compared(work, comparison)


def _common_game(task: Task, recipe: str, settings: dict[str, Any], methods: list[Method]) -> Any:
    """Returns the settings of the game in which all methods are scored. Refuses a method that does not fit it."""
    of_game = {name: value for name, value in settings.items() if name in task.settings.model_fields}
    game = each_checked(task, of_game, recipe).game
    for method in methods:
        if task.rules.checked_spaces(method.resolved.game) != task.rules.checked_spaces(game):
            raise InputError(
                f"method {method.name} has other seats, observations or actions than the game in which all are "
                "scored. Give the game's settings to all methods, with --set"
            )
    return game


def _train(runs: list[Run], out: Path, where: Workers) -> dict[Path, str]:
    """Trains the runs, and returns why any failed, by folder. If none has finished, it raises the first failure."""
    errors: list[Exception] = []
    reasons = {}

    def note(run: Run, error: Exception) -> None:
        errors.append(error)
        reasons[run.folder] = str(error).removeprefix(f"training failed in {run.folder}: ")

    complete_runs(runs, out, where.address, workers=where.count, on_failure=note, add_to_report=add_to_report)
    if not any(run.finished for run in runs):
        raise errors[0]
    return reasons
