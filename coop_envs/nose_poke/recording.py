"""Recordings of nose-poke agents, with the paper's interventions."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from coop_envs.agents.policies import make_player, trained_game
from coop_envs.core.arrays import Array
from coop_envs.game.players import Policy
from coop_envs.nose_poke.batch import TILES
from coop_envs.nose_poke.rules import ACTIONS
from coop_envs.nose_poke.settings import NAME, Game
from coop_envs.scoring import recorder
from coop_envs.tasks import recording
from coop_envs.tasks.registry import find_task

PAUSES = ((0, 2, 1, 3), (3, 0, 2, 1, 1, 2))
"""When the ports are fixed, each seat cycles through these pauses after its drinks."""


class Recording(recording.Recording):
    """A nose-poke recording, which adds `water_ready`, `paused`, `position`, `poke_port` and `water_port`."""

    @property
    def distance(self) -> Array:
        """The number of moves from each agent to its poke port, at each recorded step."""
        return np.asarray(np.abs(self.position.astype(int) - self.poke_port).sum(axis=-1))

    def impossible(self) -> str | None:
        """Returns the name of an array with a value that the game cannot produce, or None if there is none."""
        limits = {"action": ACTIONS, **dict.fromkeys(TILES, (self.game.rows, self.game.columns))}
        for name, limit in limits.items():
            if ((getattr(self, name) < 0) | (getattr(self, name) >= limit)).any():
                return name
        return super().impossible()

    def column_name(self, array: str, index: int) -> str:
        return TILES[array] + ("row", "col")[index]


def record(
    agents: Sequence[Policy],
    episodes: int = 10,
    *,
    game: Game | None = None,
    seed: int = 0,
    silence: Sequence[Sequence[int]] | None = None,
    hide_partner: bool = False,
    ports: Sequence[Sequence[int]] | None = None,
) -> Recording:
    """Records two agents, by default for the paper's ten episodes of 500 steps, in the game that they trained in.

    Args:
        agents: A policy for each seat, or one for both.
        episodes: The number of episodes to record.
        game: The game's settings, in place of those that the agents trained with.
        seed: The random seed. The same seed gives the same recording.
        silence: For each agent, the indices of the hidden units to hold at zero.
        hide_partner: Whether to zero the inputs that show the partner.
        ports: Fixed ports for both sides, as [[poke row, poke col], [water row, water col]].

    Returns:
        The recording, with the agents' actions, events, positions and hidden activity at every step.

    Example:
        >>> record(["waiter", "hasty"], episodes=2).game.max_cycles
        500
    """
    task = find_task(NAME)
    players = [make_player(task, agent) for agent in agents]
    played = game or trained_game(task, players, task.long_episode)
    if hide_partner:
        played = played.changed({"see_partner": False})
    options = {}
    if ports is not None:
        options["trials"] = [[[*np.ravel(ports), pause] for pause in pauses] for pauses in PAUSES]
    recorded = recorder.record(
        task, players, episodes, game=played, seed=seed, silence=silence, options=options
    )
    return cast(Recording, recorded)
