"""Scores finished runs and other policies, and writes their comparison. `compare` and `evaluate` share this."""

import textwrap
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from coop_envs.agents.policies import background_players, misfits
from coop_envs.core.errors import InputError, UserCodeFailed
from coop_envs.core.files import read_json
from coop_envs.core.settings import as_typed
from coop_envs.game.players import Player
from coop_envs.game.teams import focal_seat, group_by_seat
from coop_envs.running.recipes import resolve
from coop_envs.running.run import Run, edited_task_notes
from coop_envs.tasks.scenario import Scenario, fitting
from coop_envs.tasks.task import Task
from coop_envs.tasks.variants import is_variant
from coop_studies.jobs.policies import players_of
from coop_studies.jobs.result import Result, result_in
from coop_studies.measuring.guarded_players import PolicyFailed, guarded
from coop_studies.measuring.run_agents import run_agents
from coop_studies.store import extensions, migrations
from coop_studies.work import display

if TYPE_CHECKING:
    from coop_studies.measuring.comparison import Comparison, Entrant, Tables

NOT_TRAINED_HERE = "Ready policies, which were not trained here"


def entrant_of(
    task: Task, method: str, seed: int, folder: Path, failure: str | None = None, run: Run | None = None
) -> "Entrant":
    """Returns a run as an entrant of a comparison: with its agents if it has finished, and else with the reason.

    A run that trained a user's own module needs its plan, `run`, whose config has the class.
    """
    from coop_studies.measuring.comparison import Entrant

    if not (folder / "summary.json").exists():
        return Entrant(method, seed, status=f"failed ({failure})" if failure else "not finished")
    settings = read_json(folder / "run.json")["settings"]
    players = list(run_agents(run) if run else players_of(task, folder).values())
    if held_out := settings.get("held_out_pairs"):  # they lie with the pool's agents, but never trained in it
        players = [player for team in group_by_seat(players)[:-held_out] for player in team]
    migrations.add_shared_seats(players, settings)
    return Entrant(method, seed, list(map(guarded, players)), folder, settings=settings)


def check_fits(task: Task, game: Any, player: Player) -> None:
    """Refuses a player whose observations, actions or seat the game does not have."""
    seats, observation_space, action_space = task.rules.checked_spaces(game)
    player.check_fits(game, observation_space, action_space)
    if (seat := focal_seat(player, game)) >= seats:
        raise InputError(f"an agent trained in seat {seat}, but the game has {seats} seats")


def definition(task: Task, recipe: str, settings: Mapping[str, Any]) -> str:
    """Returns a text that names the recipe, and every setting that differs from it."""
    usual = resolve(task, {}, recipe).flat() if recipe in task.recipe_names else {}
    if settings.get("method"):  # its own settings are in no recipe
        usual = dict.fromkeys(settings) | usual
    changed = [name for name, value in settings.items() if value != usual.get(name, value)]
    return ", ".join([f"recipe {recipe}", *(f"{name}={as_typed(settings[name])[:200]}" for name in changed)])


def check_columns(task: Task) -> None:
    """Refuses a task with an event or a metric that would overwrite a column of a comparison's tables."""
    if clashes := {"method", "status"} & {metric.name for metric in task.all_metrics}:
        raise InputError(
            f"a comparison has a column {min(clashes)}, so rename that event or metric of {task.name}"
        )


def compared(work: Path, comparison: "Comparison", notes: Sequence[str] = ()) -> Result:
    """Scores the entrants and writes the report to `work`, which is the output folder or its extension."""
    from coop_studies.reporting.comparison_report import mean_table, write_comparison

    with display.current().progress("Evaluating") as show:
        comparison, tables = _scored(comparison, show)
        notes = write_comparison(work, comparison, tables, [*notes, *_notes(comparison)])
    # The table is not read back from its file, where the method 007 would become a number, and None a gap.
    lines = [mean_table(comparison, tables.results)]
    return result_in(extensions.home(work), tables.results, lines, notes, read_json(work / "summary.json"))


def _scored(comparison: "Comparison", show: Callable[[float], None]) -> tuple["Comparison", "Tables"]:
    """Returns the comparison and its tables. If a policy fails, its seed fails, and all play again without it."""
    from coop_studies.measuring.comparison import score

    while any(entrant.players for entrant in comparison.entrants):
        try:
            return comparison, score(comparison, show)
        except PolicyFailed as error:
            entrants = [
                replace(entrant, players=(), folder=None, status=f"failed ({error})")
                if error.player in entrant.players
                else entrant
                for entrant in comparison.entrants
            ]
            comparison = replace(comparison, entrants=entrants)
    first = comparison.entrants[0]
    raise UserCodeFailed(f"no method can be scored. {first.method}, seed {first.seed}: {first.status}")


def _notes(comparison: "Comparison") -> list[str]:
    """Returns the notes on the games, partners and seats in which the entrants trained and are scored."""
    task, game = comparison.task, comparison.game
    check_columns(task)
    examples = {entrant.method: entrant for entrant in comparison.entrants if entrant.players}
    notes = other_games(game, {method: entrant.players[0] for method, entrant in examples.items()})
    notes += edited_task_notes((entrant.folder for entrant in examples.values()), task)
    for entrant in examples.values():
        notes += _training_notes(comparison, entrant)
    if not comparison.common_seats:
        notes.append(
            "The methods have no seat in common, so none is scored in the scenarios or beside a defector."
        )
    elif len(comparison.common_seats) < comparison.seats:
        notes.append(
            "In the scenarios and beside a defector, all methods are scored in the seats that they have in common: "
            f"{_listed(comparison.common_seats)}."
        )
    return notes + scenario_notes(task, game, comparison.scenarios, comparison.scenario_seats)


def playable(
    task: Task, game: Any, scenarios: Sequence[Scenario], were_named: bool, focal: int | None = None
) -> list[Scenario]:
    """Returns the scenarios to play in this game, each with `focal` focal seats if that is given.

    One that needs more seats than the game has, or whose partners cannot play it, is refused if the user named it,
    and is otherwise left out.
    """
    seats, observation_space, action_space = task.rules.checked_spaces(game)
    unfit = misfits(task, game, scenarios)
    usable = [scenario for scenario in scenarios if scenario not in unfit] or unfit
    chosen = list(scenarios) if were_named else fitting(usable, seats, focal)
    if focal is not None:
        chosen = [scenario.with_focal(focal, seats) for scenario in chosen]
    for scenario in chosen:
        scenario.focal_seats(seats)
        if scenario.is_composed or scenario in unfit:  # so that a mistyped player is refused before any work
            for player in background_players(scenario.background, task, game):
                player.check_fits(game, observation_space, action_space)
    return chosen


def scenario_notes(
    task: Task, game: Any, scenarios: Sequence[Scenario], focal_seats: Collection[int]
) -> list[str]:
    """Returns a note on each scenario that is a variant, or whose background has no agent for one of its seats."""
    notes = [f"{scenario.description}." for scenario in scenarios if is_variant(task, scenario)]
    notes += game.warnings()
    seats = range(task.rules.checked_spaces(game).seats)
    if too_large := [scenario.name for scenario in task.scenarios if scenario.fewest_seats > len(seats)]:
        notes.append(f"The game has too few seats for these scenarios: {', '.join(too_large)}.")
    if unfit := [scenario.name for scenario in misfits(task, game, task.scenarios)]:
        notes.append(f"The partners of these scenarios cannot play this game: {', '.join(unfit)}.")
    background_seats = [seat for seat in seats if any(seat != focal for focal in focal_seats)]
    for scenario in () if game.symmetric else scenarios:
        background = background_players(scenario.background, task, game)
        vacant = [seat for seat in background_seats if not all(partner.suits(seat) for partner in background)]
        if vacant:
            notes.append(
                f"In {scenario.name}, an agent that trained in another seat stands in for these: {_listed(vacant)}."
            )
    return notes


def _listed(seats: Collection[int]) -> str:
    return textwrap.shorten(", ".join(map(str, sorted(seats))), 80, placeholder=" ...")


def _training_notes(comparison: "Comparison", entrant: "Entrant") -> Iterator[str]:
    """Yields notes on the partners that are no strangers to a method, and on the seats that it lacks."""
    method, settings = entrant.method, entrant.settings
    if scenario := settings.get("scenario"):
        yield f"{method} trained in the scenario {scenario}, so its score there is no score with strangers."
    if not comparison.has_whole_team(entrant):
        yield (
            f"The seats differ, and {method} has agents for these alone: {_listed(comparison.seats_of(entrant))}. "
            "So it has no own play, and is not in the league."
        )
    if partners := settings.get("pool_partners") or settings.get("co_players"):
        yield f"{method} trained beside {as_typed(partners)}, so these are no strangers to it."
    if settings.get("held_out_pairs"):
        yield f"{method} is scored without the pairs that it held out of its pool."


def other_games(standard: Any, players: Mapping[str, Player]) -> list[str]:
    """Returns a note on each player that trained in another game than `standard`, in which it is scored."""
    notes = []
    for label, player in players.items():
        game = player.training_game() or standard
        names = [name for name, value in game if value != getattr(standard, name) and name != "max_cycles"]
        if names:
            trained = ", ".join(f"{name}={as_typed(getattr(game, name))[:40]}" for name in names)
            played = ", ".join(f"{name}={as_typed(getattr(standard, name))[:40]}" for name in names)
            notes.append(f"{label} trained with {trained}, but is scored here with {played}.")
    return notes
