"""`render`: an episode as an animation or a picture."""

import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from coop_envs import user_code
from coop_envs.agents.policies import is_code, make_player, scripted_names, trained_game
from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.core.files import write_atomically
from coop_envs.core.settings import check_count, check_seed, split_list
from coop_envs.game.players import Policy
from coop_envs.population.population import Layer, Population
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
MOST_SNAPSHOTS = 12


@as_job
def render(
    source: Any,
    out: str | Path,
    *,
    task: TaskLike | None = None,
    seed: int = 0,
    snapshots: str | Sequence[int] | None = None,
    **settings: Any,
) -> Result:
    """Draws an episode as an animation, its last step as a picture, or a lattice as a strip of snapshots.

    Args:
        source: A run; a task, to see its own players; or a policy for all seats, or a list with one for each.
        out: A new .gif, a .png of the last step, or a .pdf of a strip of snapshots.
        task: The task of the policies, or of a run whose task is in a file. By default, that of the agents.
        seed: The seed of the episode.
        snapshots: The steps of a strip, as .png or .pdf. A .pdf by default has five, spread over logarithmic time.
        settings: Changes to the game's settings.

    Returns:
        A result whose report is the picture, and whose table has the game's settings that were changed.

    Example:
        >>> render("pair_0", out="pair.png").report.name
        'pair.png'
    """
    import pandas as pd

    out = Path(out)
    file_format = out.suffix.lower()[1:]
    if file_format not in ("gif", "png", "pdf"):
        raise InputError(f"--out must end in .gif or .png, or in .pdf for snapshots, not {out.name!r}")
    if out.exists():
        raise InputError(f"{out} already exists. Choose another name")
    animated = file_format == "gif"
    if animated and snapshots is not None:
        raise InputError("snapshots make a strip, so --out must end in .png or .pdf")
    if file_format == "pdf" or snapshots is not None:
        from coop_studies.reporting.report import figure_file
        from coop_studies.reporting.snapshots import strip

        by_step = _snapshots(source, task, settings, check_seed(seed), snapshots)
        count = len(by_step)
        write_atomically(out, figure_file(lambda: strip(by_step), file_format))
    else:
        drawn, frames = _frames(source, task, settings, check_seed(seed), animated)
        counter = itertools.count()
        frames = (frame for frame, _ in zip(frames, counter, strict=False))  # they are large, so none is kept
        write_atomically(out, gif(frames, drawn.rules.frames_per_second) if animated else png([*frames][-1]))
        count = next(counter)
    table = pd.DataFrame({"setting": list(settings), "value": list(settings.values())})
    return Result(out.resolve().parent, table, {"frames": count, "seed": seed}, Shown(out.resolve()))


def _frames(
    source: Any, task: TaskLike | None, settings: dict[str, Any], seed: int, animated: bool
) -> tuple[Task, Iterable[Array]]:
    """Returns the task and the images of an episode, whether `source` is a run, a task or some policies."""
    # This comes first, since a run's task loads only if it is named.
    named_task = None if task is None else find_task(task)
    if run := _run_in(source, named_task):
        if run.online:
            population = _stored_population(run, settings, seed)
            return run.task, population.frames_of_run(POPULATION_FRAMES if animated else 1)
        return run.task, run_frames(run, settings, seed, animated)
    if isinstance(source, str) and is_code(source) and isinstance(user_code.load(source), Task):
        source = find_task(source)
    if _is_task(source):
        drawn_task = find_task(source)
        _check_same(drawn_task, named_task)
        if drawn_task.population:
            population, steps = _new_population(drawn_task, settings, seed)
            return drawn_task, population.frames(steps, POPULATION_FRAMES)
        scripted = scripted_names(drawn_task, drawn_task.settings(**settings))
        player = make_player(drawn_task, next(iter(scripted), "random"))
        return drawn_task, _policy_frames(drawn_task, [player], settings, seed, animated)
    sources = (source,) if isinstance(source, str) and Path(source).exists() else as_list(source)
    drawn_task = task_of(sources, named_task)
    return drawn_task, _policy_frames(drawn_task, sources, settings, seed, animated)


def _snapshots(
    source: Any, task: TaskLike | None, settings: dict[str, Any], seed: int, listed: Any
) -> dict[int, list[Layer]]:
    """Returns a population's snapshots by step. Only a run's last step is stored, so the run is played again."""
    named_task = None if task is None else find_task(task)
    run = _run_in(source, named_task)
    stored_end = None
    if run and run.online:
        stored = _stored_population(run, settings, seed)
        stored_end = stored.snapshot()
        population, length = type(stored)(stored.game, stored.players, stored.seed), stored.steps
    elif _is_task(source) and find_task(source).population:
        _check_same(find_task(source), named_task)
        population, length = _new_population(find_task(source), settings, seed)
    else:
        raise InputError(
            "snapshots show a lattice's own players. Give lattice-pd, or a run of its population"
        )
    population.snapshot()  # it refuses a population that has none, before the long wait
    snapshots = {}
    for step in _snapshot_steps(listed, length):
        population.advance(step - population.steps)
        snapshots[step] = population.snapshot()
    if stored_end:
        population.advance(length - population.steps)
        pairs = zip(population.snapshot(), stored_end, strict=True)
        if not all(np.array_equal(replayed.picture, last.picture) for replayed, last in pairs):
            raise InputError("this run was not one unbroken simulation, so only its last step can be drawn")
    return snapshots


def _snapshot_steps(listed: Any, length: int) -> list[int]:
    """Returns the checked steps of a strip in rising order, for a run of `length` steps."""
    if listed is None:
        return sorted({0, *(round(length ** (power / 4)) for power in range(1, 5))})
    if isinstance(listed, str):
        listed = [int(text) if text.isdecimal() else text for text in split_list(listed)]
    steps = sorted(
        {check_count("a snapshot's step", step, 0, length) for step in np.array(listed, object).flat}
    )
    check_count("the number of snapshots", len(steps), 1, MOST_SNAPSHOTS)
    return steps


def _is_task(source: Any) -> bool:
    return isinstance(source, Task) or (isinstance(source, str) and source in TASKS)


def _run_in(source: Any, named_task: Task | None) -> Run | None:
    """Returns the run if `source` is a run's folder, and otherwise None."""
    if not (isinstance(source, str | Path) and (Path(source) / "run.json").exists()):
        return None
    run = Run.load(Path(source))
    _check_same(run.task, named_task)
    return run


def _new_population(task: Task, settings: dict[str, Any], seed: int) -> tuple[Population, int]:
    """Returns the task's population before its first step, and the number of steps that it is set to play."""
    assert task.population
    game, players, training = resolve_simulated(task, settings)
    task.population.check_code(players)
    return task.population(game, players, seed), training.steps


def _check_same(task: Task, named: Task | None) -> None:
    if named and not user_code.same_content(task.key, named.key):
        raise InputError(f"this is from the task {task.key}, and not from {named.key}")


def _policy_frames(
    task: Task, sources: Sequence[Policy], settings: dict[str, Any], seed: int, animated: bool
) -> Iterable[Array]:
    """Returns the images of an episode of these policies, in their training game with `settings` changed."""
    players = [player for source in sources for player in players_of(task, source).values()]
    seats = task.rules.spaces(trained_game(task, players[:1]).changed(settings)).seats
    players = players[:seats] if len(sources) == 1 else players  # of a folder with several pairs, the first
    game = trained_game(task, players[:1]).changed(settings)
    return episode_frames(task, game, players, seat_as_listed(task, game, players, 1), seed, animated)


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
