"""Nose-poke partners as a background, and agents scored among them in batches."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from coop_envs.compiled import Array
from coop_envs.errors import InputError
from coop_envs.nose_poke.agent_file import load_agent
from coop_envs.nose_poke.network import Network, trained_game
from coop_envs.nose_poke.partners import make_player
from coop_envs.nose_poke.players import Player, Waiter
from coop_envs.nose_poke.rollout import play_seated
from coop_envs.nose_poke.settings import Game
from coop_envs.settings import check_count, check_seed

BOTH_SEATS = np.arange(2)
EPISODES_AT_ONCE = 2000
SCRIPTED_BASELINE = "the waiter"


class Partner:
    """One of the cast, drawn anew for each episode."""

    def __init__(self, players: Sequence[Player]) -> None:
        self.players = players

    def forget(self) -> None:
        """Partners keep nothing between episodes."""

    def begin(self, env: Any, rng: np.random.Generator) -> None:
        self._player = self.players[int(rng.integers(len(self.players)))]
        self._memory = self._player.start(env.batch, BOTH_SEATS, np.random.default_rng(rng.integers(2**63)))

    def act(self, env: Any) -> list[Any]:
        return list(self._player.act(env.batch, BOTH_SEATS, self._memory).tolist())

    def learn(self, env: Any, rewards: list[float]) -> None:
        """Nor do they learn."""


def make_background(cast: Any, game: Game) -> Partner:
    players = [make_player(name) for name in cast.partners]
    for player in players:
        if isinstance(player, Network):
            player.check_grid(game)
    return Partner(players)


def scripted_baseline(rng: np.random.Generator) -> Player:
    return Waiter()


def batched_returns(cast: Any, agent: Any, episodes: int, seed: int) -> Array:
    """The agent's return beside each partner in turn. Agents that it trained with are no strangers, and sit out."""
    agent = load_agent(agent) if isinstance(agent, str | Path) else agent
    if not hasattr(agent, "act"):
        raise InputError(
            "a nose-poke policy is a callable, an agent, an agent file or a pretrained agent's name"
        )
    command = getattr(agent, "notes", {}).get("command", "")
    known = set(re.split(r"[\s,=']", command))
    everyone = {name: make_player(name) for name in cast.partners}
    partners = [
        partner
        for name, partner in everyone.items()
        if not (
            isinstance(partner, Network)
            and command
            and (name in known or partner.notes.get("command") == command)
        )
    ]
    if not partners:
        raise InputError("this agent has trained with every one of the strangers. Choose other scenarios")
    return _beside(agent, partners, np.arange(episodes) % len(partners), Game(), np.random.default_rng(seed))


def cross_play(
    agents: Sequence[Player],
    partners: Sequence[Player] | None = None,
    episodes: int = 10,
    game: Game | None = None,
    seed: int = 0,
) -> Array:
    """Each agent's return beside each partner, indexed [agent, partner, episode].

    The default game is the one that they trained in, with episodes of 500 steps.
    """
    partners, rng = agents if partners is None else partners, np.random.default_rng(check_seed(seed))
    chosen = np.arange(len(partners)).repeat(check_count("episodes", episodes, 1, 100_000))
    game = game or trained_game([*agents, *partners], 500)
    returns = [_beside(agent, partners, chosen, game, rng) for agent in agents]
    return np.reshape(returns, (len(agents), len(partners), episodes))


def _beside(
    agent: Player, partners: Sequence[Player], chosen: Array, game: Game, rng: np.random.Generator
) -> Array:
    seating = np.column_stack([np.zeros_like(chosen), 1 + chosen])
    parts = np.split(seating, range(EPISODES_AT_ONCE, len(seating), EPISODES_AT_ONCE))
    return np.concatenate(
        [play_seated([agent, *partners], p, game, rng).totals()["return"][:, 0] for p in parts]
    )
