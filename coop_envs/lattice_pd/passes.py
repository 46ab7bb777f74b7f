"""Compiles a rule into loops over players. The rules that ship and users' own go through the same ones."""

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
"""By content. Kept for good, so that the addresses stay valid."""


def addresses_of(rule: Rule, name: str) -> tuple[int, int]:
    """Of its passes to choose and to learn, with the present values of all that it reads."""
    ships = rule is RULES.get(name)
    addresses = []
    for make_pass, function in ((_choosing, rule.choose), (_learning, rule.learn)):
        key = make_pass, function if ships else content_of(function)
        if function and key not in _COMPILED:
            label = f"{name}{make_pass.__name__}" if ships else None
            try:
                compiled = compile_afresh(function, 1)
                entry = entry_point(_guarded(make_pass(compiled)), _SIGNATURE, label)
            except COMPILE_ERRORS as error:
                raise InputError(
                    f"the rule {name} must return 0 or 1, in code that numba can compile: {first_cause(error)}"
                ) from None
            if not ships:
                refuse_other_randomness(entry, f"the rule {name}", "me.chance and me.random(k)")
            if make_pass is _learning and _returns_something(compiled):
                raise InputError(
                    f"the rule {name} returns something from learn, which would be lost. Keep it with me.remember"
                )
            _COMPILED[key] = entry
        addresses.append(int(_COMPILED[key].address) if function else 0)
    return addresses[0], addresses[1]


def _returns_something(compiled: Any) -> bool:
    return any(signature.return_type != numba.none for signature in compiled.nopython_signatures)


def alone_one_by_one(rule: Rule, name: str) -> Any:
    """The asynchronous loop with this one rule compiled into it, since a call by address costs more than an update."""
    key = addresses_of(rule, name)
    if key not in _COMPILED:
        choose = _asking(compile_afresh(rule.choose, 1))
        learn = compile_afresh(rule.learn or _learn_nothing, 1)

        @inlined
        def ask(place: int, world: World, slot: Slot, player: int, offset: int) -> int:
            return NO_ACTION if choose(world, slot, player, offset, False) else FINE

        @inlined
        def teach(place: int, world: World, slot: Slot, player: int, offset: int) -> int:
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


def _learn_nothing(me: Any) -> None:
    pass


def _asking(choose: Any) -> Any:
    @inlined
    def ask(world: World, slot: Slot, player: int, offset: int, just_learned: bool) -> Any:
        """Whether the answer was no action. It counts only where the rule is the player's mode."""
        action = choose((look(world, slot, player, offset, just_learned, False),)) + 0
        chosen = at(world.chosen, np.uint8)
        # Without a branch, which would be mispredicted wherever modes are mixed.
        counts = at(world.modes, np.uint8)[player] == np.uint8(slot.number)
        chosen[player] |= counts & (action == 1)
        return (action != 0) & (action != 1)

    return ask


def _choosing(choose: Any) -> Any:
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
    def guarded(world: int, slot: int, first: int, last: int, offset: int, more: int) -> int:
        try:
            return int(run(unpack(world, World), unpack(slot, Slot), first, last, offset, more))
        except Exception:  # it cannot cross a C call, where it would become a silent 0
            return RAISED

    return guarded
