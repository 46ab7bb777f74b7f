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
"""Each seat's pauses in turn, where the ports are fixed."""


class Recording(recording.Recording):
    """It also has `water_ready`, `paused`, and the tiles `position`, `poke_port` and `water_port`."""

    @property
    def distance(self) -> Array:
        """Steps from each agent to its poke port."""
        return np.asarray(np.abs(self.position.astype(int) - self.poke_port).sum(axis=-1))

    def impossible(self) -> str | None:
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
        episodes: How many.
        game: The settings.
        seed: It repeats the recording.
        silence: For each agent, the units to silence.
        hide_partner: Whether the partner's inputs are zero.
        ports: Fixes both sides' [poke tile, water tile].
    """
    task = find_task(NAME)
    players = [make_player(task, agent) for agent in agents]
    played = game or trained_game(task, players, task.long_episode)
    if hide_partner:
        played = played.changed({"see_partner": False})
    options = (
        {} if ports is None else {"trials": [[[*np.ravel(ports), pause] for pause in own] for own in PAUSES]}
    )
    recorded = recorder.record(
        task, players, episodes, game=played, seed=seed, silence=silence, options=options
    )
    return cast(Recording, recorded)
