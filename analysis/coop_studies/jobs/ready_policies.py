"""Policies from any trainer as the seeds of one method, with the checks that a verdict on them needs."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import cloudpickle
import numpy as np

from coop_envs.agents.outside import weights_digest
from coop_envs.core.errors import InputError
from coop_envs.core.settings import check_count
from coop_envs.game.players import Player, Random
from coop_envs.game.teams import focal_seat
from coop_envs.scoring.rollout import play_on, seat_table
from coop_envs.tasks.task import Task
from coop_studies.jobs.arguments import MAX_SEEDS
from coop_studies.jobs.entrants import check_fits, entrant_of
from coop_studies.jobs.policies import groups_in, players_of, run_folder
from coop_studies.measuring.comparison import Entrant
from coop_studies.measuring.guarded_players import Guarded, PolicyFailed, guarded
from coop_studies.store.method_sources import loaded, stored_source
from coop_studies.store.seed_groups import by_seed

LOG = logging.getLogger(__name__)
UNKNOWN_TRAINING = (
    "It is not known whether its budget and tuning equal the others', or which partners it has met. A verdict on it "
    "is about these policies, and not about their algorithm."
)
TRIAL_EPISODES = 8
TRIAL_STEPS = 16
TRIAL_SEEDS = (0, 1, 0, 2, 0)
"""The first play is repeated after others, which would change what a policy remembers outside its state."""


@dataclass(frozen=True)
class ReadyMethod:
    """A method whose policies were trained elsewhere."""

    name: str
    source: Any
    listed: int | None
    """How many seeds the user gave, or None for a single policy that is in no list."""
    entrants: list[Entrant]
    digests: list[str]
    """For each seed, a digest of its weights, or else of its actions in a short play."""
    notes: list[str]

    def manifest(self) -> dict[str, Any]:
        """Returns the method's entry in `run.json`."""
        return {"source": self.source, "policies": self.digests}


def ready_method(task: Task, game: Any, name: str, source: Any, first_seed: int = 0) -> ReadyMethod:
    """Checks a method's policies, and plays each briefly. One that raises an error becomes a failed seed.

    Args:
        task: The task that they play.
        game: The settings of the game in which they will be scored.
        name: The method's name.
        source: A list with a policy or a team for each seed, a folder of seeds, a single policy, or
            `FILE.py:NAME` for any of those.
        first_seed: The number of the first seed. Runs keep their own numbers.
    """
    try:
        entries = _entries(task, source)
        given = _entrants(task, game, name, entries or [source], first_seed)
        entrants, repeats = _without_repeats(given)
        tried = [_tried(task, game, entrant) for entrant in entrants]
    except InputError as error:
        raise InputError(f"method {name}: {error}") from None
    entrants, plays = [entrant for entrant, _ in tried], [play for _, play in tried]
    digests = [
        "+".join(player.identity or play for player in entrant.players)
        for entrant, play in zip(entrants, plays, strict=True)
    ]
    notes = [*repeats, *_notes(game, name, entrants, plays)]
    return ReadyMethod(name, stored_source(task, source), entries and len(entries), entrants, digests, notes)


def _entries(task: Task, source: Any) -> Any:
    """Returns the list of each seed's policy or team, or None if the source is a single policy."""
    source = loaded(source)
    if isinstance(source, list | tuple):
        check_count("the number of its policies", len(source), 1, MAX_SEEDS)
        return list(source)
    groups = list(groups_in(task, source).values())
    if len(groups) > 1:
        example = next(iter(groups[0].values())).parent
        raise InputError(f"{source} holds several methods or settings. Name one, such as {example}")
    return list(groups[0].values()) if groups else None


def _entrants(task: Task, game: Any, name: str, entries: Sequence[Any], first_seed: int) -> list[Entrant]:
    """Returns an entrant for each entry. Refuses entries that cannot be the seeds of one method."""
    folders = [run_folder(task, entry) for entry in entries]
    if len({folder.resolve() for folder in folders if folder}) == len(entries):
        runs = by_seed(filter(None, folders))
        entrants = [entrant_of(task, name, seed, folder) for seed, folder in runs.items()]
    else:
        entrants = [
            Entrant(name, seed, _team(task, game, entry)) for seed, entry in enumerate(entries, first_seed)
        ]
    for entrant in entrants:
        for player in entrant.players:
            check_fits(task, game, player)
    seats = {frozenset(player.seat for player in entrant.players) for entrant in entrants if entrant.players}
    if len(seats) > 1:
        raise InputError(
            "its entries are for different seats, so they are not seeds of one method. Agents that trained together "
            "are one seed: give their folder, or put them in a list of their own, as in [[a0, a1], [b0, b1]]"
        )
    return entrants


def _team(task: Task, game: Any, entry: Any) -> list[Player]:
    """Returns the players of one seed: a policy, a folder of agents, or a list with a policy for each seat."""
    if folder := run_folder(task, entry):
        return list(entrant_of(task, "", 0, folder).players)
    entry = loaded(entry)
    if not isinstance(entry, list | tuple):
        return list(map(guarded, players_of(task, entry).values()))
    players = [player for member in entry for player in players_of(task, member).values()]
    seats = task.rules.checked_spaces(game).seats
    trained_seats = [player.seat for player in players]
    if players and None not in trained_seats and len(set(trained_seats)) == len(players):
        return list(map(guarded, players))
    if len(players) != seats:
        raise InputError(
            f"a team has a policy for each of the game's {seats} seats, but one has {len(players)}"
        )
    for seat, player in enumerate(players):
        if not (game.symmetric or player.suits(seat)):
            raise InputError(f"a team gives seat {seat} to an agent that trained in seat {player.seat}")
    return [Guarded(player, seat) for seat, player in enumerate(players)]


def _without_repeats(entrants: list[Entrant]) -> tuple[list[Entrant], list[str]]:
    """Returns the seeds that share no policy with an earlier one, and a note on the others, if there are any."""
    kept, repeated = [], []
    seen: set[str] = set()
    for entrant in entrants:
        contents = set(map(_content, entrant.players))
        if contents & seen:
            repeated.append(str(entrant.seed))
        else:
            kept.append(entrant)
        seen |= contents
    note = (
        f"{entrants[0].method} lists a policy more than once. A repeat is no independent seed, so these seeds are "
        f"left out: {', '.join(repeated)}."
    )
    return kept, [note] if repeated else []


def _content(player: Player) -> str:
    """Returns a text that is the same for a policy and its copies."""
    player = player.player if isinstance(player, Guarded) else player
    policy = getattr(player, "policy", None) or getattr(player, "module", player)
    if weights := player.identity or weights_digest(policy):
        return weights
    digest = hashlib.sha256()
    try:
        cloudpickle.dump(player, SimpleNamespace(write=digest.update))
    except Exception:  # a library's object may refuse with any error
        return str(id(getattr(player, "model", policy)))
    return digest.hexdigest()


def _tried(task: Task, game: Any, entrant: Entrant) -> tuple[Entrant, str]:
    """Plays a seed's policies briefly. Returns the entrant, failed if one raised an error, and its actions' digest."""
    digest = hashlib.sha256()
    for player in entrant.players:
        try:
            plays = [_actions(task, game, player, seed) for seed in TRIAL_SEEDS]
        except PolicyFailed as error:
            if isinstance(error.__cause__, InputError):
                raise error.__cause__ from None
            LOG.warning("%s, seed %s, failed: %s", entrant.method, entrant.seed, error)
            return replace(entrant, players=(), status=f"failed ({error})"), ""
        if len(set(plays[::2])) > 1:
            raise InputError(
                f"{player.label} acted differently when the same episodes were played again, so it has a memory or "
                "a random generator of its own, which all episodes would share. Keep its memory in the state that "
                "it returns, and draw from its parameter rng"
            )
        digest.update(plays[0])
    return entrant, digest.hexdigest()[:16]


def _actions(task: Task, game: Any, player: Player, seed: int) -> bytes:
    """Returns the actions in a few short episodes of this player among random ones."""
    seating = np.ones((TRIAL_EPISODES, task.rules.checked_spaces(game).seats), int)
    seating[:, focal_seat(player, game)] = 0
    table = seat_table(task, game, [player, Random()], seating, np.random.default_rng(seed))
    return play_on(task, table, TRIAL_STEPS).actions.tobytes()


def _notes(game: Any, name: str, entrants: list[Entrant], plays: list[str]) -> Iterator[str]:
    """Yields what a reader must know of a method that was trained elsewhere."""
    has_curves = any(entrant.folder for entrant in entrants)
    yield f"{name} was not trained here{'' if has_curves else ', and has no learning curve'}. {UNKNOWN_TRAINING}"
    if len(plays) > 1 and all(plays) and len(set(plays)) == 1:
        yield (
            f"All seeds of {name} acted exactly alike in a short play. Its verdicts hold only if they were "
            "trained independently."
        )
    if not game.symmetric and any(player.seat is None for entrant in entrants for player in entrant.players):
        yield f"The seats differ, and each policy of {name} plays in all of them."
