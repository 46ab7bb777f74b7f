"""Users' strategies, compiled and called by address, so that the main loop stays compiled and cached."""

import math
from collections.abc import Hashable
from typing import Any

import numba

from coop_envs.core.errors import InputError
from coop_envs.group_pd.repertoire import ARGUMENTS, STRATEGY_PLUGINS
from coop_envs.jit.native import COMPILE_ERRORS, entry_point, first_cause
from coop_envs.user_code.compiling import compile_afresh, content_of
from coop_envs.user_code.inspection import refuse_other_randomness
from coop_envs.user_code.plugins import name_of

_SIGNATURE = numba.float64(*[numba.float64] * len(ARGUMENTS))
_COMPILED: dict[Hashable, Any] = {}
"""By content. Kept for good, so that the addresses stay valid."""


def address_of(strategy: Any) -> int:
    """Of the strategy as it stands now, with the present values of all that it reads."""
    key = strategy if isinstance(strategy, str) else content_of(strategy)  # a reference holds its digest
    if key not in _COMPILED:
        _COMPILED[key] = _compile(STRATEGY_PLUGINS.load(strategy), name_of(strategy))
    return int(_COMPILED[key].address)


def _compile(function: Any, name: str) -> Any:
    def guarded(level: float, mean: float, payoff: float, progress: float, chance: float) -> float:
        try:
            return float(rule((level, mean, payoff, progress, chance)) + 0.0)
        except Exception:  # it cannot cross a C call, where it would become a silent 0
            return math.nan

    try:
        rule = compile_afresh(function, len(ARGUMENTS))
        entry = entry_point(guarded, _SIGNATURE)
    except COMPILE_ERRORS as error:
        raise InputError(
            f"the strategy {name} must return a number, in code that numba can compile: {first_cause(error)}"
        ) from None
    refuse_other_randomness(entry, f"the strategy {name}", "its argument chance")
    return entry
