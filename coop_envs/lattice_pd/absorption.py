"""Plays a lattice until nothing can change any more, once or in many trials.

The kernels here call an ordinary main loop one step at a time, so they play exactly what it would play.
"""

from typing import Any, NamedTuple

import numba
import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.jit.kernels import inlined, kernel
from coop_envs.jit.native import at, call, unpack
from coop_envs.lattice_pd import players, rules
from coop_envs.lattice_pd.rules import Board
from coop_envs.lattice_pd.update_rules import RULES, Rule
from coop_envs.lattice_pd.view import Slot, World

OPEN, IMITATING, DETERMINED = range(3)
"""A rule may do anything, or only copies an action, or answers by the present actions and payoffs alone."""
ACTIONS, MODES = 0x00FF, 0xFF00
"""These masks pick the parts of a player's kind that are watched."""
MIXED, UNABSORBED = -1, -2
"""The outcomes of a trial in which no strategy or rule took over."""
_NO_ONE = -1
_ENTRIES: dict[Any, Any] = {}


class Watch(NamedTuple):
    """What must stand still for a lattice to be absorbed."""

    natures: Array  # for each rule, OPEN, IMITATING or DETERMINED
    mask: int  # ACTIONS, MODES or both


class Trials(NamedTuple):
    """A batch of trials. Each goes on in the random streams from where the last one stopped."""

    actions: Array  # the first actions, indexed [trial, player]
    modes: Array  # the first rules, indexed likewise
    live: Array  # rows of address and length in bytes, for the memories and tables that a trial may change
    saved: Array  # the bytes of those at the start, one after another
    most_steps: int
    outcomes: Array  # the strategy or rule that took over in each trial, or MIXED or UNABSORBED
    times: Array  # the steps that each trial has played


def nature_of(rule: Rule) -> int:
    """Returns what is known of a rule's answers."""
    if any(rule is RULES[name] for name in ("imitate_best", "cooperate", "defect")):
        return DETERMINED
    return IMITATING if rule.imitates else OPEN


def watch_of_run(rules_in_order: list[Rule], modes: Array, mixing: str) -> Watch | None:
    """Returns the test of whether a run without noise is absorbed, or None if these players can always change."""
    natures = np.array([OPEN if rule.learn else nature_of(rule) for rule in rules_in_order])
    if mixing == "structural":
        is_open = natures == OPEN
        return None if is_open.all() or is_open[modes].any() else Watch(natures, ACTIONS)
    # Here everyone learns by every rule, even by one that has died out.
    if mixing == "imitation" and not any(rule.learn for rule in rules_in_order):
        return Watch(natures, ACTIONS | MODES)
    return None


def run(driver: Any, loop: Any, board: Board, *arguments: Any) -> Any:
    """Calls one of this file's kernels with a main loop. One compiled copy of the kernel serves all loops."""
    if driver not in _ENTRIES:
        board_type = numba.typeof(board)
        signature = numba.int64(board_type, numba.int64, numba.int64, numba.float64[::1])
        argument_types = (numba.types.FunctionType(signature), board_type, *map(numba.typeof, arguments))
        _ENTRIES[driver] = driver.compile(argument_types)
    return _ENTRIES[driver](loop, board, *arguments)


@kernel
def all_at_once(board: Board, address: int, first_round: int, cooperation: Array) -> int:
    """The synchronous loop, with the arguments of the asynchronous ones."""
    return players.advance(board, address, first_round, cooperation, np.int64(0))  # type: ignore[arg-type]


@inlined
def _action(world: World, player: int) -> int:
    if world.strategies > 2:
        return np.int64(at(world.actions, np.uint8)[player])  # type: ignore[return-value]
    return np.int64(at(world.observations, np.uint32)[player] & 1)  # type: ignore[return-value]


@inlined
def _kind(world: World, player: int) -> int:
    return int(_action(world, player) | np.int64(at(world.modes, np.uint8)[player]) << 8)


@inlined
def _can_change(address: int, world: World, watch: Watch, player: int) -> bool:
    """Whether the player's next update could change its action or its rule, as far as those are watched."""
    mode = at(world.modes, np.uint8)[player]
    nature = watch.natures[mode]
    if nature == OPEN:
        return True
    mask = watch.mask if nature == IMITATING else watch.mask & MODES
    if mask:
        kind = _kind(world, player)
        first = np.int64(at(world.first_edges, np.uint32)[player])
        for edge in range(first, first + at(world.degrees, np.uint32)[player]):
            if (_kind(world, at(world.neighbours, np.uint32)[edge]) ^ kind) & mask:
                return True
    if nature == IMITATING:
        return False
    slot = at(world.slots, np.int64)[mode]
    chosen = at(world.chosen, np.uint8)
    chosen[player] = 0
    call(unpack(slot, Slot).choose, (address, slot, player, player + 1, 0, 0))
    return bool(chosen[player] != _action(world, player))


@kernel
def _restless(address: int, watch: Watch, first: Any) -> int:
    """Returns a player who could change, or _NO_ONE. The search begins at `first`, where the last one was found."""
    world = unpack(address, World)
    for index in range(first, first + world.size):
        player = index if index < world.size else index - world.size
        if _can_change(address, world, watch, player):
            return player
    return _NO_ONE


@kernel
def until_absorbed(
    loop: Any, board: Board, address: int, first_round: int, watch: Watch, cooperation: Array
) -> tuple[int, int, bool]:
    """Plays as `loop` does, but no further than absorption. Returns a fault, the steps played, and whether absorbed."""
    restless = _restless(address, watch, np.int64(0))
    for step in range(len(cooperation)):
        if restless == _NO_ONE:
            return 0, step, True
        fault = loop(board, address, first_round + step, cooperation[step : step + 1])
        if fault:
            return fault, step, False
        restless = _restless(address, watch, restless)
    return 0, len(cooperation), restless == _NO_ONE


@inlined
def _begin(board: Board, world: World, trials: Trials, trial: int) -> None:
    """Puts the players into the first state of a trial."""
    position = 0
    for row in range(len(trials.live)):
        live = at(trials.live[row, 0], np.uint8)
        for index in range(trials.live[row, 1]):
            live[index] = trials.saved[position + index]
        position += trials.live[row, 1]
    observations = players.by_player(world, world.observations, np.uint32)
    payoffs = players.by_player(world, world.payoffs, np.float64)
    actions = trials.actions[trial]
    if world.strategies > 2:
        rules.settle(board, actions, observations, payoffs)
        for player in range(world.size):
            at(world.actions, np.uint8)[player] = actions[player]
    else:
        rules.observe(board, actions, observations)
        rules.pay(board, observations, payoffs)
    for player in range(world.size):
        at(world.modes, np.uint8)[player] = trials.modes[trial, player]
        at(world.last_observations, np.uint32)[player] = observations[player]
        at(world.paid, np.float64)[player] = payoffs[player]


@inlined
def _winner(world: World, mask: int) -> int:
    """Returns the action, or with the mask MODES the rule, that all players have. Returns MIXED if they differ."""
    kind = _kind(world, 0) & mask
    for player in range(world.size):
        if _kind(world, player) & mask != kind:
            return MIXED
    return int(kind >> 8 if mask == MODES else kind)


@kernel
def play_trials(
    loop: Any, board: Board, address: int, round_: int, watch: Watch, trials: Trials, trial: int, budget: int
) -> tuple[int, int, int]:
    """Plays on from `trial` for about `budget` steps. Returns a fault, the next round and the next unfinished trial."""
    world = unpack(address, World)
    cooperation = np.empty(1)
    last_round = round_ + budget
    while trial < len(trials.times) and round_ < last_round:
        if trials.times[trial] == 0:
            _begin(board, world, trials, trial)
        restless = _restless(address, watch, np.int64(0))
        while restless != _NO_ONE and trials.times[trial] < trials.most_steps:
            if round_ == last_round:
                return 0, round_, trial
            fault = loop(board, address, round_, cooperation)
            if fault:
                return fault, round_, trial
            round_ += 1
            trials.times[trial] += 1
            restless = _restless(address, watch, restless)
        trials.outcomes[trial] = _winner(world, watch.mask) if restless == _NO_ONE else UNABSORBED
        trial += 1
    return 0, round_, trial
