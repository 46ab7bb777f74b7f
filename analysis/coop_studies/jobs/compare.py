"""`compare`: methods against each other, each with several seeds."""

import logging
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from coop_envs.core.errors import InputError
from coop_envs.running.recipes import each_checked, find_recipe
from coop_envs.running.run import Run
from coop_envs.scoring.rollout import default_episodes
from coop_envs.tasks.registry import TaskLike, find_task
from coop_envs.tasks.task import Task
from coop_studies.jobs import arguments
from coop_studies.jobs.boundary import as_job
from coop_studies.jobs.entrants import (
    NOT_TRAINED_HERE,
    check_columns,
    compared,
    definition,
    entrant_of,
    playable,
)
from coop_studies.jobs.result import Result
from coop_studies.papers.hooks import add_to_report
from coop_studies.store import folders
from coop_studies.store.method_sources import with_stored_sources
from coop_studies.store.methods import (
    TrainedMethod,
    has_trained,
    make_methods,
    method_names,
    neural_recipe,
    shared_settings,
)
from coop_studies.work.ray_session import require_training_extra
from coop_studies.work.training import complete_runs, ready_to_train
from coop_studies.work.workers import Workers

if TYPE_CHECKING:
    from coop_studies.jobs.ready_policies import ReadyMethod

LOG = logging.getLogger(__name__)
EPISODES = 200
GROWABLE = ("seeds",)


@as_job
def compare(
    task: TaskLike,
    out: str | Path,
    *,
    methods: Mapping[str, Any] | None = None,
    recipe: str | None = None,
    seed: int | None = None,
    seeds: int | None = None,
    scenarios: Sequence[str] | None = None,
    episodes: int | None = None,
    resume: bool = False,
    workers: int | None = None,
    address: str | None = None,
    callbacks: Sequence[Any] = (),
    **settings: Any,
) -> Result:
    """Trains several methods with several seeds, scores them in one game, and tests their differences.

    Args:
        task: A task, its name, or `FILE.py:NAME`.
        out: A new folder for the results.
        methods: Each method by its name, in one of three forms, or as the `FILE.py:NAME` of one. A dict of settings
            may include `recipe`, and otherwise starts from the recipe of the method's name, if there is one. A
            config from `task_config` is trained once for each seed, in place of its own. A list holds ready
            policies from any trainer: a policy for each seed, or a team as a list with a policy for each seat.
        recipe: The recipe of the methods that name none, and of the game that scores all. By default, PPO's first.
        seed: The first seed; 0 by default.
        seeds: How many seeds to run for each method. By default 1, or as many as the ready policies have. A
            verdict needs 3, or 5 on cross-play.
        scenarios: The names of the scenarios to score in, or compositions such as `cleaner:2,free_rider:4`. By
            default, all that fit into the game's seats.
        episodes: How many episodes to play in each scenario and meeting. By default 200, or fewer in a task
            with large episodes.
        resume: Whether to go on with the work in `out`, perhaps with more seeds or methods. Failed runs rerun.
            Configs and policies that were Python objects must be given again.
        workers: How many runs to do at a time. By default, one for each core.
        address: The address of a Ray cluster to run on. By default, the work runs on this machine.
        callbacks: Tune's callbacks, such as a logger's. They get each run's settings and every iteration's metrics.
        settings: The settings that all trained methods share, by the names that `coop list` shows.

    Returns:
        A result whose table has a row for each run. `summary["failed"]` lists those that failed.

    Example:
        >>> methods = {"selfish": {}, "team": {"reward_sharing": 0.5}}
        >>> compare("coin-game", out="runs/c", methods=methods, seeds=5)  # doctest: +SKIP
    """
    task = find_task(task)
    check_columns(task)
    out = Path(out)
    arguments.check_callbacks(callbacks)
    where = arguments.where_to_run(workers, address)
    if not isinstance(methods, Mapping | None):
        raise InputError(
            f"methods must be a dict from each name to its settings, config or policies, not {methods!r}"
        )
    stored = folders.stored_manifest(out, resume, "compare", task.key)
    recipe = folders.same_recipe(out, stored, task, neural_recipe(task, recipe or stored.get("recipe")))
    seed_numbers = arguments.seed_range(seed, seeds, stored)
    shared = stored.get("settings", {}) | settings
    given = with_stored_sources(methods or {}, stored)
    names = method_names(given, stored)
    trained = make_methods(task, given, shared, recipe, stored, out)
    game = common_game(task, recipe, stored.get("game", {}) | shared, trained)
    ready_names = [name for name in names if name not in [method.name for method in trained]]
    ready = [_ready(task, game, name, given[name], seed_numbers[0]) for name in ready_names]
    if seeds is None and not stored:
        seed_numbers = arguments.seed_range(
            seed, max((each.listed or 1 for each in ready), default=1), stored
        )
    for method in ready:
        _check_ready(method, len(seed_numbers), stored)
    named = scenarios or stored.get("scenarios")
    scored_in = playable(task, game, arguments.chosen_scenarios(task, named), bool(named))
    if episodes is None:
        episodes = stored.get("episodes", default_episodes(task, EPISODES))
    episodes = arguments.episode_count(episodes)
    same_luck = stored.get("same_luck", True)
    if trained:
        require_training_extra()
    entries = {each.name: each.manifest(task) for each in trained} | {
        each.name: each.manifest() for each in ready
    }
    manifest = arguments.seeds_manifest("compare", task, recipe, seed_numbers) | {
        "settings": shared_settings(shared, trained, game.as_json()),
        "methods": {name: entries[name] for name in names},
        "game": game.as_json(),
        "scenarios": [scenario.name for scenario in scored_in],
        "episodes": episodes,
        "same_luck": same_luck,
    }
    folders.check(out, manifest, resume, GROWABLE)
    runs = ready_to_train([each.run(task, seed, out) for seed in seed_numbers for each in trained], address)
    entrants = [entrant for method in ready for entrant in method.entrants]
    with folders.claim(out, manifest, resume, GROWABLE) as work:
        for name in names:
            if not has_trained(out / name):  # so that a method which failed at once can be mended
                for path in list((out / name).glob("seed_*/run.json")):
                    shutil.rmtree(path.parent)
        has_others = any(entrant.players for entrant in entrants)
        failures = train_all(runs, out, where, callbacks, may_all_fail=has_others) if runs else {}
        entrants += [
            entrant_of(task, run.folder.parent.name, run.seed, run.folder, failures.get(run.folder), run)
            for run in runs
        ]
        entrants.sort(key=lambda entrant: names.index(entrant.method))
        from coop_studies.measuring.comparison import Comparison

        definitions = dict.fromkeys(ready_names, NOT_TRAINED_HERE)
        definitions |= {each.name: _definition(task, each) for each in trained}
        comparison = Comparison(task, game, entrants, scored_in, episodes, 0, definitions, same_luck)
        return compared(work, comparison, [note for method in ready for note in method.notes])


def _definition(task: Task, method: TrainedMethod) -> str:
    """Returns a text that names the method's recipe, and all that differs from it."""
    of_rllib = method.config.changes if method.config else []
    return ", ".join([definition(task, method.recipe, method.resolved.flat()), *of_rllib])


def _ready(task: Task, game: Any, name: str, source: Any, first_seed: int) -> "ReadyMethod":
    """Returns a method of ready policies. Refuses a setting that was typed in the place of a method."""
    if any(name in find_recipe(task, recipe).names for recipe in task.recipe_names):
        raise InputError(
            f"{name} is a setting, and no name for policies. A method's settings follow a colon, as in mine:{name}=..."
        )
    from coop_studies.jobs.ready_policies import ready_method

    return ready_method(task, game, name, source, first_seed)


def _check_ready(method: "ReadyMethod", seeds: int, stored: dict[str, Any]) -> None:
    """Refuses a list that has not one entry for each seed, and warns if its policies are not the `stored` ones."""
    if method.listed not in (None, seeds):
        raise InputError(
            f"method {method.name} needs a policy or a team for each of the {seeds} seeds, but lists {method.listed}. "
            "A team is a list within the list. For unequal numbers of seeds, use coop evaluate"
        )
    before = stored.get("methods", {}).get(method.name, {}).get("policies", [])
    if any(old and old != new for old, new in zip(before, method.digests, strict=False)):
        LOG.warning(
            "The policies of %s have changed. All scores are made anew with the present ones.", method.name
        )


def common_game(task: Task, recipe: str, settings: dict[str, Any], methods: list[TrainedMethod]) -> Any:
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


def train_all(
    runs: list[Run], out: Path, where: Workers, callbacks: Sequence[Any] = (), may_all_fail: bool = False
) -> dict[Path, str]:
    """Trains the runs, and returns why any failed, by folder. If all did but may not, it raises the first failure."""
    errors: list[Exception] = []
    reasons = {}

    def note(run: Run, error: Exception) -> None:
        errors.append(error)
        reasons[run.folder] = str(error).removeprefix(f"training failed in {run.folder}: ")

    complete_runs(
        runs,
        out,
        where.address,
        workers=where.count,
        on_failure=note,
        add_to_report=add_to_report,
        callbacks=callbacks,
    )
    if not (may_all_fail or any(run.finished for run in runs)):
        raise errors[0]
    return reasons
