"""`render`: an episode as an animation or a picture."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from coop_envs import user_code
from coop_envs.agents.policies import is_code, make_player, scripted_names, trained_game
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
    source: Any, out: str | Path, *, task: TaskLike | None = None, seed: int = 0, **settings: Any
) -> Result:
    """Draws an episode as an animation, or its last step as a picture.

    Args:
        source: A run; a task, to see its own players; or a policy for all seats, or a list with one for each.
        out: A new .gif, or a .png of the last step.
        task: The task of the policies, or of a run whose task is in a file. By default, that of the agents.
        seed: The seed of the episode.
        settings: Changes to the game's settings.

    Returns:
        A result whose report is the picture, and whose table has the game's settings that were changed.

    Example:
        >>> render("pair_0", out="pair.png").report.name
        'pair.png'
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
    source: Any, task: TaskLike | None, settings: dict[str, Any], seed: int, animated: bool
) -> tuple[Task, list[Array]]:
    """Returns the task and the images of an episode, whether `source` is a run, a task or some policies."""
    # This comes first, since a run's task loads only if it is named.
    named_task = None if task is None else find_task(task)
    if isinstance(source, str | Path) and (Path(source) / "run.json").exists():
        run = Run.load(Path(source))
        _check_same(run.task, named_task)
        if run.online:
            population = _stored_population(run, settings, seed)
            return run.task, population.frames_of_run(POPULATION_FRAMES if animated else 1)
        return run.task, run_frames(run, settings, seed)
    if isinstance(source, str) and is_code(source) and isinstance(user_code.load(source), Task):
        source = find_task(source)
    if isinstance(source, Task) or (isinstance(source, str) and source in TASKS):
        drawn_task = find_task(source)
        _check_same(drawn_task, named_task)
        if drawn_task.population:
            game, players, training = resolve_simulated(drawn_task, settings)
            drawn_task.population.check_code(players)
            population = drawn_task.population(game, players, seed)
            return drawn_task, population.frames(training.steps, POPULATION_FRAMES)
        scripted = scripted_names(drawn_task, drawn_task.settings(**settings))
        player = make_player(drawn_task, next(iter(scripted), "random"))
        return drawn_task, _policy_frames(drawn_task, [player], settings, seed)
    sources = (source,) if isinstance(source, str) and Path(source).exists() else as_list(source)
    drawn_task = task_of(sources, named_task)
    return drawn_task, _policy_frames(drawn_task, sources, settings, seed)


def _check_same(task: Task, named: Task | None) -> None:
    if named and not user_code.same_content(task.key, named.key):
        raise InputError(f"this is from the task {task.key}, and not from {named.key}")


def _policy_frames(task: Task, sources: Sequence[Policy], settings: dict[str, Any], seed: int) -> list[Array]:
    """Returns the images of an episode of these policies, in their training game with `settings` changed."""
    players = [player for source in sources for player in players_of(task, source).values()]
    seats = task.rules.spaces(trained_game(task, players[:1]).changed(settings)).seats
    players = players[:seats] if len(sources) == 1 else players  # of a folder with several pairs, the first
    game = trained_game(task, players[:1]).changed(settings)
    return episode_frames(task, game, players, seat_as_listed(task, game, players, 1), seed)


def _stored_population(run: Run, settings: dict[str, Any], seed: int) -> Population:
    """Loads a run's population. Of the user's code that it names, only what `settings` names again can play."""
    assert run.task.population
    code = {name: list(filter(is_code, map(str, as_list(value)))) for name, value in settings.items()}
    if seed or not all(code.values()):
        raise InputError(
            "a population is drawn with its run's own settings and seed: leave out --set and --seed"
        )
    named = [reference for references in code.values() for reference in references]
    return Simulation.load(run.task.population, run.folder, named).population
