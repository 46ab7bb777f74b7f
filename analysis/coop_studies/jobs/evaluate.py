"""`evaluate`: policies in a task's scenarios, and beside each other."""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import coop_envs
from coop_envs.core.errors import InputError
from coop_envs.core.files import read_json
from coop_envs.core.settings import as_typed, check_count, check_seed
from coop_envs.game.players import Player, Policy
from coop_envs.game.teams import focal_seat
from coop_envs.running.run import edited_task_notes
from coop_envs.scoring.rollout import default_episodes
from coop_envs.tasks.registry import TaskLike
from coop_envs.tasks.scenario import Scenario
from coop_envs.tasks.task import Task
from coop_envs.tasks.variants import is_variant, split_variants
from coop_studies.jobs.arguments import chosen_scenarios, episode_count
from coop_studies.jobs.boundary import as_job
from coop_studies.jobs.entrants import (
    NOT_TRAINED_HERE,
    check_fits,
    compared,
    definition,
    entrant_of,
    other_games,
    playable,
    scenario_notes,
)
from coop_studies.jobs.policies import described, groups_in, named_folder, players_of, run_folder, task_of
from coop_studies.jobs.result import Result, result_in
from coop_studies.measuring.guarded_players import guarded
from coop_studies.store import folders
from coop_studies.store.method_sources import loaded
from coop_studies.store.methods import MAX_METHODS
from coop_studies.store.seed_groups import left_out
from coop_studies.work import display

if TYPE_CHECKING:
    from coop_studies.measuring.comparison import Entrant

MAX_AGENTS = 200
MOST_SEATS_FOR_CROSS_PLAY = 8
"""Beyond this, the matrix is made only if it is asked for."""
REPORT_SHARE = 0.02
Labelled = list[tuple[str | None, Any]]


@as_job
def evaluate(
    policies: Policy | Sequence[Any] | Mapping[str, Any],
    out: str | Path,
    *,
    task: TaskLike | None = None,
    scenarios: Sequence[str] | None = None,
    focal: int | None = None,
    episodes: int | None = None,
    seed: int = 0,
    cross_play: bool | None = None,
    resume: bool = False,
    **settings: Any,
) -> Result:
    """Scores policies in a task's scenarios and beside each other, and writes a report.

    Args:
        policies: Runs, agent files, pretrained or scripted names, `FILE.py:NAME`, or Python objects. A dict
            gives their labels. A list among them is one method, with a policy or a team for each seed, and so is
            each setting in a folder of seeds, a sweep or a comparison. With any such, the result is that of `compare`.
        out: A new folder for the results.
        task: A task, its name, or `FILE.py:NAME`. By default, that of the agents.
        scenarios: The names of the scenarios to score in, or compositions such as `cleaner:2,free_rider:4`. By
            default, all that fit into the game's seats.
        focal: The number of focal seats, in place of each scenario's own. The background shares out the rest.
        episodes: How many episodes to play in each scenario, and for each pairing of cross-play. By default 100,
            or fewer in a task with large episodes.
        seed: The seed of the episodes. The same seed gives the same scores.
        cross_play: Whether each policy also plays beside each other. By default, in games of up to eight seats.
        resume: Whether to start again in a folder whose work was interrupted.
        settings: Changes to the standard game, in which all are scored, or to the scenarios' backgrounds.

    Returns:
        A result whose table has a row for each policy or baseline and scenario.

    Example:
        >>> evaluate("waiter", out="runs/scores", episodes=2).report.name
        'report.html'
    """
    out = Path(out)
    sources = labelled(policies)
    task = task_of(_flattened([source for _, source in sources]), task)
    named = chosen_scenarios(task, scenarios) if scenarios else None
    chosen, settings = split_variants(task, named, settings)
    episodes = episode_count(default_episodes(task) if episodes is None else episodes)
    game = task.settings(**settings)
    chosen = playable(task, game, chosen, bool(named), focal)
    labels = [scenario.label for scenario in chosen]
    played = {"episodes": episodes, "scenarios": labels, "game": game.as_json()}
    if variants := [scenario.description for scenario in chosen if is_variant(task, scenario)]:
        played["variants"] = variants
    manifest = {"command": "evaluate", "task": task.key, "seed": check_seed(seed), "settings": played}
    if any(_is_list(source) or groups_in(task, source) for _, source in sources):
        if cross_play is False:
            raise InputError("runs that are grouped by seed always play a league: leave out --no-cross-play")
        from coop_studies.measuring.comparison import Comparison

        entrants, contents, notes = entrants_from(task, game, sources)
        definitions = {entrant.method: NOT_TRAINED_HERE for entrant in entrants if entrant.players} | {
            entrant.method: definition(task, read_json(run / "run.json")["recipe"], entrant.settings)
            for entrant in entrants
            if (run := entrant.folder)
        }
        with folders.claim(out, manifest | {"agents": contents}, resume):
            return compared(out, Comparison(task, game, entrants, chosen, episodes, seed, definitions), notes)

    players, contents = _players(task, game, sources)
    if cross_play is None:
        cross_play = 1 < task.rules.spaces(game).seats <= MOST_SEATS_FOR_CROSS_PLAY
    notes = [*other_games(game, players), *edited_task_notes((source for _, source in sources), task)]
    rows = _in_common_seats(players, game)
    notes += scenario_notes(task, game, chosen, {seat for _, seat in rows.values()})
    notes += [*_variant_notes(task, game), *_foreign_seat_notes(task, game, chosen, rows)]
    with folders.claim(out, manifest | {"agents": contents}, resume):
        from coop_studies.measuring import cross_play as matrix
        from coop_studies.reporting.evaluation_report import score_table, write_evaluation

        meeting = players if cross_play else {}
        steps = [episodes * len(chosen) * game.max_cycles] * len(rows)
        steps += [episodes * len(meeting) * matrix.meeting(task, game)[0].max_cycles] * len(meeting)
        shares = ((1 - REPORT_SHARE) * done / sum(steps) for done in itertools.accumulate(steps))
        scores = {}
        with display.current().progress("Evaluating") as show:
            for label, (player, seat) in rows.items():
                scores[label] = coop_envs.evaluate(task, player, episodes, seed, chosen, game, seat)
                show(next(shares))
            met = matrix.cross_play_matrix(task, meeting, seed, game, episodes, lambda: show(next(shares)))
            write_evaluation(out, task, game, chosen, scores, met if meeting else None, notes)
            show(1)
    return result_in(out, "results.csv", [score_table(scores)], notes)


def _variant_notes(task: Task, game: Any) -> Iterator[str]:
    """Yields a note if the game is not the standard one, whose scenarios have the same names."""
    standard = task.settings().as_json()
    changed = [
        f"{name}={as_typed(value)[:40]}" for name, value in game.as_json().items() if value != standard[name]
    ]
    if changed:
        yield f"With {', '.join(changed)}, this is not the standard game, so these are variants of the scenarios."


def _foreign_seat_notes(
    task: Task, game: Any, scenarios: Sequence[Scenario], rows: Mapping[str, tuple[Player, int]]
) -> Iterator[str]:
    """Yields a note on each agent that several focal seats put in a seat which it did not train in."""
    seats = task.rules.checked_spaces(game).seats
    for label, (player, first) in () if game.symmetric else rows.items():
        names = [
            each.name for each in scenarios if not all(map(player.suits, each.focal_seats(seats, first)))
        ]
        if names:
            yield f"The seats differ, and {label} also plays seats that it did not train in, in {', '.join(names)}."


def _in_common_seats(players: Mapping[str, Player], game: Any) -> dict[str, tuple[Player, int]]:
    """Returns each row's player and focal seat. A policy that suits other agents' seats also gets a row in those."""
    first_seats = {label: focal_seat(player, game) for label, player in players.items()}
    rows = {}
    for label, player in players.items():
        rows[label] = player, first_seats[label]
        for seat in sorted(set(first_seats.values()) - {first_seats[label]}):
            if player.suits(seat) and (player.seat is None or player.notes.get("shared") == "true"):
                rows[f"{label} in seat {seat}"] = player, seat
    return rows


def _is_list(source: Any) -> bool:
    """Whether a source is the list of one method's seeds, or names one."""
    return isinstance(loaded(source), list | tuple)


def _flattened(source: Any) -> list[Policy]:
    """Returns all the policies in a source, which may be lists within lists."""
    return (
        [policy for entry in loaded(source) for policy in _flattened(entry)] if _is_list(source) else [source]
    )


def labelled(policies: Any) -> Labelled:
    """Returns each policy with the label that the user gave it, or with None."""
    if isinstance(policies, Mapping):
        return [(str(label), policy) for label, policy in policies.items()]
    listed = policies if isinstance(policies, Sequence) and not isinstance(policies, str) else [policies]
    sources: Labelled = []
    for entry in listed:
        sources += labelled(entry) if isinstance(entry, Mapping) else [(None, entry)]
    return sources


def _players(task: Task, game: Any, sources: Labelled) -> tuple[dict[str, Player], dict[str, str]]:
    """Returns the sources' players by label, and by the same labels the texts that identify them in `run.json`."""
    players: dict[str, Player] = {}
    contents = {}
    for user_label, source in sources:
        found = players_of(task, source)
        for name, player in found.items():
            label = name
            if user_label is not None:
                label = user_label if len(found) == 1 else f"{user_label}/{name.rpartition('/')[2]}"
            if not isinstance(source, str | Path):  # objects may share a name
                label = _free_label(label, players)
            check_fits(task, game, player)
            players[label] = player
            contents[label] = described(source, player)
        if len(players) > MAX_AGENTS:
            break
    if not players:
        raise InputError("give at least one policy to evaluate")
    check_count("the number of agents", len(players), 1, MAX_AGENTS)
    return players, contents


def entrants_from(
    task: Task, game: Any, sources: Labelled, most_methods: int = MAX_METHODS
) -> tuple[list["Entrant"], dict[str, str], list[str]]:
    """Returns the entrants of a comparison, the texts that identify their players in `run.json`, and notes.

    Each list and each group of seeds is a method, and each other policy is a method with a single seed.
    """
    from coop_studies.jobs.ready_policies import ready_method
    from coop_studies.measuring.comparison import Entrant

    methods: dict[str, list[Entrant]] = {}
    contents = {}
    notes = []

    def new_method(label: str) -> str:
        check_count("the number of methods", len(methods) + 1, 1, most_methods)
        return _free_label(label, methods)

    for user_label, source in sources:
        if _is_list(source):
            label = new_method(user_label or (source if isinstance(source, str) else "policies"))
            ready = ready_method(task, game, label, source)
            methods[label] = ready.entrants
            notes += ready.notes
            continue
        if (folder := named_folder(task, source)) and (absent := left_out(folder)):
            notes.append(
                f"These are left out, as {source} does not hold their policies: {', '.join(absent)}."
            )
        groups = groups_in(task, source)
        for name, runs in groups.items():
            label = name if user_label is None else user_label if len(groups) == 1 else f"{user_label}/{name}"
            label = new_method(label)
            methods[label] = [entrant_of(task, label, seed, folder) for seed, folder in runs.items()]
        if not groups:
            players = players_of(task, source)
            label = user_label or (str(source) if isinstance(source, str | Path) else next(iter(players)))
            label = new_method(label)
            if run := run_folder(task, source):
                methods[label] = [entrant_of(task, label, read_json(run / "run.json")["seed"], run)]
            else:
                methods[label] = [Entrant(label, 0, list(map(guarded, players.values())))]
    entrants = list(itertools.chain(*methods.values()))
    if all(entrant.status == "not finished" for entrant in entrants):
        raise InputError("none of these runs has finished. Finish them with --resume")
    for entrant in entrants:
        for index, player in enumerate(entrant.players):
            check_fits(task, game, player)
            contents[f"{entrant.method}/seed_{entrant.seed}/{index}"] = described(None, player)
    return entrants, contents, notes


def _free_label(label: str, taken: Collection[str]) -> str:
    """Returns `label`, with a number appended if it is taken."""
    numbered = (f"{label}_{number}" for number in itertools.count(2))
    return next(name for name in itertools.chain([label], numbered) if name not in taken)
