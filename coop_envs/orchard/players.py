"""How the scripted players of both games move. They read the true state, break ties at random, and never zap."""

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.game.players import Seats
from coop_envs.jit.kernels import kernel
from coop_envs.orchard.board import (
    APPLE,
    BEAM_CELLS,
    CLEAN,
    DIRT,
    FORWARD,
    HEADINGS,
    NOBODY,
    STAY,
    TURN_LEFT,
    TURN_RIGHT,
    WALL,
    Board,
    World,
)
from coop_envs.orchard.rules import apples_near

_TO_APPLES, _TO_APPLES_OR_ORCHARD, _TO_DIRT = range(3)
# What a search knows of a cell that it has not reached. Once it has, the cell holds its distance from a goal.
_OPEN, _PLAYER, _CLOSED = -1, -2, -3


def forage(seats: Seats, rng: np.random.Generator, *, near: int = 0, wait_in_orchard: bool = False) -> Array:
    """Returns each seat's move on a shortest path to an apple. With no apple to go to, a player stays.

    Args:
        seats: The seats that act.
        rng: The generator that breaks ties.
        near: The apples that must lie within two steps of an apple. A player walks around those with fewer.
        wait_in_orchard: Whether a player goes to the orchard while there are no apples.
    """
    goal = _TO_APPLES_OR_ORCHARD if wait_in_orchard else _TO_APPLES
    return _act(seats, rng, goal, near)


def clean(seats: Seats, rng: np.random.Generator) -> Array:
    """Returns each seat's action as a cleaner: it cleans, or else turns to dirt, or else walks to the nearest."""
    return _act(seats, rng, _TO_DIRT, 0)


def _act(seats: Seats, rng: np.random.Generator, goal: int, near: int) -> Array:
    board, world = seats.batch.board, seats.batch.world
    actions = np.full(len(seats), STAY)
    draws = rng.random(len(seats))
    if goal == _TO_DIRT:
        _aim(board, world, seats.episode, seats.seat, draws, actions)
    _walk(board, world, seats.episode, seats.seat, goal, near, draws, actions)
    return actions


@kernel
def _aim(board: Board, world: World, episodes: Array, seats: Array, draws: Array, actions: Array) -> None:
    """Has each player clean if its beam holds dirt, or else turn if that brings dirt into it."""
    for index in range(len(seats)):
        episode, seat = episodes[index], seats[index]
        first_turn = 1 if draws[index] < 0.5 else -1
        for turn in (0, first_turn, -first_turn):
            heading = (world.headings[episode, seat] + turn) % HEADINGS
            holds_dirt = False
            for part in range(BEAM_CELLS):
                cell = world.cells[episode, seat] + board.beams[heading, part]
                holds_dirt |= (world.ground[episode, cell] == DIRT) & (
                    world.occupants[episode, cell] == NOBODY
                )
            if holds_dirt:
                actions[index] = CLEAN if turn == 0 else TURN_RIGHT if turn == 1 else TURN_LEFT
                break


@kernel
def _walk(
    board: Board,
    world: World,
    episodes: Array,
    seats: Array,
    goal: int,
    near: int,
    draws: Array,
    actions: Array,
) -> None:
    """Gives each player that would stay a move towards its nearest goal, if it can reach one.

    One breadth-first search from the goals serves all players of an episode, and spreads only as far as they need.
    """
    distances = np.empty(world.ground.shape[1], np.int16)
    queue = np.empty(len(distances), np.int64)
    best_moves = np.empty(HEADINGS, np.int64)
    searched = -1
    head = tail = 0
    for index in range(len(seats)):
        episode, seat = episodes[index], seats[index]
        if actions[index] != STAY:
            continue
        if episode != searched:
            searched = episode
            head = 0
            tail = _begin_search(board, world, episode, goal, near, distances, queue)
        here = world.cells[episode, seat]
        head, tail = _search(board.moves, here, distances, queue, head, tail)
        count = 0
        for heading in range(HEADINGS):
            cell = here + board.moves[heading]
            is_nearer = distances[here] > 0 and distances[cell] == distances[here] - 1
            if is_nearer and world.occupants[episode, cell] == NOBODY:
                best_moves[count] = FORWARD + (heading - world.headings[episode, seat]) % HEADINGS
                count += 1
        if count:
            actions[index] = best_moves[int(draws[index] * count)]


@kernel
def _begin_search(
    board: Board, world: World, episode: int, goal: int, near: int, distances: Array, queue: Array
) -> int:
    """Fills `distances` with what blocks the way, and `queue` with the free goals. Returns their number."""
    ground = world.ground
    for cell in range(len(distances)):
        distances[cell] = _CLOSED if ground[episode, cell] == WALL else _OPEN
    for seat in range(world.cells.shape[1]):
        distances[world.cells[episode, seat]] = _PLAYER
    candidates = board.river if goal == _TO_DIRT else board.orchard
    wanted = DIRT if goal == _TO_DIRT else APPLE
    waits = goal == _TO_APPLES_OR_ORCHARD and world.apples[episode] == 0
    count = 0
    for index in range(len(candidates)):
        cell = candidates[index]
        if ground[episode, cell] != wanted and not waits:
            continue
        if near and apples_near(ground, board.near, episode, cell) < near:
            distances[cell] = _CLOSED
        elif distances[cell] == _OPEN:
            distances[cell] = 0
            queue[count] = cell
            count += 1
        elif waits:
            distances[cell] = 0  # The player on it has arrived.
    return count


@kernel
def _search(moves: Array, end: int, distances: Array, queue: Array, head: int, tail: int) -> tuple[int, int]:
    """Goes on with a search until it reaches the player on the cell `end`. Returns the queue's new head and tail."""
    while distances[end] == _PLAYER and head < tail:
        cell = queue[head]
        head += 1
        farther = distances[cell] + 1
        for heading in range(HEADINGS):
            # This has no branches, which could not be predicted. Unsigned indices need no test of their sign.
            neighbour = np.uint64(cell + moves[heading])
            known = distances[neighbour]
            distances[neighbour] = farther if (known == _OPEN) | (known == _PLAYER) else known
            queue[np.uint64(tail)] = neighbour
            tail += known == _OPEN
    return head, tail
