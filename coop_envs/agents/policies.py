"""Turns whatever a user gives as a policy into a `Player`."""

import functools
import importlib.metadata
import itertools
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from coop_envs import user_code
from coop_envs.agents.agent_file import load_agent
from coop_envs.agents.catalogue import SUFFIX, agent_files, agent_name, is_pinned
from coop_envs.agents.outside import PredictingPlayer, has_predict
from coop_envs.core.errors import InputError
from coop_envs.core.settings import GameSettings
from coop_envs.game.players import CallablePlayer, Player, Policy, Random, Unsteady
from coop_envs.game.teams import Mixture, with_teammates
from coop_envs.tasks.registry import TaskLike, find_task
from coop_envs.tasks.scenario import Background, Clones, Mixed, Partners, Scenario, as_list
from coop_envs.tasks.task import Task

MAX_MIXTURES = 1000
_FLAW = re.compile(r"(?P<flaw>idle|erratic)=(?P<chance>0?\.\d+|[01](?:\.0*)?)")


def make_player(task: TaskLike, policy: Policy) -> Player:
    """Turns any policy into a player of a task.

    Args:
        task: A task, its name, or `FILE.py:NAME`.
        policy: A `Player` or its class; a callable `(observation, state)`; an RLModule; a model with the
            `predict` of Stable-Baselines3; a scripted player's name, which may end in `:idle=P` or `:erratic=P`;
            an agent's file or pretrained name; or `FILE.py:NAME` for any of those objects.

    Returns:
        The player. A `Player` that was given is returned as it is.
    """
    task = find_task(task)
    if isinstance(policy, str) and is_scripted(task, policy):
        return _scripted(task, policy)
    if isinstance(policy, str) and is_code(policy):
        policy = user_code.load(policy)
    if isinstance(policy, str | Path):
        return load_agent(policy, task)
    if isinstance(policy, type) and issubclass(policy, Player):
        policy = policy()
    if isinstance(policy, Player):
        if policy.identity and (trained_for := policy.notes.get("task", task.name)) != task.name:
            raise InputError(f"this is an agent of {trained_for}, not of {task.name}")
        return policy
    for adapter in _adapters():
        if hasattr(policy, adapter.name) and not isinstance(policy, type):
            return cast(Player, adapter.load()(policy))
    if has_predict(policy):
        return PredictingPlayer(policy)
    if callable(policy) and not isinstance(policy, type):
        return CallablePlayer(policy)
    raise InputError(
        "a policy is a Player, a callable (observation, state), an RLModule, a model with predict(), or an agent's "
        f"name or file, not {str(policy)[:60]}"
    )


@functools.cache
def _adapters() -> importlib.metadata.EntryPoints:
    """Returns the installed plug-ins that turn another framework's policy into a player.

    Each is named for a method that marks such a policy. `coop_training` provides the one for RLModules.
    """
    return importlib.metadata.entry_points(group="coop_envs.policies")


def background_players(background: Background, task: Task, game: Any) -> list[Player]:
    """Returns the players of which one is drawn for each episode, and takes all the seats that are not focal."""
    if isinstance(background, Mixed):
        choices = [background_players(Partners(partners=entry), task, game) for entry, _ in background.seats]
        if (count := math.prod(map(len, choices))) > MAX_MIXTURES:
            raise InputError(
                f"these agents make {count:,} different backgrounds, and the limit is {MAX_MIXTURES:,}"
            )
        return [Mixture(members, background.counts) for members in itertools.product(*choices)]
    if not isinstance(background, Partners):
        return background.players(game)
    players = [make_player(task, policy) for policy in expand_policies(task, background.partners)]
    if isinstance(background, Clones):
        return players
    return with_teammates(players, game, task.rules.checked_spaces(game).seats)


def fits(task: Task, game: GameSettings, policy: Policy) -> bool:
    """Whether a policy can play this game, whose settings may have changed the actions or the observations."""
    player = make_player(task, policy)
    _, observation_space, action_space = task.rules.checked_spaces(game)
    try:
        player.check_fits(game, observation_space, action_space)
    except InputError:
        return False
    return True


def scripted_names(task: Task, game: GameSettings) -> list[str]:
    """Returns the names of the task's scripted players that can play this game."""
    return [name for name in task.players if fits(task, game, name)]


def misfits(task: Task, game: GameSettings, scenarios: Sequence[Scenario]) -> list[Scenario]:
    """Returns the scenarios whose partners cannot play this game, although they can play the standard one."""
    standard = task.settings()
    return [
        scenario
        for scenario in scenarios
        if game != standard and isinstance(scenario.background, Partners)
        for players in [background_players(scenario.background, task, game)]
        if any(fits(task, standard, player) and not fits(task, game, player) for player in players)
    ]


def is_scripted(task: Task, name: str) -> bool:
    return name.partition(":")[0] in (*task.players, "random")


def is_code(name: str) -> bool:
    """Whether a policy's name refers to a user's Python object, as `FILE.py:NAME` does."""
    return name.startswith(user_code.UNSTORED) or ".py:" in name


def _scripted(task: Task, name: str) -> Player:
    """Returns the scripted player of this name, with the flaw that a suffix such as `:idle=0.25` asks for."""
    script, colon, suffix = name.partition(":")
    player = make_player(task, task.players.get(script, Random()))
    if not colon:
        return player
    flaw = _FLAW.fullmatch(suffix)
    if not flaw:
        raise InputError(f"{name!r} should read like {script}:idle=0.25 or {script}:erratic=0.1")
    if flaw["flaw"] == "idle" and task.rules.idle_action is None:
        raise InputError(f"{task.name} has no action that does nothing, so {script} cannot idle")
    return Unsteady(player, **{flaw["flaw"]: float(flaw["chance"])})


def expand_policies(task: Task, value: Any) -> tuple[Policy, ...]:
    """Returns a setting's list of policies with one entry for each player, so that a run's folder gives several."""
    return tuple(policy for entry in as_list(value) for policy in _expanded(task, entry))


def _expanded(task: Task, entry: Policy) -> list[Policy]:
    """Returns the policies that one entry stands for. A file's name gains its digest, so a run notices a change."""
    if not isinstance(entry, str | Path):
        make_player(task, entry)
        return [entry]
    name = str(entry).strip()
    if is_scripted(task, name):
        _scripted(task, name)
        return [name]
    if is_code(name) or is_pinned(name):
        return [user_code.pin(name)]
    # A stored run still opens after the files that it started from are gone.
    if name.endswith(SUFFIX) and Path(name).is_absolute() and not Path(name).exists():
        return [name]
    names = [agent_name(path, task) for path in agent_files(name, task)]
    return [user_code.pin(name) if Path(name).is_absolute() else name for name in names]


def trained_game(task: Task, players: Sequence[Player], max_cycles: int | None = None) -> GameSettings:
    """Returns the settings that these players trained in, or else the task's defaults, with `max_cycles` if given."""
    return agreed_game(players, task.settings(), {"max_cycles": max_cycles} if max_cycles else {}, "game=")


def agreed_game(
    players: Sequence[Player], standard: GameSettings, changes: Mapping[str, Any], option: str
) -> GameSettings:
    """Returns the one game that these players trained in, or `standard` if none was trained, with the `changes`.

    Games that still differ after the changes are refused, with the `option` by which the user can choose.
    """
    games = [game for player in players if (game := player.training_game())] or [standard]
    games = [game.changed(changes) for game in games]
    if differing := [name for name, value in games[0] if any(getattr(game, name) != value for game in games)]:
        names = ", ".join(differing)
        raise InputError(f"these agents trained with different values of {names}. Choose with {option}")
    return games[0]
