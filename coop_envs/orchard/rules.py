"""The rules of Harvest and Cleanup, compiled. Harvest is the case of a map without a river.

Each phase of a step is one function over all episodes, and draws from a random stream of its own.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from coop_envs.core.arrays import Array
from coop_envs.jit.kernels import inlined, kernel
from coop_envs.jit.streams import below, bits, uniform
from coop_envs.orchard.board import (
    APPLE,
    BEAM_CELLS,
    CLEAN,
    CLEAN_MARK,
    DIRT,
    EMPTY,
    FORWARD,
    HEADINGS,
    LEFT,
    NOBODY,
    PLAYER,
    TURN_LEFT,
    TURN_RIGHT,
    VIEW,
    VIEW_AHEAD,
    VIEW_ASIDE,
    WALL,
    WATER,
    ZAP,
    ZAP_MARK,
    Board,
    World,
)
from coop_envs.orchard.settings import Ecology

EVENTS = ("apple_steps", "hit_others", "was_hit", "cleaned")
APPLE_STEPS, HIT_OTHERS, WAS_HIT, CLEANED = range(len(EVENTS))
_GROWTH, _POLLUTION, _MOVES, _CLEANING, _RESPAWN, _PHASES = range(6)
RIVER_STATE_SIZE = 5


@kernel
def step(
    board: Board,
    world: World,
    ecology: Ecology,
    cycle: int,
    actions: Array,
    rewards: Array,
    events: Array,
    views: Array,
) -> None:
    """Plays step number `cycle`, from 1. It adds to `rewards` and to `events`, indexed [event, episode, seat]."""
    _erase_marks(board, world)
    _grow(board, world, ecology, cycle)
    if cycle > ecology.dirt_delay:
        _pollute(board, world, ecology.dirt_chance, cycle)
    _move(board, world, cycle, actions)
    _eat(world, cycle, rewards, events)
    _fire(board, world, cycle, actions, events)
    _respawn(board, world, cycle, events)
    _mark(board, world, actions)
    look(board, world, views)


@inlined
def _stream(key: np.uint64, cycle: int, phase: int) -> np.uint64:
    """Returns the key of the random stream that one phase of one step draws from."""
    return bits(key, cycle * _PHASES + phase)


@inlined
def _paint(screens: Array, pixels: Array, episode: int, cell: int, code: int) -> None:
    for heading in range(HEADINGS):
        screens[episode, pixels[cell, heading]] = code


@inlined
def apples_near(ground: Array, near: Array, episode: int, cell: int) -> int:
    count = 0
    for index in range(len(near)):
        count += ground[episode, cell + near[index]] == APPLE
    return count


@inlined
def _fertility(dirty_share: float, dirt_limit: float) -> float:
    """Returns the chance of growth as a share of its greatest, which it has beside a clean river."""
    return max(0.0, 1.0 - dirty_share / dirt_limit)


@kernel
def _erase_marks(board: Board, world: World) -> None:
    marks = world.marks
    for episode in range(len(marks)):
        for seat in range(marks.shape[1]):
            for part in range(BEAM_CELLS):
                if marks[episode, seat, part]:
                    _paint(world.screens, board.pixels, episode, marks[episode, seat, part], EMPTY)
                    marks[episode, seat, part] = 0


@kernel
def _grow(board: Board, world: World, ecology: Ecology, cycle: int) -> None:
    """Grows apples. It skips to the few cells that pass a draw at the greatest chance, and then thins those."""
    growth = ecology.growth
    greatest = max(growth)
    needs_neighbours = min(growth) < greatest
    grown = np.empty(len(board.orchard), np.int64)
    for episode in range(len(world.keys)):
        chance = greatest * _fertility(world.dirt[episode] / board.water_cells, ecology.dirt_limit)
        if chance == 0:
            continue
        stream = _stream(world.keys[episode], cycle, _GROWTH)
        gap_scale = 1 / np.log1p(-chance)
        count = 0
        index = -1
        while True:
            gap = np.log(1 - uniform(stream, 2 * index + 2)) * gap_scale
            if not gap < len(board.orchard) - index - 1:
                break
            index += 1 + int(gap)
            cell = board.orchard[index]
            if world.ground[episode, cell] == APPLE or world.occupants[episode, cell] != NOBODY:
                continue
            if needs_neighbours:
                near = apples_near(world.ground, board.near, episode, cell)
                if uniform(stream, 2 * index + 1) * greatest >= growth[min(near, len(growth) - 1)]:
                    continue
            grown[count] = cell
            count += 1
        for index in range(count):
            world.ground[episode, grown[index]] = APPLE
            _paint(world.screens, board.pixels, episode, grown[index], APPLE)
        world.apples[episode] += count


@kernel
def _pollute(board: Board, world: World, chance: float, cycle: int) -> None:
    for episode in range(len(world.keys)):
        stream = _stream(world.keys[episode], cycle, _POLLUTION)
        if world.dirt[episode] == len(board.river) or uniform(stream, 0) >= chance:
            continue
        draw = 1
        cell = board.river[below(stream, draw, len(board.river))]
        while world.ground[episode, cell] == DIRT:
            draw += 1
            cell = board.river[below(stream, draw, len(board.river))]
        if world.occupants[episode, cell] == NOBODY:
            world.ground[episode, cell] = DIRT
            world.dirt[episode] += 1
            _paint(world.screens, board.pixels, episode, cell, DIRT)


@kernel
def _move(board: Board, world: World, cycle: int, actions: Array) -> None:
    """Turns and moves all players at once."""
    cells, headings, occupants = world.cells, world.headings, world.occupants
    seats = cells.shape[1]
    wanted = np.empty(seats, np.int64)
    granted = np.empty(seats, np.int64)
    for episode in range(len(cells)):
        for seat in range(seats):
            action = actions[episode, seat]
            heading = headings[episode, seat]
            headings[episode, seat] = (heading + (action == TURN_RIGHT) - (action == TURN_LEFT)) % HEADINGS
            move = board.moves[(heading + action - FORWARD) % HEADINGS]
            moves = (action >= FORWARD) & (action <= LEFT)
            moves &= world.ground[episode, cells[episode, seat] + move] != WALL
            wanted[seat] = granted[seat] = cells[episode, seat] + move * moves

        stream = _stream(world.keys[episode], cycle, _MOVES)
        for seat in range(seats):
            for other in range(seat):
                if wanted[seat] == wanted[other]:
                    loser = seat if bits(stream, seat) < bits(stream, other) else other
                    granted[loser] = cells[episode, loser]

        settled = False
        while not settled:
            settled = True
            for seat in range(seats):
                other = occupants[episode, granted[seat]]
                if (other != NOBODY) & (other != seat):
                    stays = granted[other] == cells[episode, other]
                    if stays or wanted[other] == cells[episode, seat]:
                        granted[seat] = cells[episode, seat]
                        settled = False

        for seat in range(seats):
            cell = cells[episode, seat]
            occupants[episode, cell] = NOBODY
            _paint(world.screens, board.pixels, episode, cell, world.ground[episode, cell])
        for seat in range(seats):
            cells[episode, seat] = granted[seat]
            occupants[episode, granted[seat]] = seat


@kernel
def _eat(world: World, cycle: int, rewards: Array, events: Array) -> None:
    for episode in range(len(world.keys)):
        for seat in range(world.cells.shape[1]):
            cell = world.cells[episode, seat]
            if world.ground[episode, cell] == APPLE:
                world.ground[episode, cell] = EMPTY
                world.apples[episode] -= 1
                world.eaten[episode] += 1
                rewards[episode, seat] += 1
                events[APPLE_STEPS, episode, seat] += cycle


@kernel
def _fire(board: Board, world: World, cycle: int, actions: Array, events: Array) -> None:
    """Fires all beams, and notes their cells in `marks`.

    They fire in a random order, which decides only who is credited with dirt that lies in two of them.
    """
    seats = actions.shape[1]
    shooters = np.empty(seats + 1, np.int64)
    for episode in range(len(actions)):
        count = 0
        for seat in range(seats):
            shooters[count] = seat
            count += actions[episode, seat] >= ZAP
        stream = _stream(world.keys[episode], cycle, _CLEANING)
        for left in range(count, 0, -1):
            drawn = below(stream, left, left)
            seat = shooters[drawn]
            shooters[drawn] = shooters[left - 1]
            for part in range(BEAM_CELLS):
                cell = world.cells[episode, seat] + board.beams[world.headings[episode, seat], part]
                world.marks[episode, seat, part] = cell
                other = world.occupants[episode, cell]
                if other != NOBODY:
                    if actions[episode, seat] == ZAP:
                        events[HIT_OTHERS, episode, seat] += 1
                        events[WAS_HIT, episode, other] = 1
                elif (actions[episode, seat] == CLEAN) & (world.ground[episode, cell] == DIRT):
                    world.ground[episode, cell] = WATER
                    world.dirt[episode] -= 1
                    events[CLEANED, episode, seat] += 1
                    _paint(world.screens, board.pixels, episode, cell, WATER)


@kernel
def _respawn(board: Board, world: World, cycle: int, events: Array) -> None:
    """Takes all who were hit off the map, and then puts each on a free spawn cell."""
    seats = world.cells.shape[1]
    for episode in range(len(world.keys)):
        anyone = False
        for seat in range(seats):
            if events[WAS_HIT, episode, seat]:
                cell = world.cells[episode, seat]
                world.occupants[episode, cell] = NOBODY
                _paint(world.screens, board.pixels, episode, cell, world.ground[episode, cell])
                anyone = True
        if not anyone:
            continue
        stream = _stream(world.keys[episode], cycle, _RESPAWN)
        draw = seats
        for seat in range(seats):
            while events[WAS_HIT, episode, seat]:
                cell = board.spawns[below(stream, draw, len(board.spawns))]
                draw += 1
                if world.occupants[episode, cell] == NOBODY:
                    world.occupants[episode, cell] = seat
                    world.cells[episode, seat] = cell
                    world.headings[episode, seat] = below(stream, seat, HEADINGS)
                    break


@kernel
def _mark(board: Board, world: World, actions: Array) -> None:
    """Paints the beams' empty cells, and drops the others from `marks`. A zap's mark covers a cleaning's."""
    marks = world.marks
    for episode in range(len(actions)):
        for seat in range(actions.shape[1]):
            if actions[episode, seat] < ZAP:
                continue
            code = ZAP_MARK if actions[episode, seat] == ZAP else CLEAN_MARK
            for part in range(BEAM_CELLS):
                cell = marks[episode, seat, part]
                is_empty = world.ground[episode, cell] == EMPTY and world.occupants[episode, cell] == NOBODY
                if not is_empty:
                    marks[episode, seat, part] = 0
                elif world.screens[episode, board.pixels[cell, 0]] != ZAP_MARK:
                    _paint(world.screens, board.pixels, episode, cell, code)


@intrinsic  # type: ignore[untyped-decorator]
def _copy_row(typing_context: Any, target: Any, to: Any, source: Any, start: Any) -> tuple[Any, Any]:
    """Copies one row of a view between flat positions in two arrays of bytes. A loop would move it byte by byte."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointers = [
            builder.gep(context.make_array(kind)(context, builder, array).data, [index])
            for kind, array, index in ((target, *values[:2]), (source, *values[2:]))
        ]
        cgutils.raw_memcpy(builder, *pointers, context.get_constant(types.intp, VIEW), 1)

    return types.void(target, types.intp, source, types.intp), generate


@kernel
def look(board: Board, world: World, views: Array) -> None:
    """Paints the players on the screens, and copies out their views, indexed [episode, seat, row, column]."""
    screens = world.screens
    episodes, seats = world.cells.shape
    for episode in range(episodes):
        for seat in range(seats):
            cell = world.cells[episode, seat]
            heading = world.headings[episode, seat]
            for viewer in range(HEADINGS):
                screens[episode, board.pixels[cell, viewer]] = PLAYER + (heading - viewer) % HEADINGS
    for episode in range(episodes):
        for seat in range(seats):
            heading = world.headings[episode, seat]
            width = board.picture_widths[heading]
            pixel = episode * screens.shape[1] + board.pixels[world.cells[episode, seat], heading]
            corner = pixel - VIEW_AHEAD * width - VIEW_ASIDE
            for row in range(VIEW):
                _copy_row(
                    views, ((episode * seats + seat) * VIEW + row) * VIEW, screens, corner + row * width
                )


@kernel
def describe_orchard(orchard: Array, ground: Array, progress: float, states: Array) -> None:
    """Writes whether each orchard cell has an apple, then the share that do, and then `progress`."""
    for episode in range(len(states)):
        apples = 0
        for index in range(len(orchard)):
            has_apple = ground[episode, orchard[index]] == APPLE
            states[episode, index] = has_apple
            apples += has_apple
        states[episode, len(orchard)] = apples / len(orchard)
        states[episode, len(orchard) + 1] = progress


@kernel
def describe_river(board: Board, world: World, dirt_limit: float, progress: float, states: Array) -> None:
    """Writes the dirty share, the fertility, the apples' share, the players' in the orchard's rows, and `progress`."""
    seats = world.cells.shape[1]
    for episode in range(len(states)):
        dirty_share = world.dirt[episode] / board.water_cells
        harvesters = 0
        for seat in range(seats):
            harvesters += board.in_orchard_rows[world.cells[episode, seat]]
        states[episode, 0] = dirty_share
        states[episode, 1] = _fertility(dirty_share, dirt_limit)
        states[episode, 2] = world.apples[episode] / len(board.orchard)
        states[episode, 3] = harvesters / seats
        states[episode, 4] = progress
