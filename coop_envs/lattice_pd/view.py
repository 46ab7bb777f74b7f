"""What an update rule sees of one player. Every index is checked, so no rule can reach other memory."""

import functools
import inspect
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.extending import overload_method

from coop_envs.jit.kernels import inlined
from coop_envs.jit.native import at
from coop_envs.jit.streams import bits, uniform

GRAIN = 2.0**-32
"""`chance` and `epsilon` are multiples of this."""


class World(NamedTuple):
    """A population, as a record that compiled code unpacks. From `degrees` on, each field is an array's address."""

    key: int  # the random stream of modes and of `me.chance`
    order_key: int  # the random stream of the order of asynchronous updates
    extra_key: int  # the random stream of `me.random`
    noise_key: int  # the random stream of action noise
    imitation_key: int  # the random stream by which players imitate rules
    mixing: int
    rules: int  # the number of rules
    size: int  # the number of players
    strategies: int  # the number of actions
    alpha: float
    gamma: float
    epsilon: float
    temperature: float
    tie: float
    degrees: int
    first_edges: int
    neighbours: int
    slots: int  # the address of each rule's `Slot`
    thresholds: int  # a 32-bit draw below the k-th of these picks a rule after the k-th
    everyone: int  # the numbers from 0 to size - 1
    modes: int
    switching: int
    actions: int  # only with more than two strategies; with two, an action is its observation's last bit
    observations: int
    last_observations: int
    payoffs: int
    paid: int
    last_turns: int  # 0 unless players learn at their next turn
    draws: int  # each player's `me.chance`, in units of GRAIN
    chosen: int  # each player's next action


class Slot(NamedTuple):
    """One rule of a population, as a record that compiled code unpacks. Functions and arrays are addresses."""

    number: int  # the rule's index in the setting `rules`
    choose: int
    learn: int  # 0 for a rule that does not learn
    holders: int  # the players who learn by this rule
    holder_count: int
    memory: int  # indexed [cell, player]
    shown_memory: int  # what neighbours read: `memory`, or a copy from before a pass in which all act at once
    cells: int
    choose_parameters: int  # the values of the named parameters of `choose`
    learn_parameters: int
    table: int  # player i's value for state s and action a is at table_starts[i] + state_stride * s + a
    table_starts: int
    state_stride: int
    states: int  # the number of rows in each player's table
    equal_states: int  # that number if it is the same for all, and player i's table starts at 2 * i; else 0


class Me(NamedTuple):
    """The argument of a rule: one player, after the last round or at the start of its turn."""

    action: int
    """Its last action, as it was really played: 0 defects, 1 cooperates, and higher ones are further strategies."""
    payoff: float
    degree: int
    """The number of its neighbours."""
    cooperators: int
    """The number of its neighbours who cooperated."""
    state: int
    """Its observation, which is `2 * cooperators`, plus 1 if it cooperated itself."""
    last_state: int
    """The state in which it last chose. Before its first choice, `state`."""
    chance: float
    """A uniform number in [0, 1), drawn anew for each update."""
    just_learned: bool
    """Whether nothing has changed since the rule's `learn` ran, so that what it worked out still holds."""
    alpha: float
    gamma: float
    epsilon: float
    temperature: float
    tie: float
    """Payoffs closer than this are equal but for rounding."""
    strategies: int
    """The number of actions."""
    rule: int
    """The index in the setting `rules` of the rule that it plays by."""
    many: bool
    player: int
    counter: int
    table_start: int
    table_rows: int
    world: World
    slot: Slot

    def neighbour_action(self, neighbour: int) -> int:
        """Returns the last action of the neighbour with this index, from 0 to `degree - 1`."""
        return _action(self.world, _neighbour(self, neighbour), self.many)

    def neighbour_payoff(self, neighbour: int) -> float:
        """Returns the payoff of the neighbour with this index, from 0 to `degree - 1`."""
        return float(at(self.world.payoffs, np.float64)[_neighbour(self, neighbour)])

    def neighbour_degree(self, neighbour: int) -> int:
        """Returns how many neighbours the neighbour with this index has."""
        return int(_whole(at(self.world.degrees, np.uint32)[_neighbour(self, neighbour)]))

    def neighbour_rule(self, neighbour: int) -> int:
        """Returns the index in the setting `rules` of the rule that the neighbour with this index plays by."""
        return int(_whole(at(self.world.modes, np.uint8)[_neighbour(self, neighbour)]))

    def neighbour_recall(self, neighbour: int, cell: int) -> float:
        """Returns the number in this cell of a neighbour's memory for the rule, from before the present update."""
        place = _cell(self, cell) - self.player + _neighbour(self, neighbour)
        return float(at(self.slot.shown_memory, np.float64)[place])

    def random(self, which: int) -> float:
        """Returns a further uniform number in [0, 1) for this update. Each whole `which` gives an independent one."""
        if _whole(which) != which:
            raise IndexError
        return uniform(bits(np.uint64(self.world.extra_key), which), self.counter)

    def recall(self, cell: int) -> float:
        """Returns the number in this cell of the player's memory for the rule."""
        return float(at(self.slot.memory, np.float64)[_cell(self, cell)])

    def remember(self, cell: int, number: float) -> None:
        """Stores a number in this cell of the player's memory for the rule."""
        at(self.slot.memory, np.float64)[_cell(self, cell)] = number

    def value(self, state: int, action: int) -> float:
        """Returns the entry for this state and action in the player's table for the rule."""
        return float(at(self.slot.table, np.float64)[_entry(self, state, action)])

    def set_value(self, state: int, action: int, number: float) -> None:
        """Stores a number for this state and action in the player's table for the rule."""
        at(self.slot.table, np.float64)[_entry(self, state, action)] = number


@inlined
def look(
    world: World, slot: Slot, player: int, offset: int, just_learned: bool, equal: bool, many: bool
) -> Me:
    """Returns what a rule sees of a player. Unread fields are compiled away.

    `equal` promises tables of equal size, and `many` says that there are more than two strategies.
    """
    state = _whole(at(world.observations, np.uint32)[player])
    return Me(  # numba takes no call with so many keywords
        _action(world, player, many),
        at(world.payoffs, np.float64)[player],
        _whole(at(world.degrees, np.uint32)[player]),
        state >> 1,
        state,
        _whole(at(world.last_observations, np.uint32)[player]),
        at(world.draws, np.uint32)[player] * GRAIN,
        just_learned,
        world.alpha,
        world.gamma,
        world.epsilon,
        world.temperature,
        world.tie,
        world.strategies if many else 2,
        _whole(at(world.modes, np.uint8)[player]),
        many,
        player,
        offset + player,
        2 * player if equal else _whole(at(slot.table_starts, np.uint32)[player]),
        slot.equal_states if equal else _whole(at(slot.states, np.uint32)[player]),
        world,
        slot,
    )


_whole: Any = np.int64
"""In compiled code `int` would keep an unsigned type, whose sums with signed ones are floats."""


@inlined
def _action(world: World, player: int, many: bool) -> int:
    if many:
        return int(_whole(at(world.actions, np.uint8)[player]))
    return int(_whole(at(world.observations, np.uint32)[player]) & 1)


@inlined
def _checked(index: int, limit: int) -> int:
    whole: int = _whole(index)
    if whole != index or np.uint64(whole) >= np.uint64(limit):
        raise IndexError
    return whole


@inlined
def _neighbour(me: Me, neighbour: int) -> int:
    """Returns the player number of the neighbour with this index."""
    edge = _whole(at(me.world.first_edges, np.uint32)[me.player]) + _checked(neighbour, me.degree)
    return int(at(me.world.neighbours, np.uint32)[edge])


@inlined
def _cell(me: Me, cell: int) -> int:
    """Returns the index of one of the player's cells in the rule's flat memory."""
    return _checked(cell, me.slot.cells) * me.world.size + me.player


@inlined
def _entry(me: Me, state: int, action: int) -> int:
    """Returns the index of the player's value for a state and action in the rule's flat table."""
    return me.table_start + me.slot.state_stride * _checked(state, me.table_rows) + _checked(action, 2)


def _compile_method(method: Any) -> None:
    """Makes a method of `Me` callable from compiled code."""

    @functools.wraps(method)  # numba checks the signature, and calls this with the arguments' types
    def for_me(self: Any, *arguments: Any, **keywords: Any) -> Any:
        return method if self.instance_class is Me else None

    options = {"forceinline": True, "error_model": "numpy"}
    overload_method(numba.types.NamedTuple, method.__name__, jit_options=options)(for_me)


for _name, _method in inspect.getmembers(Me, inspect.isfunction):
    if not _name.startswith("_"):
        _compile_method(_method)
