"""`compare`: methods against each other, each with several seeds."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from coop_envs.core.errors import InputError
from coop_envs.running.recipes import each_checked
from coop_envs.running.run import Run
from coop_envs.tasks.registry import TaskLike, find_task
from coop_envs.tasks.task import Task
from coop_studies.jobs.arguments import chosen_scenarios, episode_count, seed_range, where_to_run
from coop_studies.jobs.boundary import as_job
from coop_studies.jobs.entrants import compared, definition, entrant_of
from coop_studies.jobs.result import Result
from coop_studies.papers.hooks import add_to_report
from coop_studies.store import folders
from coop_studies.store.methods import Method, has_trained, make_methods, neural_recipe, shared_settings
from coop_studies.work.ray_session import require_training_extra
from coop_studies.work.training import complete_runs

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
    """Trains methods and scores them in one game.

    Example:
        `compare("coin-game", methods={"selfish": {}, "team": {"reward_sharing": 0.5}}, seeds=5, out="runs/c")`

    Args:
        task: A task, its name, or `FILE.py:NAME`.
        out: A new folder.
        methods: By name, each one's own settings, among which may be `recipe`. One that has a recipe's name
            starts from that recipe, unless it names another.
        recipe: For the methods that name none, and for the game in which all are scored. By default, PPO's first.
        seed: The first seed; 0 by default.
        seeds: How many for each method; 1 by default. A verdict needs 3, and one on play beside other seeds 5.
        scenarios: Their names. By default, all.
        episodes: For each scenario and meeting; 200 by default.
        resume: Go on with the work in `out`, perhaps with more seeds or methods. Failed runs are tried again.
        workers: Runs at a time. By default, one a core.
        address: Of a Ray cluster to run on.
        settings: Those that all methods share, by their flat names.

    Returns:
        A result whose table has a row for each run. `summary["failed"]` lists those that failed.
    """
    task = find_task(task)
    out = Path(out)
    where = where_to_run(workers, address)
    if not isinstance(methods, Mapping | None):
        raise InputError(f"methods must be a dict from each name to its settings, not {methods!r}")
    stored = folders.stored_manifest(out, resume, "compare", task.key)
    recipe = folders.same_recipe(out, stored, task, neural_recipe(task, recipe or stored.get("recipe")))
    chosen = seed_range(seed, seeds, stored)
    shared = stored.get("settings", {}) | settings
    everyone = make_methods(task, methods or {}, shared, recipe, stored, out)
    game = _common_game(task, recipe, stored.get("game", {}) | shared, everyone)
    scored_in = chosen_scenarios(task, scenarios or stored.get("scenarios"))
    episodes = episode_count(stored.get("episodes", EPISODES) if episodes is None else episodes)
    same_luck = stored.get("same_luck", True)
    require_training_extra()
    manifest = {
        "command": "compare",
        "task": task.key,
        "recipe": recipe,
        "seed": chosen[0],
        "seeds": len(chosen),
        "settings": shared_settings(shared, everyone, game.as_json()),
        "methods": {method.name: method.manifest(task) for method in everyone},
        "game": game.as_json(),
        "scenarios": [scenario.name for scenario in scored_in],
        "episodes": episodes,
        "same_luck": same_luck,
    }
    runs = [
        Run.of(task, method.recipe, method.resolved, run_seed, _run_folder(out, method, run_seed))
        for run_seed in chosen
        for method in everyone
    ]
    with folders.claim(out, manifest, resume, growable=("seeds",)) as work:
        for method in everyone:
            if not has_trained(out / method.name):  # so that a method which failed at once can be mended
                for path in list((out / method.name).glob("seed_*/run.json")):
                    shutil.rmtree(path.parent)
        failures = _train(runs, out, where.address, where.count)
        entrants = [
            entrant_of(task, method.name, run_seed, folder, failures.get(folder))
            for method in everyone
            for run_seed in chosen
            for folder in [_run_folder(out, method, run_seed)]
        ]
        definitions = {m.name: definition(task, m.recipe, m.resolved.flat()) for m in everyone}
        scores = compared(work, task, game, entrants, scored_in, episodes, 0, definitions, same_luck)
    return scores.result(out)


def _run_folder(out: Path, method: Method, seed: int) -> Path:
    return out.resolve() / method.name / f"seed_{seed}"


def _common_game(task: Task, recipe: str, settings: dict[str, Any], methods: list[Method]) -> Any:
    of_game = {name: value for name, value in settings.items() if name in task.settings.model_fields}
    game = each_checked(task, of_game, recipe).game
    for method in methods:
        if task.rules.checked_spaces(method.resolved.game) != task.rules.checked_spaces(game):
            raise InputError(
                f"method {method.name} has other seats, observations or actions than the game in which all are "
                "scored. Give the game's settings to all methods, with --set"
            )
    return game


def _train(runs: list[Run], out: Path, address: str | None, workers: int | None) -> dict[Path, str]:
    """Returns why runs failed, by folder. If none has finished, there is nothing to compare, and it raises."""
    errors: dict[Path, Exception] = {}
    complete_runs(
        runs,
        out,
        address,
        workers=workers,
        on_failure=lambda r, e: errors.update({r.folder: e}),
        add_to_report=add_to_report,
    )
    if not any(run.finished for run in runs):
        raise next(iter(errors.values()))
    return {
        folder: str(error).removeprefix(f"training failed in {folder}: ") for folder, error in errors.items()
    }
