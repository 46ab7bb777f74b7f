"""The compiled main loops, which mix rules (Sheng et al., section 2) and decide when players update.

A player's mode is the rule whose answer it plays. `address` is that of a packed `World`, and `offset + player` counts
a player's random draw. Each kernel returns 0, or a rule's fault as `rule * FAULT_KINDS + kind`.
"""

import math
from typing import Any

import numba
import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.jit.kernels import inlined, kernel, labelled_kernel
from coop_envs.jit.native import at, call, unpack
from coop_envs.jit.streams import bits, uniform
from coop_envs.lattice_pd import rules
from coop_envs.lattice_pd.rules import Board
from coop_envs.lattice_pd.view import Slot, World

STRUCTURAL, PROBABILISTIC, ADAPTIVE, IMITATION = range(4)
MIXINGS = ("structural", "probabilistic", "adaptive", "imitation")
FAULT_KINDS = 3
NO_TURN = -1
_HALF = np.uint64(32)


@inlined
def by_player(world: World, address: int, dtype: Any) -> Any:
    """Returns the memory at an address as an array with one element for each player."""
    return numba.carray(at(address, dtype), world.size)


@inlined
def _below(random_bits: np.uint64, count: int) -> int:
    """Returns a uniform whole number below `count`, from the upper half of 64 random bits."""
    return np.int64(((random_bits >> _HALF) * np.uint64(count)) >> _HALF)  # type: ignore[return-value]


@kernel
def _imitate_rules(address: int, first: int, last: int, offset: int) -> None:
    """Lets each of these players take a random neighbour's rule with Fermi's chance, all at the same moment."""
    world = unpack(address, World)
    modes = at(world.modes, np.uint8)
    payoffs = at(world.payoffs, np.float64)
    next_modes = at(world.chosen, np.uint8)  # it is free until the players choose
    for player in range(first, last):
        place = _below(bits(np.uint64(world.key), offset + player), at(world.degrees, np.uint32)[player])
        other = at(world.neighbours, np.uint32)[at(world.first_edges, np.uint32)[player] + place]
        next_modes[player] = modes[player]
        if modes[other] != modes[player]:
            lead = (payoffs[player] - payoffs[other]) / world.temperature
            if uniform(np.uint64(world.imitation_key), offset + player) * (1 + math.exp(lead)) < 1:
                next_modes[player] = modes[other]
    for player in range(first, last):
        modes[player] = next_modes[player]


@inlined
def _show_memory(world: World, slot: Slot) -> None:
    """Copies a rule's memory for neighbours to read, so that the order of players who act at once does not matter."""
    if slot.shown_memory != slot.memory:
        for place in range(slot.cells * world.size):
            at(slot.shown_memory, np.float64)[place] = at(slot.memory, np.float64)[place]


@inlined
def _draw(world: World, first: int, count: int, offset: int) -> None:
    """Draws the modes and the `me.chance` of `count` players from `first` on, from the two halves of 64 random bits."""
    key = np.uint64(world.key)
    draws = at(world.draws, np.uint32)
    modes = at(world.modes, np.uint8)
    if world.mixing == PROBABILISTIC:
        thresholds = at(world.thresholds, np.uint64)
        threshold = thresholds[0]
        for player in range(first, first + count):
            random_bits = bits(key, offset + player)
            draws[player] = random_bits
            modes[player] = (random_bits >> _HALF) < threshold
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
                onward = 1 + _below(bits(key, offset + player), world.rules - 1)
                modes[player] = (modes[player] + switching[player] * onward) % world.rules
        for player in range(first, first + count):
            switching[player] = 0


@inlined
def _ask(address: int, world: World, rule: int, first: int, last: int, offset: int, just_learned: int) -> int:
    """Lets the players from `first` up to `last` choose by one rule. Returns the rule's fault, or 0."""
    slot = at(world.slots, np.int64)[rule]
    fault = call(unpack(slot, Slot).choose, (address, slot, first, last, offset, just_learned))
    return int(fault + rule * FAULT_KINDS if fault else 0)


@inlined
def _teach(address: int, world: World, rule: int, first: int, last: int, offset: int, players: int) -> int:
    """Lets the entries `first` up to `last` of the list at `players` learn by one rule. Returns its fault, or 0."""
    slot = at(world.slots, np.int64)[rule]
    learn = unpack(slot, Slot).learn
    fault = call(learn, (address, slot, first, last, offset, players)) if learn else 0
    return int(fault + rule * FAULT_KINDS if fault else 0)


@inlined
def _compare_payoffs(world: World, first: int, last: int) -> None:
    """Marks for a change of rule each of these players whose payoff is below its last one (adaptive mixing)."""
    switching = at(world.switching, np.uint8)
    payoffs = at(world.payoffs, np.float64)
    paid = at(world.paid, np.float64)
    for player in range(first, last):
        switching[player] = payoffs[player] < paid[player] - world.tie
        paid[player] = payoffs[player]


@kernel
def _choose(address: int, round_: int, just_learned: int) -> int:
    """Draws every player's mode, and writes its next action into `world.chosen`. Returns a rule's fault, or 0."""
    world = unpack(address, World)
    offset = round_ * world.size
    _draw(world, 0, world.size, offset)
    if world.mixing == IMITATION:
        _imitate_rules(address, min(world.size, 0), world.size, offset)  # a literal 0 would compile it twice
    chosen = at(world.chosen, np.uint8)
    for player in range(world.size):
        chosen[player] = 0
    for rule in range(world.rules):
        slot = unpack(at(world.slots, np.int64)[rule], Slot)
        if slot.holder_count:
            _show_memory(world, slot)
            fault = _ask(address, world, rule, 0, world.size, offset, just_learned)
            if fault:
                return fault
    return 0


@inlined
def _keep_observations(world: World) -> None:
    for player in range(world.size):
        at(world.last_observations, np.uint32)[player] = at(world.observations, np.uint32)[player]


@kernel
def _learn(address: int, round_: int) -> int:
    """Lets every player learn from the round that was just played. Returns a rule's fault, or 0."""
    world = unpack(address, World)
    for rule in range(world.rules):
        slot = unpack(at(world.slots, np.int64)[rule], Slot)
        _show_memory(world, slot)
        fault = _teach(address, world, rule, 0, slot.holder_count, round_ * world.size, slot.holders)
        if fault:
            return fault
    if world.mixing == ADAPTIVE:
        _compare_payoffs(world, 0, world.size)
    return 0


@kernel
def advance(board: Board, address: int, first_round: int, cooperation: Array, rounds_just_played: int) -> int:
    """Plays one round for each element of `cooperation`, and fills it in. All players update at once.

    `rounds_just_played` counts the rounds since Python, which may have changed the players' tables, last had control.
    """
    world = unpack(address, World)
    actions = by_player(world, world.chosen, np.uint8)
    observations = by_player(world, world.observations, np.uint32)
    payoffs = by_player(world, world.payoffs, np.float64)
    for index in range(len(cooperation)):
        round_ = first_round + index
        fault = _choose(address, round_, min(rounds_just_played + index, 1))
        if fault:
            return fault
        _keep_observations(world)
        if world.strategies > 2:
            rules.play_many(board, np.uint64(world.noise_key), round_, actions, observations, payoffs)
            for player in range(world.size):
                at(world.actions, np.uint8)[player] = actions[player]
        else:
            rules.play(board, np.uint64(world.noise_key), round_, actions, observations, payoffs)
        fault = _learn(address, round_)
        if fault:
            return fault
        cooperators = np.uint32(0)
        for player in range(world.size):
            cooperators = np.uint32(cooperators + (actions[player] == np.uint8(1)))
        cooperation[index] = cooperators / world.size
    return 0


@inlined
def _draw_ahead(world: World, first: int, count: int, order: Array, chances: Array) -> None:
    """Draws the player and the `me.chance` of `count` updates from number `first` on, in one vectorised loop."""
    for turn in range(count):
        order[turn] = _below(bits(np.uint64(world.order_key), first + turn), world.size)
        chances[turn] = bits(np.uint64(world.key), first + turn)


def one_by_one(ask: Any, teach: Any, many: bool = False) -> Any:
    """Returns the asynchronous loop, to be compiled. `ask` lets one player choose, and `teach` lets it learn.

    `many` says that there are more than two strategies.
    """

    @inlined
    def learn(address: int, world: World, slot: Slot, player: int, counter: int) -> int:
        """Lets the player learn from the move that it made in update number `counter`."""
        if world.mixing == ADAPTIVE:
            _compare_payoffs(world, player, player + 1)
        return int(teach(address, world, slot, player, counter - player))

    @inlined
    def learn_from_last_turn(address: int, world: World, slot: Slot, player: int, counter: int) -> int:
        """Lets the player learn from its previous move, now that its neighbours have had a chance to reply."""
        last_turns = at(world.last_turns, np.int64)
        last_turn = last_turns[player]
        last_turns[player] = counter
        if last_turn == NO_TURN:
            return 0
        at(world.draws, np.uint32)[player] = bits(np.uint64(world.key), last_turn)  # that turn's `chance`
        return learn(address, world, slot, player, last_turn)

    def advance(board: Board, address: int, first_round: int, cooperation: Array) -> int:
        """For each element of `cooperation`, updates as many random players as there are players, and fills it in."""
        world = unpack(address, World)
        slot = unpack(at(world.slots, np.int64)[0], Slot)
        observations = by_player(world, world.observations, np.uint32)
        payoffs = by_player(world, world.payoffs, np.float64)
        chosen = at(world.chosen, np.uint8)
        order = np.empty(256, np.uint32)
        chances = np.empty(256, np.uint32)
        for index in range(len(cooperation)):
            first = (first_round + index) * world.size
            for counter in range(first, first + world.size):
                turn = (counter - first) & 255
                if turn == 0:
                    _draw_ahead(world, counter, min(256, first + world.size - counter), order, chances)
                player = order[turn] + 0
                offset = counter - player
                fault = learn_from_last_turn(address, world, slot, player, counter) if world.last_turns else 0
                if fault:
                    return int(fault)
                if world.mixing == STRUCTURAL:
                    at(world.draws, np.uint32)[player] = chances[turn]
                else:
                    _draw(world, player, 1, offset)
                    if world.mixing == IMITATION:
                        _imitate_rules(address, player, player + 1, offset)
                chosen[player] = 0
                fault = ask(address, world, slot, player, offset)
                if fault:
                    return int(fault)
                seen = at(world.observations, np.uint32)[player]
                at(world.last_observations, np.uint32)[player] = seen
                if many:
                    action = rules.with_noise(board, np.uint64(world.noise_key), counter, chosen[player])
                    actions = by_player(world, world.actions, np.uint8)
                    if action != actions[player]:
                        rules.switch(board, actions, observations, payoffs, order[turn], action)
                else:
                    if board.action_noise:
                        chosen[player] ^= rules.slips(board, np.uint64(world.noise_key), counter)
                    if chosen[player] != seen & 1:
                        rules.flip(board, observations, payoffs, order[turn])
                fault = 0 if world.last_turns else learn(address, world, slot, player, counter)
                if fault:
                    return int(fault)
            cooperators = 0
            for player in range(world.size):
                cooperators += observations[player] & 1
            cooperation[index] = cooperators / world.size
        return 0

    return advance


@inlined
def _rules_of(world: World, player: int) -> range:
    """Returns the rules that are called for a player: its own in structural mixing, and otherwise all."""
    mode = at(world.modes, np.uint8)[player] + 0
    return range(mode, mode + 1) if world.mixing == STRUCTURAL else range(world.rules)


@inlined
def _ask_rules_of(address: int, world: World, first_slot: Slot, player: int, offset: int) -> int:
    for rule in _rules_of(world, player):
        fault = _ask(address, world, rule, player, player + 1, offset, 0)
        if fault:
            return fault
    return 0


@inlined
def _teach_rules_of(address: int, world: World, first_slot: Slot, player: int, offset: int) -> int:
    for rule in _rules_of(world, player):
        fault = _teach(address, world, rule, player, player + 1, offset, world.everyone)
        if fault:
            return fault
    return 0


advance_one_by_one = labelled_kernel(one_by_one(_ask_rules_of, _teach_rules_of), "mixture_one_by_one")
advance_many_one_by_one = labelled_kernel(one_by_one(_ask_rules_of, _teach_rules_of, True), "many_one_by_one")


@kernel
def act(addresses: Array, round_: int, actions: Array) -> int:
    """Writes the next actions of several populations in environments into `actions`, indexed [population, player]."""
    for index, address in enumerate(addresses):
        fault = _choose(address, round_, min(index, 0))  # a literal 0 would compile `_choose` a second time
        if fault:
            return fault
        chosen = at(unpack(address, World).chosen, np.uint8)
        for player in range(actions.shape[1]):
            actions[index, player] = chosen[player]
    return 0


@kernel
def learn(addresses: Array, round_: int, observations: Array, rewards: Array) -> int:
    """Lets several populations in environments learn from a round. The arrays are indexed [population, player]."""
    for index, address in enumerate(addresses):
        world = unpack(address, World)
        _keep_observations(world)
        for player in range(world.size):
            at(world.observations, np.uint32)[player] = observations[index, player]
        for player in range(world.size):
            at(world.payoffs, np.float64)[player] = rewards[index, player]
        fault = _learn(address, round_)
        if fault:
            return fault
    return 0
