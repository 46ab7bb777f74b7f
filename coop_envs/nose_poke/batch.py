"""The nose-poke task as a batched game. It checks what users give, and calls the compiled rules."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError
from coop_envs.game.batched_game import BatchedGame, Spaces, Step
from coop_envs.jit.streams import draw_keys
from coop_envs.nose_poke import render, rules
from coop_envs.nose_poke.settings import Game

MAX_PAUSE = 1000
TILES = {"position": "", "poke_port": "poke_", "water_port": "water_"}
"""Maps each tile that a recording keeps to the prefix of its fields `row` and `col` in `rules.SIDE`."""


class NosePokeBatch(BatchedGame[Game]):
    """Many episodes of the nose-poke task at once. Its arguments are those of `BatchedGame`.

    `sides` holds the true state and the last step's events, indexed [episode, seat]. Do not write to it.
    """

    event_names = rules.EVENTS
    reset_options = ("start", "trials")
    idle_action = rules.STAY
    checked = False

    @staticmethod
    def spaces(game: Game) -> Spaces:
        return Spaces(2, Box(0, 1, (game.observation_size,), np.float32), Discrete(rules.ACTIONS))

    @classmethod
    def state_space(cls, game: Game) -> Box:
        side_limits = [*[1] * game.own_side_inputs, 1, 1, MAX_PAUSE, max(game.window, 1)]
        return Box(0, np.array([*side_limits, *side_limits, 1], np.float32))

    def begin(self) -> None:
        game, options = self.game, self.options
        start = _checked_start(game, options["start"]) if "start" in options else None
        self._rules = rules.pack(game)
        self._trials = np.zeros((2, 0, 5), np.int64)
        if "trials" in options:
            self._trials, self._rules["fixed_trials"] = _checked_trials(game, options["trials"])
        self.sides = np.zeros((self.episodes, 2), rules.SIDE)
        self.sides["key"] = draw_keys(self.rng, (self.episodes, 2))
        rules.begin(self._rules, self.sides, self._trials)
        if start is not None:
            self.sides["row"], self.sides["col"] = start.T

    def advance(self, actions: Array) -> Step:
        sides = self.sides
        rules.step(self._rules, sides, actions, self._trials)
        return Step(sides["reward"].copy(), {name: sides[name] for name in rules.EVENTS})

    def observe(self) -> Array:
        return rules.observe(self._rules, self.sides)

    def state(self, episode: int) -> Array:
        features: list[Any] = []
        for side, observation in zip(self.sides[episode], self.observations[episode], strict=True):
            steps_to_answer = 0 if side["poke_age"] == rules.NO_POKE else self.game.window - side["poke_age"]
            features += [*observation[: self.game.own_side_inputs], side["water_ready"], side["on_port"]]
            features += [side["pause"], steps_to_answer]
        return np.array([*features, self.cycle / self.game.max_cycles], np.float32)

    def snapshot(self) -> dict[str, Array]:
        sides = self.sides
        arrays = {}
        for name, prefix in TILES.items():
            arrays[name] = np.stack([sides[f"{prefix}row"], sides[f"{prefix}col"]], -1)
        return {**arrays, "water_ready": sides["water_ready"], "paused": sides["pause"] > 0}

    def text(self, episode: int) -> str:
        return render.text(self.game, self.sides[episode])

    def frame(self, episode: int) -> Array:
        return render.frame(self.game, self.sides[episode])


def _table(name: str, values: Any, width: int, form: str) -> Array:
    """Returns the reset option `name` as a table of `width` whole numbers a row, or says that it must be `form`."""
    try:
        table = np.asarray(values)
    except ValueError:  # rows of unequal length
        table = np.empty(0)
    if table.ndim != 2 or table.shape[1] != width or table.dtype.kind not in "iu":
        raise InputError(f"{name} must be {form}, in whole numbers")
    return table.astype(np.int64)


def _check_tiles(name: str, game: Game, tiles: Array) -> None:
    """Refuses any [row, col] in `tiles` that lies outside a side. `name` is the reset option that gave it."""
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
    """Returns the reset option `trials` as an array indexed [seat, trial, 5], and each seat's number of trials."""
    form = "two lists, one for each agent, of [poke_row, poke_col, water_row, water_col, pause]"
    if not isinstance(trials, list | tuple | np.ndarray) or len(trials) != 2:
        raise InputError(f"trials must be {form}")
    tables = [_table("trials", seat_trials, 5, form) for seat_trials in trials]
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
