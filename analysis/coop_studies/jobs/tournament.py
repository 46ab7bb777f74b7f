"""`tournament`: policies in each other's company, and what selection would make of them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from coop_envs.core.errors import InputError
from coop_envs.core.resources import check_memory
from coop_envs.core.settings import check_count, check_seed
from coop_envs.running.run import edited_task_notes
from coop_envs.scoring.rollout import default_episodes
from coop_envs.tasks.registry import TaskLike, find_task
from coop_studies.jobs.boundary import as_job
from coop_studies.jobs.entrants import other_games
from coop_studies.jobs.evaluate import entrants_from, labelled
from coop_studies.jobs.result import Result, result_in
from coop_studies.store import folders
from coop_studies.work import display

if TYPE_CHECKING:
    from coop_studies.measuring.comparison import Comparison

MAX_POLICIES = 64
MAX_SEATS = 100
MAX_EPISODES = 10_000
MAX_MOVES = 2_000_000_000
MAX_SELECTION = 1e6
MAX_STATES = 10_000_000
"""The limit on the population times the square of the number of policies."""
PLAY_SHARE = 0.9


@as_job
def tournament(
    task: TaskLike,
    policies: Sequence[Any] | Mapping[str, Any],
    out: str | Path,
    *,
    episodes: int | None = None,
    population: int = 100,
    selection: float = 0.1,
    seed: int = 0,
    resume: bool = False,
    **settings: Any,
) -> Result:
    """Plays policies against each other, and reports on dilemmas, invasions and their ranking under selection.

    Args:
        task: A task, its name, or `FILE.py:NAME`.
        policies: Two or more policies, in any form that `evaluate` takes. A run or a pretrained name stands for its
            team. A list among them, or each setting in a folder of seeds, is one policy with several seeds.
        out: A new folder for the results.
        episodes: How many episodes each group plays. By default 100, or fewer in a task with large episodes.
        population: The number of players in the evolving population.
        selection: The strength of selection in the Fermi process, per unit of payoff.
        seed: The seed of the episodes and the resamples.
        resume: Whether to start again in a folder whose work was interrupted.
        settings: Changes to the standard game.

    Returns:
        A result whose table has the payoffs, and whose summary has the `ranking`, `invasions` and `dilemmas`.

    Example:
        >>> result = tournament("matrix-game", ["cooperator", "defector"], out="runs/two", episodes=2)
        >>> result.summary["dilemmas"][0]["dilemma"]
        'yes, by fear and greed'
    """
    out = Path(out)
    task = find_task(task)
    game = task.settings(**settings)
    seats = task.rules.checked_spaces(game).seats
    if not 2 <= seats <= MAX_SEATS:
        raise InputError(
            f"a tournament takes a game of 2 to {MAX_SEATS} seats, and this one has {seats:,}. "
            "Change its size with --set; coop list TASK shows the settings"
        )
    episodes = check_count(
        "--episodes", default_episodes(task) if episodes is None else episodes, 2, MAX_EPISODES
    )
    if not (isinstance(selection, int | float) and 0 <= selection <= MAX_SELECTION):
        raise InputError(f"--selection must be a number from 0 to {MAX_SELECTION:,.0f}, not {selection!r}")
    sources = labelled(policies)
    entrants, contents, notes = entrants_from(task, game, sources, MAX_POLICIES) if sources else ([], {}, [])

    from coop_studies.jobs.ready_policies import UNKNOWN_TRAINING
    from coop_studies.measuring import tournament as games
    from coop_studies.measuring.comparison import Comparison
    from coop_studies.measuring.selection import select
    from coop_studies.reporting.tournament_report import write_tournament

    notes = [note for note in notes if UNKNOWN_TRAINING not in note]  # a tournament does not judge training
    notes += [
        f"{run.method}, seed {run.seed}, is left out: {run.status}." for run in entrants if not run.players
    ]
    comparison = Comparison(
        task, game, [run for run in entrants if run.players], (), episodes, check_seed(seed)
    )
    population = _checked_population(comparison, population)
    _check_teams(comparison)
    notes += _notes(comparison)
    played = {"episodes": episodes, "population": population, "selection": selection, "game": game.as_json()}
    manifest = {
        "command": "tournament",
        "task": task.key,
        "seed": seed,
        "settings": played,
        "agents": contents,
    }
    with folders.claim(out, manifest, resume), display.current().progress("Playing") as show:
        payoffs = games.play(comparison, lambda done: show(PLAY_SHARE * done))
        if not np.ptp(payoffs.intervals, axis=-1).all():
            episodes = comparison.episodes_in(seats)
            notes.append(
                f"Some payoffs were the same in all {episodes} episodes, and count as exact. Where chance plays "
                f"a part, they may miss an outcome that comes in under {min(3 / episodes, 1):.1%} of episodes."
            )
        table, lines = write_tournament(
            out, comparison, payoffs, select(payoffs, population, selection), notes
        )
        show(1)
    return result_in(out, table, lines, notes)


def _checked_population(comparison: "Comparison", population: int) -> int:
    """Returns the population. Refuses too few policies, and a tournament that is too large to play or to analyse."""
    from coop_analysis.evolution import largest_population
    from coop_studies.measuring.tournament import RESAMPLES, groups_to_play

    policies, seats = len(comparison.methods), comparison.seats
    if policies < 2:
        raise InputError(
            "a tournament needs two or more policies. A run, or a folder of seeds, counts as one"
        )
    moves = len(groups_to_play(policies, seats)) * comparison.episodes * comparison.game.max_cycles * seats
    if moves > MAX_MOVES:
        raise InputError(
            f"this tournament has {moves:,} moves, and the limit is {MAX_MOVES:,}. Give fewer policies or --episodes"
        )
    check_memory(f"a tournament of {policies} policies in {seats} seats", 8 * RESAMPLES * policies**2 * seats)
    most = min(MAX_STATES // policies**2, largest_population(policies, seats))
    return check_count(f"--population, for {policies} policies,", population, seats, most)


def _check_teams(comparison: "Comparison") -> None:
    """Refuses a policy that cannot take every seat, since a population's players meet in any."""
    for entrant in comparison.entrants:
        if not comparison.has_whole_team(entrant):
            lacking = min(set(range(comparison.seats)) - comparison.seats_of(entrant))
            raise InputError(
                f"the seats of this game differ, and {entrant.method} has no agent for seat {lacking}. "
                "Give a whole run, with an agent for each seat"
            )


def _notes(comparison: "Comparison") -> Iterator[str]:
    """Yields notes on the games that the agents trained in, on seats that differ, and on what the seeds can show."""
    from coop_studies.measuring.comparison_statistics import LEAST_SEEDS_AS_PARTNERS

    entrants = comparison.entrants
    yield from other_games(comparison.game, {entrant.method: entrant.players[0] for entrant in entrants})
    yield from edited_task_notes((entrant.folder for entrant in entrants), comparison.task)
    yield from comparison.game.warnings()
    if not comparison.game.symmetric:
        yield "The seats differ, so a payoff is the mean over all seats, each played by the policy's agent for it."
    seeds = Counter(entrant.method for entrant in entrants)
    if few := [method for method, count in seeds.items() if 1 < count < LEAST_SEEDS_AS_PARTNERS]:
        yield (
            f"With fewer than {LEAST_SEEDS_AS_PARTNERS} seeds of {', '.join(few)}, the intervals and verdicts hold "
            "for these very agents, and not for their method."
        )
