"""Birk's eight strategies (section 3.2), which choose an agent's level of cooperation in the next game."""

from typing import NamedTuple

from coop_envs.jit.kernels import inlined

STRATEGIES = ("JS", "OSC-JS", "OC-JS", "FTM", "HIM", "CTM", "NA", "AWD")
SNOBS = STRATEGIES[:3]
JS, OSC_JS, OC_JS, FTM, HIM, CTM, NA, AWD, CUSTOM = range(len(STRATEGIES) + 1)
"""A strategy's code is its index in `STRATEGIES`, or CUSTOM for any strategy of a user's."""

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
"""Maps the setting of each constant to the strategies that read it."""


class Constants(NamedTuple):
    """The strategies' constants, which the settings of the same names explain. The paper gives none of them."""

    snob_step: float
    hide_step: float
    short_change: float
    short_change_rate: float
    cheat_rate: float
    challenge_level: float
    fixed_level: float
    challenge_by_formula: bool


@inlined
def _where(condition: bool, if_true: float, if_false: float) -> float:
    """Picks one of two values that are already computed. That needs no branch, so loops around it are vectorised."""
    return if_true if condition else if_false


@inlined
def next_level(
    code: int, level: float, mean: float, payoff: float, chance: float, constants: Constants
) -> float:
    """Returns the level that the strategy `code` plays next, before clipping to [0, 1]. For CUSTOM it is `level`.

    The agent's `level` and `payoff`, and its group's `mean`, are those of the last game. `chance` is uniform on [0, 1).
    """
    snob = _where(payoff >= 0, mean + constants.snob_step, mean)
    short_changed = _where(chance < constants.short_change_rate, snob - constants.short_change, snob)
    cheated = _where(chance < constants.cheat_rate, 0.0, snob)
    # The paper's formula cooperates where its prose does not.
    by_formula = _where(level >= mean, constants.challenge_level, 0.0)
    by_prose = _where(level <= mean, constants.challenge_level, 0.0)
    challenged = _where(constants.challenge_by_formula, by_formula, by_prose)
    level = _where(code == JS, snob, level)  # justified snobism
    level = _where(code == OSC_JS, short_changed, level)  # occasionally short-changed JS
    level = _where(code == OC_JS, cheated, level)  # occasionally cheating JS
    level = _where(code == FTM, mean, level)  # follow the masses
    level = _where(code == HIM, mean - constants.hide_step, level)  # hide in the masses
    level = _where(code == CTM, challenged, level)  # challenge the masses
    level = _where(code == NA, 0.0, level)  # non-altruism
    return _where(code == AWD, constants.fixed_level, level)  # anything will do
