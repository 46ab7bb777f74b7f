"""The Coin Game's rules, compiled. Tiles are numbered row by row, from the top left."""

import numpy as np

from coop_envs.core.arrays import Array, Record
from coop_envs.jit.kernels import kernel
from coop_envs.jit.streams import below

SIDE = 3
TILES = SIDE * SIDE
MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))
"""The change of row and column for each action: up, right, down and left."""
ACTIONS = len(MOVES)
NO_ACTION = -1
COIN_REWARD = 1.0
LOSS_REWARD = -2.0

EVENTS = ("took_own", "took_other", "lost")
TOOK_OWN, TOOK_OTHER, LOST = range(len(EVENTS))

# Where each part of an observation begins.
SELF, OTHER, OWN_COIN, OTHER_COIN = range(0, 4 * TILES, TILES)
OWN_ACTION = OTHER_COIN + TILES
OTHER_ACTION = OWN_ACTION + ACTIONS
OBSERVATION_SIZE = OTHER_ACTION + ACTIONS

NEXT_TILE = np.array(
    [
        [(row + down) % SIDE * SIDE + (column + right) % SIDE for down, right in MOVES]
        for row, column in np.ndindex(SIDE, SIDE)
    ],
    np.int8,
)
"""The tile that a move leads to, indexed [tile, action]."""

BOARD = np.dtype(
    [
        ("key", np.uint64),
        ("tiles", np.int8, 2),
        ("last_actions", np.int8, 2),
        ("coin", np.int8),
        ("owner", np.int8),
    ],
    align=True,
)
"""One episode: each player's tile and last action, the coin's tile, and the seat whose colour it has."""


@kernel
def _place_coin(board: Record, cycle: int) -> None:
    """Puts the coin on a uniformly random tile that holds no player. `cycle` selects the random number."""
    low = min(board.tiles[0], board.tiles[1])
    high = max(board.tiles[0], board.tiles[1])
    apart = low != high
    tile = below(board.key, cycle, TILES - 1 - apart)
    tile += tile >= low
    tile += apart and tile >= high
    board.coin = tile


@kernel
def place_first_coins(boards: Array) -> None:
    for board in boards:
        _place_coin(board, 0)


@kernel
def step(boards: Array, actions: Array, cycle: int) -> tuple[Array, Array]:
    """Plays step number `cycle`, from 1. Returns the rewards, and the events indexed [event, episode, seat]."""
    rewards = np.zeros((len(boards), 2))
    events = np.zeros((len(EVENTS), len(boards), 2), np.uint8)
    for episode, board in enumerate(boards):
        for seat in range(2):
            board.last_actions[seat] = actions[episode, seat]
            board.tiles[seat] = NEXT_TILE[board.tiles[seat], actions[episode, seat]]
        owner = board.owner
        other = 1 - owner
        by_owner = board.tiles[owner] == board.coin
        by_other = board.tiles[other] == board.coin
        rewards[episode, owner] = COIN_REWARD * by_owner + LOSS_REWARD * by_other
        rewards[episode, other] = COIN_REWARD * by_other
        events[TOOK_OWN, episode, owner] = by_owner
        events[TOOK_OTHER, episode, other] = by_other
        events[LOST, episode, owner] = by_other
        if by_owner or by_other:
            board.owner = other
            _place_coin(board, cycle)
    return rewards, events


@kernel
def observe(boards: Array) -> Array:
    """Returns one-hot codes of both players' tiles, the coin and both last actions, indexed [episode, seat, input]."""
    seen = np.zeros((len(boards), 2, OBSERVATION_SIZE), np.float32)
    for episode, board in enumerate(boards):
        for seat in range(2):
            seen[episode, seat, SELF + board.tiles[seat]] = 1
            seen[episode, seat, OTHER + board.tiles[1 - seat]] = 1
            seen[episode, seat, (OWN_COIN if board.owner == seat else OTHER_COIN) + board.coin] = 1
            if board.last_actions[seat] != NO_ACTION:
                seen[episode, seat, OWN_ACTION + board.last_actions[seat]] = 1
                seen[episode, seat, OTHER_ACTION + board.last_actions[1 - seat]] = 1
    return seen
