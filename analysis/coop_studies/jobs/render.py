"""`render`: an episode as an animation or a picture."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from coop_envs import user_code
from coop_envs.agents.policies import is_code, make_player, trained_game
from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.core.files import write_atomically
from coop_envs.core.settings import check_seed
from coop_envs.game.players import Policy
from coop_envs.population.population import Population
from coop_envs.running.run import Run
from coop_envs.running.simulation import Simulation, resolve_simulated
from coop_envs.scoring.rollout import seat_as_listed
from coop_envs.tasks.registry import TASKS, TaskLike, find_task
from coop_envs.tasks.scenario import as_list
from coop_envs.tasks.task import Task
from coop_studies.jobs.boundary import as_job
from coop_studies.jobs.policies import players_of, task_of
from coop_studies.jobs.result import Result, Shown
from coop_studies.measuring.frames import episode_frames, run_frames
from coop_studies.reporting.animation import gif, png

POPULATION_FRAMES = 120


@as_job
def render(
    source: Any, out: str | Path, *, task: "TaskLike | None" = None, seed: int = 0, **settings: Any
) -> Result:
    """Draws an episode, as in `render("runs/a", out="a.gif")`.

    Args:
        source: A run; a task, to see its own players; or a policy for all seats, or a list with one for each.
        out: A new .gif, or a .png of the last step.
        task: The task of the policies, or of a run whose task is in a file. By default, that of the agents.
        seed: Of the episode.
        settings: Changes to the game.

    Returns:
        A result whose report is the picture, and whose table has the game's settings that were changed.
    """
    import pandas as pd

    out = Path(out)
    if out.suffix.lower() not in (".gif", ".png"):
        raise InputError(f"--out must end in .gif or .png, not {out.name!r}")
    if out.exists():
        raise InputError(f"{out} already exists. Choose another name")
    animated = out.suffix.lower() == ".gif"
    drawn, frames = _frames(source, task, settings, check_seed(seed), animated)
    write_atomically(out, gif(frames, drawn.rules.frames_per_second) if animated else png(frames[-1]))
    table = pd.DataFrame({"setting": list(settings), "value": list(settings.values())})
    return Result(out.resolve().parent, table, {"frames": len(frames), "seed": seed}, Shown(out.resolve()))


def _frames(
    source: Any, task: "TaskLike | None", given: dict[str, Any], seed: int, animated: bool
) -> tuple[Task, list[Array]]:
    named = None if task is None else find_task(task)  # first, since a run's task loads only if it is named
    if isinstance(source, str | Path) and (Path(source) / "run.json").exists():
        run = Run.load(Path(source))
        _check_same(run.task, named)
        if run.online:
            return run.task, _stored_population(run, given, seed).frames_of_run(
                POPULATION_FRAMES if animated else 1
            )
        return run.task, run_frames(run, given, seed)
    if isinstance(source, str) and is_code(source) and isinstance(user_code.load(source), Task):
        source = find_task(source)
    if isinstance(source, Task) or (isinstance(source, str) and source in TASKS):
        own = find_task(source)
        _check_same(own, named)
        if own.population:
            game, players, training = resolve_simulated(own, given)
            own.population.check_code(players)
            return own, own.population(game, players, seed).frames(training.steps, POPULATION_FRAMES)
        return own, _policy_frames(own, [make_player(own, next(iter(own.players), "random"))], given, seed)
    sources = (source,) if isinstance(source, str) and Path(source).exists() else as_list(source)
    own = task_of(sources, named)
    return own, _policy_frames(own, sources, given, seed)


def _check_same(task: Task, named: Task | None) -> None:
    if named and not user_code.same_content(task.key, named.key):
        raise InputError(f"this is from the task {task.key}, and not from {named.key}")


def _policy_frames(task: Task, sources: Sequence[Policy], given: dict[str, Any], seed: int) -> list[Array]:
    players = [player for source in sources for player in players_of(task, source).values()]
    seats = task.rules.spaces(trained_game(task, players[:1]).changed(given)).seats
    players = players[:seats] if len(sources) == 1 else players  # of a folder with several pairs, the first
    game = trained_game(task, players[:1]).changed(given)
    return episode_frames(task, game, players, seat_as_listed(task, game, players, 1), seed)


def _stored_population(run: Run, given: dict[str, Any], seed: int) -> Population:
    """Of the code that the run's settings name, only what is given again can play."""
    assert run.task.population
    holds_code = [
        name for name, value in given.items() if any(is_code(str(entry)) for entry in as_list(value))
    ]
    if seed or given.keys() - holds_code:
        raise InputError(
            "a population is drawn with its run's own settings and seed: leave out --set and --seed"
        )
    named = [str(entry) for name in holds_code for entry in as_list(given[name]) if is_code(str(entry))]
    return Simulation.load(run.task.population, run.folder, named).population
