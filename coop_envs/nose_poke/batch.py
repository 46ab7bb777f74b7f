"""Many nose-poke episodes at once: the checked face of the compiled rules."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from coop_envs.compiled import Array
from coop_envs.errors import InputError
from coop_envs.nose_poke import rules
from coop_envs.nose_poke.settings import Game
from coop_envs.settings import check_count
from coop_envs.streams import draw_keys

MAX_EPISODES = 1_000_000
MAX_PAUSE = 1000


class NosePokeBatch:
    """Episodes that start together and step together. Arrays are indexed [episode, seat]."""

    def __init__(
        self,
        game: Game,
        episodes: int,
        seed: int | np.random.Generator | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        check_count("episodes", episodes, 1, MAX_EPISODES)
        options = options or {}
        start = _checked_start(game, options["start"]) if "start" in options else None
        self.game = game
        self.cycle = 0
        self._rules = rules.pack(game)
        self._trials = np.zeros((2, 0, 5), np.int64)
        if "trials" in options:
            self._trials, self._rules["fixed_trials"] = _checked_trials(game, options["trials"])
        self.sides = np.zeros((episodes, 2), rules.SIDE)
        self.sides["key"] = draw_keys(np.random.default_rng(seed), (episodes, 2))
        rules.begin(self._rules, self.sides, self._trials)
        if start is not None:
            self.sides["row"], self.sides["col"] = start.T
        self.observations = rules.observe(self._rules, self.sides)

    @property
    def rewards(self) -> Array:
        """Those of the last step."""
        return self.sides["reward"].copy()

    def step(self, actions: Array) -> None:
        if self.cycle >= self.game.max_cycles:
            raise InputError(f"these episodes ended after max_cycles={self.game.max_cycles} steps")
        self.step_unchecked(checked_actions(actions, self.sides.shape))

    def step_unchecked(self, actions: Array) -> None:
        """For callers that have checked the actions themselves."""
        rules.step(self._rules, self.sides, actions, self._trials)
        self.observations = rules.observe(self._rules, self.sides)
        self.cycle += 1


def checked_actions(values: Any, shape: tuple[int, ...]) -> Array:
    actions = np.asarray(values)
    if actions.shape != shape or actions.dtype.kind not in "iu":
        raise InputError(
            f"actions must be whole numbers of shape {shape}, not {actions.dtype} of shape {actions.shape}"
        )
    if actions.min() < 0 or actions.max() >= rules.ACTIONS:
        raise InputError(f"actions must be from 0 to 4, but run from {actions.min()} to {actions.max()}")
    return np.ascontiguousarray(actions, np.int64)


def _table(name: str, values: Any, width: int, form: str) -> Array:
    try:
        table = np.asarray(values)
    except ValueError:  # rows of unequal length
        table = np.empty(0)
    if table.ndim != 2 or table.shape[1] != width or table.dtype.kind not in "iu":
        raise InputError(f"{name} must be {form}, in whole numbers")
    return table.astype(np.int64)


def _check_tiles(name: str, game: Game, tiles: Array) -> None:
    outside = ((tiles < 0) | (tiles >= (game.rows, game.columns))).any(axis=1)
    if outside.any():
        grid = f"{game.rows}x{game.columns}"
        raise InputError(f"{name} has the tile {tiles[outside][0].tolist()}, outside the {grid} grid")


def _checked_start(game: Game, start: Any) -> Array:
    form = "[[row, col], [row, col]]"
    tiles = _table("start", start, 2, form)
    if len(tiles) != 2:
        raise InputError(f"start must be {form}, one tile for each agent")
    _check_tiles("start", game, tiles)
    return tiles


def _checked_trials(game: Game, trials: Any) -> tuple[Array, list[int]]:
    form = "two lists, one for each agent, of [poke_row, poke_col, water_row, water_col, pause]"
    if not isinstance(trials, list | tuple | np.ndarray) or len(trials) != 2:
        raise InputError(f"trials must be {form}")
    tables = [_table("trials", own, 5, form) for own in trials]
    padded = np.zeros((2, max(map(len, tables)), 5), np.int64)
    for seat, table in enumerate(tables):
        pokes, waters, pauses = table[:, :2], table[:, 2:4], table[:, 4]
        _check_tiles("trials", game, np.concatenate([pokes, waters]))
        if (pokes == waters).all(axis=1).any():
            raise InputError(f"trials puts both of agent_{seat}'s ports on the same tile")
        if ((pauses < 0) | (pauses > MAX_PAUSE)).any():
            raise InputError(f"trials gives agent_{seat} a pause outside 0 to {MAX_PAUSE}")
        padded[seat, : len(table)] = table
    return padded, [len(table) for table in tables]
