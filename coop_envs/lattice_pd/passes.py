"""Compiles a rule into loops over players. Built-in rules and users' rules go through the same loops."""

from collections.abc import Hashable
from typing import Any

import numba
import numpy as np

from coop_envs.core.errors import InputError
from coop_envs.jit.kernels import inlined, labelled_kernel
from coop_envs.jit.native import COMPILE_ERRORS, at, entry_point, first_cause, unpack
from coop_envs.lattice_pd.players import one_by_one
from coop_envs.lattice_pd.update_rules import RULES, Rule
from coop_envs.lattice_pd.view import Slot, World, look
from coop_envs.user_code.compiling import compile_afresh, content_of
from coop_envs.user_code.inspection import refuse_other_randomness

FINE, NO_ACTION, RAISED = range(3)
FAULTS = {
    NO_ACTION: "returned something other than an action. It must give 0 or 1",
    RAISED: "read or wrote out of range, returned nothing, or raised an error. Neighbours, cells of memory "
    "and states are numbered from 0 to one less than their count",
}
_SIGNATURE = numba.int64(*[numba.int64] * 6)
_COMPILED: dict[Hashable, Any] = {}
"""Compiled loops by their content. They are never dropped, so that their addresses stay valid."""


def addresses_of(rule: Rule, name: str) -> tuple[int, int]:
    """Compiles a rule's loops for choosing and for learning, and returns their addresses. One that it lacks is 0."""
    built_in = rule is RULES.get(name)
    addresses = []
    for make_pass, function in ((_choosing, rule.choose), (_learning, rule.learn)):
        key = make_pass, function if built_in else content_of(function)
        if function and key not in _COMPILED:
            label = f"{name}{make_pass.__name__}" if built_in else None
            try:
                compiled = compile_afresh(function, 1)
                entry = entry_point(_guarded(make_pass(compiled)), _SIGNATURE, label)
            except COMPILE_ERRORS as error:
                raise InputError(
                    f"the rule {name} must return 0 or 1, in code that numba can compile: {first_cause(error)}"
                ) from None
            if not built_in:
                refuse_other_randomness(entry, f"the rule {name}", "me.chance and me.random(k)")
            return_types = {signature.return_type for signature in compiled.nopython_signatures}
            if make_pass is _learning and return_types - {numba.none}:
                raise InputError(
                    f"the rule {name} returns something from learn, which would be lost. Keep it with me.remember"
                )
            _COMPILED[key] = entry
        addresses.append(int(_COMPILED[key].address) if function else 0)
    return addresses[0], addresses[1]


def alone_one_by_one(rule: Rule, name: str) -> Any:
    """Returns the asynchronous loop with this one rule inlined, since a call by address costs more than an update."""
    key = addresses_of(rule, name)
    if key not in _COMPILED:
        choose = _asking(compile_afresh(rule.choose, 1))
        learn = compile_afresh(rule.learn or (lambda me: None), 1)

        @inlined
        def ask(address: int, world: World, slot: Slot, player: int, offset: int) -> int:
            return NO_ACTION if choose(world, slot, player, offset, False) else FINE

        @inlined
        def teach(address: int, world: World, slot: Slot, player: int, offset: int) -> int:
            learn((look(world, slot, player, offset, False, False),))
            return FINE

        label = f"{name}_one_by_one" if rule is RULES.get(name) else None
        _COMPILED[key] = labelled_kernel(one_by_one(ask, teach), label)

    def advance(*arguments: Any) -> int:
        try:
            return int(_COMPILED[key](*arguments))
        except COMPILE_ERRORS:
            raise
        except Exception:  # the user's own code may raise anything
            return RAISED

    return advance


def _asking(choose: Any) -> Any:
    """Returns compiled code that puts the compiled function `choose` to one player."""

    @inlined
    def ask(world: World, slot: Slot, player: int, offset: int, just_learned: bool) -> Any:
        """Notes the player's action if the rule is its mode. Returns whether the answer was neither 0 nor 1."""
        action = choose((look(world, slot, player, offset, just_learned, False),)) + 0
        chosen = at(world.chosen, np.uint8)
        # Without a branch, which would be mispredicted wherever modes are mixed.
        counts = at(world.modes, np.uint8)[player] == np.uint8(slot.number)
        chosen[player] |= counts & (action == 1)
        return (action != 0) & (action != 1)

    return ask


def _choosing(choose: Any) -> Any:
    """Returns a loop that calls `choose` for the players from `first` up to `last`, and returns FINE or NO_ACTION."""
    ask = _asking(choose)

    @inlined
    def run(world: World, slot: Slot, first: int, last: int, offset: int, just_learned: int) -> int:
        wrong = False
        if just_learned:
            for player in range(first, last):
                wrong |= ask(world, slot, player, offset, True)
        else:
            for player in range(first, last):
                wrong |= ask(world, slot, player, offset, False)
        return NO_ACTION if wrong else FINE

    return run


def _learning(learn: Any) -> Any:
    """Returns a loop that calls `learn` for the entries `first` up to `last` of the list at the address `players`."""

    @inlined
    def run(world: World, slot: Slot, first: int, last: int, offset: int, players: int) -> int:
        # One loop three times over: the less it has to look up, the faster it runs.
        listed = at(players, np.uint32)
        if not slot.equal_states:
            for index in range(first, last):
                learn((look(world, slot, listed[index] + 0, offset, False, False),))
        elif last - first < world.size:
            for index in range(first, last):
                learn((look(world, slot, listed[index] + 0, offset, False, True),))
        else:
            for player in range(world.size):
                learn((look(world, slot, player, offset, False, True),))
        return FINE

    return run


def _guarded(run: Any) -> Any:
    """Wraps a loop so that it takes its records by address, and returns RAISED in place of raising an error."""

    def guarded(world: int, slot: int, first: int, last: int, offset: int, last_argument: int) -> int:
        try:
            return int(run(unpack(world, World), unpack(slot, Slot), first, last, offset, last_argument))
        except Exception:  # it cannot cross a C call, where it would become a silent 0
            return RAISED

    return guarded
