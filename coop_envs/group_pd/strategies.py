"""Birk's eight strategies (section 3.2), one definition each. Levels are clipped to [0, 1] afterwards.

Each takes the arguments of a user's strategy, and then the constants.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from coop_envs.jit.kernels import inlined


class Constants(NamedTuple):
    """The paper gives none of these."""

    snob_step: float
    hide_step: float
    short_change: float
    short_change_rate: float
    cheat_rate: float
    challenge_level: float
    fixed_level: float
    challenge_by_formula: bool


READERS = {
    "snob_step": ("JS", "OSC-JS", "OC-JS"),
    "hide_step": ("HIM",),
    "short_change": ("OSC-JS",),
    "short_change_rate": ("OSC-JS",),
    "cheat_rate": ("OC-JS",),
    "challenge_level": ("CTM",),
    "challenge_rule": ("CTM",),
    "fixed_level": ("AWD",),
}
"""For each constant's setting, the strategies that read it."""

Strategy = Callable[[float, float, float, float, float, Constants], float]
DEFINITIONS: dict[str, Strategy] = {}


def _named(name: str) -> Callable[[Strategy], Strategy]:
    return lambda strategy: DEFINITIONS.setdefault(name, strategy)


@_named("JS")
@inlined
def justified_snobism(
    level: float, mean: float, payoff: float, progress: float, chance: float, c: Constants
) -> float:
    """A little above the group's last mean, or at it after a loss."""
    return mean + c.snob_step if payoff >= 0 else mean


@_named("OSC-JS")
@inlined
def short_changing(
    level: float, mean: float, payoff: float, progress: float, chance: float, c: Constants
) -> float:
    """Occasionally short-changed justified snobism."""
    snob = justified_snobism(level, mean, payoff, progress, chance, c)
    return snob - c.short_change if chance < c.short_change_rate else snob


@_named("OC-JS")
@inlined
def cheating(level: float, mean: float, payoff: float, progress: float, chance: float, c: Constants) -> float:
    """Occasionally cheating justified snobism."""
    snob = justified_snobism(level, mean, payoff, progress, chance, c)
    return 0.0 if chance < c.cheat_rate else snob


@_named("FTM")
@inlined
def follow_the_masses(
    level: float, mean: float, payoff: float, progress: float, chance: float, c: Constants
) -> float:
    return mean


@_named("HIM")
@inlined
def hide_in_the_masses(
    level: float, mean: float, payoff: float, progress: float, chance: float, c: Constants
) -> float:
    return mean - c.hide_step


@_named("CTM")
@inlined
def challenge_the_masses(
    level: float, mean: float, payoff: float, progress: float, chance: float, c: Constants
) -> float:
    """The paper's formula cooperates where its prose does not."""
    cooperates = level >= mean if c.challenge_by_formula else level <= mean
    return c.challenge_level if cooperates else 0.0


@_named("NA")
@inlined
def non_altruism(
    level: float, mean: float, payoff: float, progress: float, chance: float, c: Constants
) -> float:
    return 0.0


@_named("AWD")
@inlined
def anything_will_do(
    level: float, mean: float, payoff: float, progress: float, chance: float, c: Constants
) -> float:
    return c.fixed_level


CUSTOM = len(DEFINITIONS)
"""The kind of a user's strategy. That of any other is its place in `DEFINITIONS`."""


def _chained(kind: int) -> Any:
    """Works out every strategy from this kind on, and keeps one answer: with no branch, its loop is vectorised."""
    if kind == CUSTOM:
        return inlined(lambda wanted, arguments: arguments[0])
    strategy = list(DEFINITIONS.values())[kind]
    rest = _chained(kind + 1)

    def level_of(wanted: int, arguments: Any) -> Any:
        own = strategy(*arguments)
        other = rest(wanted, arguments)
        return own if wanted == kind else other

    return inlined(level_of)


level_of = _chained(0)
"""`level_of(kind, arguments)`. For CUSTOM, it is the `level` among the arguments."""
