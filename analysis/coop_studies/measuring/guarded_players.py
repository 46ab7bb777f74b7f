"""Users' policies in a comparison, where an error must be traced to the one that raised it."""

import contextlib
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from coop_envs.agents.network import Network
from coop_envs.agents.outside import seeded_globals
from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError, UserCodeFailed
from coop_envs.core.settings import GameSettings
from coop_envs.game.players import Player, Seats, checked_actions
from coop_envs.user_code.failures import failure_text, is_stray_exit


class PolicyFailed(UserCodeFailed):
    """The policy of `player` raised an error, or gave an action that the game does not have."""

    def __init__(self, cause: str, player: Player) -> None:
        super().__init__(cause)
        self.player = player


class Guarded(Player):
    """Plays as `player`, with the global generators seeded, and raises `PolicyFailed` for any error in it.

    With `seat`, it keeps to that seat, as a member of a team does.
    """

    def __init__(self, player: Player, seat: int | None = None) -> None:
        self.player = player
        self.seat = player.seat if seat is None else seat
        self.identity = player.identity
        self.notes = player.notes
        self._is_seated = seat is not None

    @property
    def label(self) -> str:
        return self.player.label

    def suits(self, seat: int) -> bool:
        return seat == self.seat if self._is_seated else self.player.suits(seat)

    def identities(self, seats: Collection[int]) -> set[str]:
        return self.player.identities(seats)

    def training_game(self) -> GameSettings | None:
        return self.player.training_game()

    def check_fits(self, game: GameSettings, observation_space: Any, action_space: Any) -> None:
        self.player.check_fits(game, observation_space, action_space)

    def start(self, seats: Seats, rng: np.random.Generator) -> Any:
        with self._guard(rng):
            return self.player.start(seats, rng)

    def act(self, seats: Seats, memory: Any, rng: np.random.Generator) -> tuple[Array, Any]:
        with self._guard(rng):
            answer = self.player.act(seats, memory, rng)
            if not isinstance(answer, tuple) or len(answer) != 2:
                raise InputError(f"{self.label}.act() must return (actions, memory)")
            return checked_actions(self.player, answer[0], seats), answer[1]

    @contextlib.contextmanager
    def _guard(self, rng: np.random.Generator) -> Iterator[None]:
        try:
            with seeded_globals(rng.spawn(1)[0]):  # a child leaves the policy's own draws as they would be
                yield
        except MemoryError:
            raise
        except (Exception, SystemExit) as error:
            if isinstance(error, SystemExit) and not is_stray_exit(error):
                raise
            cause = str(error) if isinstance(error, InputError) else failure_text(error)
            raise PolicyFailed(cause, self) from error


def guarded(player: Player) -> Player:
    """Returns the player within a guard, unless it is one of our networks, which need none."""
    return player if type(player) is Network else Guarded(player)
