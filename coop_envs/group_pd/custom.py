"""Users' strategies, which are checked, compiled, and called by address so that the main loop stays cached."""

import math
from collections.abc import Hashable
from typing import Any

import numba

from coop_envs.core.errors import InputError
from coop_envs.group_pd.strategies import STRATEGIES
from coop_envs.jit.native import COMPILE_ERRORS, entry_point, first_cause
from coop_envs.user_code.compiling import compile_afresh, content_of
from coop_envs.user_code.inspection import refuse_other_randomness
from coop_envs.user_code.plugins import Plugins, is_function_of, name_of

ARGUMENTS = ("level", "mean", "payoff", "progress", "chance")
_SIGNATURE = numba.float64(*[numba.float64] * len(ARGUMENTS))
_COMPILED: dict[Hashable, Any] = {}
"""Compiled strategies by their content. They are never dropped, so that their addresses stay valid."""


def check_name(strategy: Any) -> None:
    """Refuses a user's strategy whose measures would be taken for those of one of the paper's."""
    if (name := name_of(strategy)) in STRATEGIES:
        raise InputError(f"{name} is the name of one of the paper's strategies. Give yours another name")


def _check_function(strategy: Any) -> Any:
    if not is_function_of(strategy, len(ARGUMENTS)):
        raise InputError(f"a strategy is a plain function of ({', '.join(ARGUMENTS)}), or a partial of one")
    check_name(strategy)
    return strategy


STRATEGY_PLUGINS = Plugins("strategies", "strategy", STRATEGIES, _check_function)


def address_of(strategy: Any) -> int:
    """Returns the address of a user's strategy, compiled with the present values of all that it reads."""
    key = strategy if isinstance(strategy, str) else content_of(strategy)  # a reference holds its digest
    if key not in _COMPILED:
        _COMPILED[key] = _compile(STRATEGY_PLUGINS.load(strategy), name_of(strategy))
    return int(_COMPILED[key].address)


def _compile(function: Any, name: str) -> Any:
    """Compiles a user's strategy into a C function, which returns NaN where the strategy raises an error."""

    def guarded(level: float, mean: float, payoff: float, progress: float, chance: float) -> float:
        try:
            return float(compiled((level, mean, payoff, progress, chance)) + 0.0)
        except Exception:  # it cannot cross a C call, where it would become a silent 0
            return math.nan

    try:
        compiled = compile_afresh(function, len(ARGUMENTS))
        entry = entry_point(guarded, _SIGNATURE)
    except COMPILE_ERRORS as error:
        raise InputError(
            f"the strategy {name} must return a number, in code that numba can compile: {first_cause(error)}"
        ) from None
    refuse_other_randomness(entry, f"the strategy {name}", "its argument chance")
    return entry
