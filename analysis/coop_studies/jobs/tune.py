"""`tune`: the same search budget for each method, and then a comparison on fresh seeds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from coop_envs.core.errors import InputError, RunFailed, unknown
from coop_envs.core.files import read_json, write_json
from coop_envs.core.settings import check_count
from coop_envs.running.run import Run, python_code
from coop_envs.scoring.rollout import default_episodes
from coop_envs.tasks.registry import TaskLike, find_task
from coop_studies.jobs import arguments
from coop_studies.jobs.boundary import as_job
from coop_studies.jobs.compare import EPISODES, common_game, compare, train_all
from coop_studies.jobs.entrants import entrant_of, playable
from coop_studies.jobs.result import Result, result_in
from coop_studies.store import folders
from coop_studies.store.methods import make_methods, neural_recipe, shared_settings
from coop_studies.store.searches import Search, make_searches
from coop_studies.work import display
from coop_studies.work.ray_session import require_training_extra
from coop_studies.work.workers import Workers

if TYPE_CHECKING:
    from coop_studies.measuring.comparison import Comparison

TRIALS = 10
TUNING_SEEDS = 2
MAX_TRIALS = 1000
MAX_TUNING_SEEDS = 100
SEED_OFFSET = 1_000_000
"""The tuning seeds begin this far above the comparison's first seed, so no number of its seeds reaches them."""
SCORING_SEED = 1
"""The seed of the episodes in which trials are scored. The comparison plays those of seed 0."""


@as_job
def tune(
    task: TaskLike,
    out: str | Path,
    *,
    methods: Mapping[str, Any] | None = None,
    space: Mapping[str, Any] | None = None,
    trials: int | None = None,
    tuning_seeds: int | None = None,
    metric: str | None = None,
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
    """Tunes each method by random search with the same budget, and compares the best settings on fresh seeds.

    Args:
        task: A task, its name, or `FILE.py:NAME`.
        out: A new folder for the results.
        methods: Each method's settings by its name, as in `compare`. Configs and ready policies are refused.
        space: The values to search, by `SETTING` for all methods or by `METHOD:SETTING` for one. Each is a list,
            a range such as "0:1" or "1e-4:1e-2:log", or a distribution such as `ray.tune.loguniform(1e-4, 1e-2)`.
        trials: How many settings each method tries; 10 by default.
        tuning_seeds: How many seeds each trial trains with; 2 by default.
        metric: The measure of the comparison to maximise. By default, the return in own play.
        recipe: The recipe of the methods that name none, and of the game that scores all. By default, PPO's first.
        seed: The comparison's first seed; 0 by default. The draws and the tuning seeds follow from it.
        seeds: How many seeds the comparison runs for each method; 1 by default. A verdict needs 3.
        scenarios: The scenarios of the comparison, as in `compare`.
        episodes: How many episodes to play in each scenario and meeting, as in `compare`.
        resume: Whether to go on with the work in `out`, perhaps with more `seeds`.
        workers: How many runs to do at a time. By default, one for each core.
        address: The address of a Ray cluster to run on. By default, the work runs on this machine.
        callbacks: Tune's callbacks, such as a logger's. They get each run's settings and every iteration's metrics.
        settings: The settings that all methods share, by the names that `coop list` shows.

    Returns:
        A result whose table has a row for each trial. Its summary has each method's `best` values and `budget`,
        and the `means` and `failed` runs of the comparison, which lies in the folder `comparison`.

    Example:
        >>> methods = {"selfish": {}, "team": {"reward_sharing": 0.5}}
        >>> tune("coin-game", "runs/t", methods=methods, space={"lr": "1e-4:1e-2:log"}, seeds=5)  # doctest: +SKIP
    """
    task = find_task(task)
    out = Path(out)
    where = arguments.where_to_run(workers, address)
    arguments.check_callbacks(callbacks)
    if not (isinstance(methods, Mapping | None) and isinstance(space, Mapping | None)):
        raise InputError("methods and space must each be a dict, by the names of methods and of settings")
    require_training_extra()
    stored = folders.stored_manifest(out, resume, "tune", task.key)

    def count(name: str, given: int | None, default: int, most: int) -> int:
        return check_count(name, stored.get(name, default) if given is None else given, 1, most)

    recipe = folders.same_recipe(out, stored, task, neural_recipe(task, recipe or stored.get("recipe")))
    fresh_seeds = arguments.seed_range(seed, seeds, stored)
    trials = count("trials", trials, TRIALS, MAX_TRIALS)
    tuning_seeds = count("tuning_seeds", tuning_seeds, TUNING_SEEDS, MAX_TUNING_SEEDS)
    trial_seeds = arguments.seed_range(fresh_seeds[0] + SEED_OFFSET, tuning_seeds, {})
    shared = stored.get("settings", {}) | settings
    stored_methods = stored.get("methods", {})
    methods = {name: entry["given"] for name, entry in stored_methods.items()} | dict(methods or {})
    if not methods:
        raise InputError("give at least one --method NAME[:KEY=VALUE,...]")
    searches = make_searches(
        task, methods, space or {}, shared, recipe, trials, fresh_seeds[0], stored_methods
    )

    # What the comparison would refuse is refused now, and not after the tuning.
    examples = {name: search.method(next(iter(search.trials), {})) for name, search in searches.items()}
    checked = make_methods(task, examples, shared, recipe, {}, out)
    variants = [
        replace(method, resolved=searches[method.name].resolved(values))
        for method in checked
        for values in searches[method.name].trials
    ]
    game = common_game(task, recipe, shared, [*checked, *variants])
    named = scenarios or stored.get("scenarios")
    scored_in = playable(task, game, arguments.chosen_scenarios(task, named), bool(named))
    if episodes is None:
        episodes = stored.get("episodes", default_episodes(task, EPISODES))
    from coop_studies.measuring.comparison import Comparison
    from coop_studies.reporting import tuning_report

    scoring = Comparison(task, game, [], [], arguments.episode_count(episodes), SCORING_SEED)
    metric = _checked_metric(scoring, metric or stored.get("metric"), tuning_seeds)
    manifest = arguments.seeds_manifest("tune", task, recipe, fresh_seeds) | {
        "settings": shared_settings(shared, checked, game.as_json()),
        "methods": {
            method.name: searches[method.name].manifest() | python_code(task, method.resolved.objects())
            for method in checked
        },
        "trials": trials,
        "tuning_seeds": tuning_seeds,
        "first_tuning_seed": trial_seeds[0],
        "metric": metric,
        "scenarios": [scenario.name for scenario in scored_in],
        "episodes": scoring.episodes,
    }
    with folders.claim(out, manifest, resume, growable=("seeds",)) as work:
        # The choice is made once, so that a trial which failed by accident cannot change it under the comparison.
        if not (out / "trials.json").exists():
            outcomes = _run_trials(searches, trial_seeds, scoring, metric, out, where, callbacks)
            write_json(out / "trials.json", {"trials": outcomes})
        outcomes = read_json(out / "trials.json")["trials"]
        best = tuning_report.best_values(searches, outcomes)
        compared = compare(
            task,
            out / "comparison",
            methods={name: search.method(best[name]) for name, search in searches.items()},
            recipe=recipe,
            seed=fresh_seeds[0],
            seeds=len(fresh_seeds),
            scenarios=[scenario.name for scenario in scored_in],
            episodes=scoring.episodes,
            resume=(out / "comparison/run.json").exists(),
            workers=workers,
            address=address,
            callbacks=callbacks,
            **shared,
        )
        notes = [*tuning_report.tuning_notes(searches, outcomes), *compared.notes]
        tuning_report.write_tuning_report(work, manifest, searches, outcomes, notes, compared.folder)
        budget = tuning_report.budgets(searches, outcomes)
        write_json(work / "summary.json", compared.summary | {"best": best, "budget": budget, "notes": notes})
    lines = [f"Chosen for {name}: {tuning_report.values_text(values)}" for name, values in best.items()]
    lines += [*compared.lines, f"Comparison: {compared.report}"]
    return result_in(out, tuning_report.trials_table(searches, outcomes), lines, notes)


def _checked_metric(scoring: "Comparison", metric: str | None, tuning_seeds: int) -> str:
    """Returns the name of the measure to maximise, and refuses one that no trial could have."""
    names = [measure.name for measure in scoring.measures]
    metric = scoring.column("return") if metric is None else metric
    if metric not in names:
        raise unknown("metric", metric, names)
    if metric == scoring.column("with_strangers") and tuning_seeds < 2:
        raise InputError(f"{metric} is scored beside other seeds, so it needs at least 2 tuning seeds")
    return metric


def _run_trials(
    searches: Mapping[str, Search],
    seeds: range,
    scoring: "Comparison",
    metric: str,
    out: Path,
    where: Workers,
    callbacks: Sequence[Any],
) -> list[dict[str, Any]]:
    """Trains and scores all trials, and returns the outcome of each. The first with its method's top score is best."""
    runs = {}
    for name, search in searches.items():
        for number, values in enumerate(search.trials):
            folder, settings = out.resolve() / "trials" / name / f"trial_{number}", search.resolved(values)
            runs[name, number] = [
                Run.of(search.task, search.recipe, settings, seed, folder / f"seed_{seed}") for seed in seeds
            ]
    failures = train_all([run for of_trial in runs.values() for run in of_trial], out, where, callbacks)
    outcomes = []
    with display.current().progress("Scoring the trials") as show:
        for (name, number), of_trial in runs.items():
            outcome = _outcome(of_trial, failures, scoring, metric)
            outcomes.append({"method": name, "trial": number, **outcome, "best": False})
            show(len(outcomes) / len(runs))
    for name in (name for name, search in searches.items() if search.trials):
        of_method = [outcome for outcome in outcomes if outcome["method"] == name]
        if not (scored := [outcome for outcome in of_method if outcome["score"] is not None]):
            raise RunFailed(
                f"no trial of {name} has a score. The status of the first is: {of_method[0]['status']}"
            )
        max(scored, key=lambda outcome: outcome["score"])["best"] = True
    return outcomes


def _outcome(
    runs: list[Run], failures: Mapping[Path, str], scoring: "Comparison", metric: str
) -> dict[str, Any]:
    """Returns a trial's status, score and steps. It has a score only if every seed has, as the rest may be lucky."""
    import pandas as pd

    from coop_studies.measuring.comparison import FINISHED, score

    curves = [pd.read_csv(path) for run in runs for path in run.folder.glob("metrics.csv")]
    steps = sum(int(curve["env_steps"].iloc[-1]) for curve in curves)
    entrants = [entrant_of(run.task, "trial", run.seed, run.folder, failures.get(run.folder)) for run in runs]
    status = next((entrant.status for entrant in entrants if entrant.status != FINISHED), FINISHED)
    mean = None
    if status == FINISHED:
        scores = score(replace(scoring, entrants=entrants), lambda _: None).results[metric]
        if scores.notna().all():
            mean = float(scores.mean())
        else:
            status = f"{metric} is undefined"
    return {"status": status, "score": mean, "env_steps": steps}
