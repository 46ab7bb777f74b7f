"""Compiles a rule into loops over players. Built-in rules and users' rules go through the same loops."""

from collections import Counter
from collections.abc import Hashable
from typing import Any

import numba
import numpy as np

from coop_envs.core.errors import InputError
from coop_envs.jit.kernels import inlined, labelled_kernel
from coop_envs.jit.native import COMPILE_ERRORS, at, entry_point, first_cause, unpack
from coop_envs.lattice_pd import players
from coop_envs.lattice_pd.update_rules import RULES, Rule
from coop_envs.lattice_pd.view import Slot, World, look
from coop_envs.user_code.compiling import compile_afresh, content_of, lasting_digest
from coop_envs.user_code.inspection import refuse_other_randomness
from coop_envs.user_code.plugins import parameters_of

FINE, NO_ACTION, RAISED = range(3)
FAULTS = {
    NO_ACTION: "returned something other than an action. It must give 0 or 1, or the number of a further strategy",
    RAISED: "read or wrote out of range, returned nothing, or raised an error. Neighbours, cells of memory "
    "and states are numbered from 0 to one less than their count",
}
_SIGNATURE = numba.int64(*[numba.int64] * 6)
_COMPILED: dict[Hashable, Any] = {}
"""Compiled loops by their content. They are never dropped, so that their addresses stay valid."""
UPDATES_BEFORE_INLINING = 2 * 10**7
_UPDATES: Counter[Hashable] = Counter()


def addresses_of(rule: Rule, name: str, many: bool = False) -> tuple[int, int]:
    """Compiles a rule's loops for choosing and for learning, and returns their addresses. One that it lacks is 0.

    `many` says that there are more than two strategies.
    """
    addresses = []
    for make_pass, function in ((_choosing, rule.choose), (_learning, rule.learn)):
        key = make_pass, many, function if rule is RULES.get(name) else content_of(function)
        if function and key not in _COMPILED:
            _COMPILED[key] = _compile_pass(make_pass, function, rule, name, many)
        addresses.append(int(_COMPILED[key].address) if function else 0)
    return addresses[0], addresses[1]


def _compile_pass(make_pass: Any, function: Any, rule: Rule, name: str, many: bool) -> Any:
    """Returns one loop of a rule, from an earlier process if that compiled the same content."""
    compiled = _compiled(function)

    def check(entry: Any) -> None:
        if rule is not RULES.get(name):
            refuse_other_randomness(entry, f"the rule {name}", "me.chance and me.random(k)")
        return_types = {signature.return_type for signature in compiled.nopython_signatures}
        if make_pass is _learning and return_types - {numba.none}:
            raise InputError(
                f"the rule {name} returns something from learn, which would be lost. Keep it with me.remember"
            )

    label = _label(rule, name, many, function)
    try:
        loop = _guarded(make_pass(compiled, many))
        return entry_point(loop, _SIGNATURE, label and label + make_pass.__name__, check)
    except COMPILE_ERRORS as error:
        wanted = "an action" if many else "0 or 1"
        raise InputError(
            f"the rule {name} must return {wanted}, in code that numba can compile: {first_cause(error)}"
        ) from None


def _compiled(function: Any) -> Any:
    """Returns a compiled rule that takes `(me,)` and the address of its parameters' values."""
    return compile_afresh(function, 1, parameters_of(function, 1))


def _label(rule: Rule, name: str, many: bool, functions: Any) -> str | None:
    """Returns the name under which code with these functions of a rule is cached, or None if it cannot be."""
    stem = name if rule is RULES.get(name) else lasting_digest(functions)
    return stem and f"rule_{stem}{'_many' * many}"


def inlined_rule(rule: Rule, name: str, many: bool = False) -> tuple[Any, Any, str | None]:
    """Returns `ask` and `teach` for a loop with this one rule inlined, and the stem of that loop's label."""
    choose = _asking(_compiled(rule.choose), many)
    learn = _telling(_compiled(rule.learn or (lambda me: None)), many)

    @inlined
    def ask(address: int, world: World, slot: Slot, player: int, offset: int) -> int:
        return NO_ACTION if choose(world, slot, player, offset, False) else FINE

    @inlined
    def teach(address: int, world: World, slot: Slot, player: int, offset: int) -> int:
        learn(world, slot, player, offset, False)
        return FINE

    return ask, teach, _label(rule, name, many, (rule.choose, rule.learn))


def by_address(many: bool) -> Any:
    """Returns the asynchronous loop that suits any rules, and so is compiled only once."""
    return players.advance_many_one_by_one if many else players.advance_one_by_one


def alone_one_by_one(rule: Rule, name: str, many: bool, updates: int) -> Any:
    """Returns the asynchronous loop for a single rule, which is about to make up to this many updates.

    A call by address costs more than an update, so the rule is inlined into a loop of its own. That takes seconds to
    compile, and so a user's rule gets one only after many updates. Both loops give the same numbers.
    """
    key = addresses_of(rule, name, many)
    _UPDATES[key] += updates
    if rule is not RULES.get(name) and _UPDATES[key] <= UPDATES_BEFORE_INLINING:
        return by_address(many)
    if key not in _COMPILED:
        ask, teach, label = inlined_rule(rule, name, many)
        _COMPILED[key] = labelled_kernel(
            players.one_by_one(ask, teach, many), label and f"{label}_one_by_one"
        )
    return _COMPILED[key]


def _asking(choose: Any, many: bool) -> Any:
    """Returns compiled code that puts the compiled function `choose` to one player."""

    @inlined
    def ask(world: World, slot: Slot, player: int, offset: int, just_learned: bool) -> Any:
        """Notes the player's action if the rule is its mode. Returns whether the answer was no action."""
        action = (
            choose((look(world, slot, player, offset, just_learned, False, many),), slot.choose_parameters)
            + 0
        )
        chosen = at(world.chosen, np.uint8)
        # Without a branch, which would be mispredicted wherever modes are mixed.
        counts = at(world.modes, np.uint8)[player] == np.uint8(slot.number)
        if many:
            valid = 0 <= action < world.strategies and action == int(action)
            chosen[player] |= counts * (np.int64(action) if valid else 0)
            return not valid
        chosen[player] |= counts & (action == 1)
        return (action != 0) & (action != 1)

    return ask


def _telling(learn: Any, many: bool) -> Any:
    """Returns compiled code that calls the compiled function `learn` for one player."""

    @inlined
    def tell(world: World, slot: Slot, player: int, offset: int, equal: bool) -> None:
        learn((look(world, slot, player, offset, False, equal, many),), slot.learn_parameters)

    return tell


def _choosing(choose: Any, many: bool) -> Any:
    """Returns a loop that calls `choose` for the players from `first` up to `last`, and returns FINE or NO_ACTION."""
    ask = _asking(choose, many)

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


def _learning(learn: Any, many: bool) -> Any:
    """Returns a loop that calls `learn` for the entries `first` up to `last` of the list at the address `holders`."""
    tell = _telling(learn, many)

    @inlined
    def run(world: World, slot: Slot, first: int, last: int, offset: int, holders: int) -> int:
        # One loop three times over: the less it has to look up, the faster it runs.
        listed = at(holders, np.uint32)
        if not slot.equal_states:
            for index in range(first, last):
                tell(world, slot, listed[index] + 0, offset, False)
        elif last - first < world.size:
            for index in range(first, last):
                tell(world, slot, listed[index] + 0, offset, True)
        else:
            for player in range(world.size):
                tell(world, slot, player, offset, True)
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
