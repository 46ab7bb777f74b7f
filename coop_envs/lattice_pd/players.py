"""The main loops: how rules are mixed (Sheng et al., section 2), and when players update. A player's mode is
the rule whose answer it plays.

Each kernel takes the address of a `World`. It returns 0, or a fault as `rule * FAULT_KINDS + kind`.
"""

from typing import Any

import numba
import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.jit.kernels import inlined, kernel, labelled_kernel
from coop_envs.jit.native import at, call, unpack
from coop_envs.jit.streams import bits
from coop_envs.lattice_pd import rules
from coop_envs.lattice_pd.rules import Board
from coop_envs.lattice_pd.view import Slot, World

STRUCTURAL, PROBABILISTIC, ADAPTIVE = range(3)
MIXINGS = {"structural": STRUCTURAL, "probabilistic": PROBABILISTIC, "adaptive": ADAPTIVE}
FAULT_KINDS = 3
NO_TURN = -1
_HALF = np.uint64(32)


@inlined
def _array(world: World, place: int, dtype: Any) -> Any:
    return numba.carray(at(place, dtype), world.size)


@inlined
def _pick(number: np.uint64, count: int) -> int:
    """A whole number below `count`, from the upper half of the bits."""
    return np.int64(((number >> _HALF) * np.uint64(count)) >> _HALF)  # type: ignore[return-value]


@inlined
def _draw(world: World, first: int, count: int, offset: int) -> None:
    """Sets these players' modes from the upper half of their bits. The lower half is their `chance`."""
    key = np.uint64(world.key)
    draws = at(world.draws, np.uint32)
    modes = at(world.modes, np.uint8)
    if world.mixing == PROBABILISTIC:
        thresholds = at(world.thresholds, np.uint64)
        threshold = thresholds[0]
        for player in range(first, first + count):
            number = bits(key, offset + player)
            draws[player] = number
            modes[player] = (number >> _HALF) < threshold
        for rule in range(1, world.rules - 1):
            threshold = thresholds[rule]
            for player in range(first, first + count):
                modes[player] += (bits(key, offset + player) >> _HALF) < threshold
        return
    for player in range(first, first + count):
        draws[player] = bits(key, offset + player)
    if world.mixing == ADAPTIVE:
        switching = at(world.switching, np.uint8)
        if world.rules == 2:
            for player in range(first, first + count):
                modes[player] ^= switching[player]
        else:
            for player in range(first, first + count):
                onward = 1 + _pick(bits(key, offset + player), world.rules - 1)
                modes[player] = (modes[player] + switching[player] * onward) % world.rules
        for player in range(first, first + count):
            switching[player] = 0


@inlined
def _ask(place: int, world: World, rule: int, first: int, last: int, offset: int, just_learned: int) -> int:
    slot = at(world.slots, np.int64)[rule]
    fault = call(unpack(slot, Slot).choose, (place, slot, first, last, offset, just_learned))
    return int(fault + rule * FAULT_KINDS if fault else 0)


@inlined
def _teach(place: int, world: World, rule: int, first: int, last: int, offset: int, players: int) -> int:
    slot = at(world.slots, np.int64)[rule]
    learn = unpack(slot, Slot).learn
    fault = call(learn, (place, slot, first, last, offset, players)) if learn else 0
    return int(fault + rule * FAULT_KINDS if fault else 0)


@inlined
def _compare_payoffs(world: World, first: int, last: int) -> None:
    switching = at(world.switching, np.uint8)
    payoffs = at(world.payoffs, np.float64)
    paid = at(world.paid, np.float64)
    for player in range(first, last):
        switching[player] = payoffs[player] < paid[player] - world.tie
        paid[player] = payoffs[player]


@kernel
def _choose(place: int, round_: int, just_learned: int) -> int:
    world = unpack(place, World)
    offset = round_ * world.size
    _draw(world, 0, world.size, offset)
    chosen = at(world.chosen, np.uint8)
    for player in range(world.size):
        chosen[player] = 0
    for rule in range(world.rules):
        if unpack(at(world.slots, np.int64)[rule], Slot).holder_count:
            fault = _ask(place, world, rule, 0, world.size, offset, just_learned)
            if fault:
                return fault
    return 0


@inlined
def _keep_observations(world: World) -> None:
    for player in range(world.size):
        at(world.last_observations, np.uint32)[player] = at(world.observations, np.uint32)[player]


@kernel
def _learn(place: int, round_: int) -> int:
    world = unpack(place, World)
    for rule in range(world.rules):
        slot = unpack(at(world.slots, np.int64)[rule], Slot)
        fault = _teach(place, world, rule, 0, slot.holder_count, round_ * world.size, slot.holders)
        if fault:
            return fault
    if world.mixing == ADAPTIVE:
        _compare_payoffs(world, 0, world.size)
    return 0


@kernel
def advance(board: Board, place: int, first_round: int, cooperation: Array, rounds_just_played: int) -> int:
    """Plays one round for each element of `cooperation`, in which all update at once.

    `rounds_just_played` is 0 unless it goes on from compiled code, so that no one can have changed the players.
    """
    world = unpack(place, World)
    actions = _array(world, world.chosen, np.uint8)
    observations = _array(world, world.observations, np.uint32)
    payoffs = _array(world, world.payoffs, np.float64)
    for index in range(len(cooperation)):
        round_ = first_round + index
        fault = _choose(place, round_, min(rounds_just_played + index, 1))
        if fault:
            return fault
        _keep_observations(world)
        rules.play(board, np.uint64(world.noise_key), round_, actions, observations, payoffs)
        fault = _learn(place, round_)
        if fault:
            return fault
        cooperators = np.uint32(0)
        for player in range(world.size):
            cooperators = np.uint32(cooperators + actions[player])
        cooperation[index] = cooperators / world.size
    return 0


@inlined
def _draw_ahead(world: World, first: int, order: Array, chances: Array) -> None:
    """The players and chances of the next updates, in one vectorised loop."""
    for turn in range(len(order)):
        order[turn] = _pick(bits(np.uint64(world.order_key), first + turn), world.size)
        chances[turn] = bits(np.uint64(world.key), first + turn)


def one_by_one(ask: Any, teach: Any) -> Any:
    """The asynchronous loop, to be compiled. `ask` and `teach` put one player to the rules that it holds."""

    @inlined
    def learn(place: int, world: World, slot: Slot, player: int, counter: int) -> int:
        """The player learns from the move that it made in update number `counter`."""
        if world.mixing == ADAPTIVE:
            _compare_payoffs(world, player, player + 1)
        return int(teach(place, world, slot, player, counter - player))

    @inlined
    def learn_from_last_turn(place: int, world: World, slot: Slot, player: int, counter: int) -> int:
        """By now the neighbours have had their chance to reply, as they have after a synchronous round."""
        last_turns = at(world.last_turns, np.int64)
        last_turn = last_turns[player]
        last_turns[player] = counter
        if last_turn == NO_TURN:
            return 0
        at(world.draws, np.uint32)[player] = bits(np.uint64(world.key), last_turn)  # that turn's `chance`
        return learn(place, world, slot, player, last_turn)

    def advance(board: Board, place: int, first_round: int, cooperation: Array) -> int:
        """For each element of `cooperation`, as many updates of a random player as there are players."""
        world = unpack(place, World)
        slot = unpack(at(world.slots, np.int64)[0], Slot)
        observations = _array(world, world.observations, np.uint32)
        payoffs = _array(world, world.payoffs, np.float64)
        chosen = at(world.chosen, np.uint8)
        order = np.empty(256, np.uint32)
        chances = np.empty(256, np.uint32)
        for index in range(len(cooperation)):
            first = (first_round + index) * world.size
            for counter in range(first, first + world.size):
                turn = counter & 255
                if turn == 0 or counter == first:
                    _draw_ahead(world, counter - turn, order, chances)
                player = order[turn] + 0
                offset = counter - player
                fault = learn_from_last_turn(place, world, slot, player, counter) if world.last_turns else 0
                if fault:
                    return int(fault)
                if world.mixing == STRUCTURAL:
                    at(world.draws, np.uint32)[player] = chances[turn]
                else:
                    _draw(world, player, 1, offset)
                chosen[player] = 0
                fault = ask(place, world, slot, player, offset)
                if fault:
                    return int(fault)
                if board.action_noise:
                    chosen[player] ^= rules.slips(board, np.uint64(world.noise_key), counter)
                seen = at(world.observations, np.uint32)[player]
                at(world.last_observations, np.uint32)[player] = seen
                if chosen[player] != seen & 1:
                    rules.flip(board, observations, payoffs, order[turn])
                fault = 0 if world.last_turns else learn(place, world, slot, player, counter)
                if fault:
                    return int(fault)
            cooperators = 0
            for player in range(world.size):
                cooperators += observations[player] & 1
            cooperation[index] = cooperators / world.size
        return 0

    return advance


@inlined
def _held(world: World, player: int) -> range:
    mode = at(world.modes, np.uint8)[player] + 0
    return range(mode, mode + 1) if world.mixing == STRUCTURAL else range(world.rules)


@inlined
def _ask_held(place: int, world: World, first_slot: Slot, player: int, offset: int) -> int:
    for rule in _held(world, player):
        fault = _ask(place, world, rule, player, player + 1, offset, 0)
        if fault:
            return fault
    return 0


@inlined
def _teach_held(place: int, world: World, first_slot: Slot, player: int, offset: int) -> int:
    for rule in _held(world, player):
        fault = _teach(place, world, rule, player, player + 1, offset, world.everyone)
        if fault:
            return fault
    return 0


advance_one_by_one = labelled_kernel(one_by_one(_ask_held, _teach_held), "mixture_one_by_one")


@kernel
def act(places: Array, round_: int, actions: Array) -> int:
    """Of several populations in environments. `actions` is indexed [population, player]."""
    for index, place in enumerate(places):
        fault = _choose(place, round_, min(index, 0))  # a literal 0 would compile `_choose` a second time
        if fault:
            return fault
        chosen = at(unpack(place, World).chosen, np.uint8)
        for player in range(actions.shape[1]):
            actions[index, player] = chosen[player]
    return 0


@kernel
def learn(places: Array, round_: int, observations: Array, rewards: Array) -> int:
    """As `act`, from checked observations."""
    for index, place in enumerate(places):
        world = unpack(place, World)
        _keep_observations(world)
        for player in range(world.size):
            at(world.observations, np.uint32)[player] = observations[index, player]
        for player in range(world.size):
            at(world.payoffs, np.float64)[player] = rewards[index, player]
        fault = _learn(place, round_)
        if fault:
            return fault
    return 0
