"""Silencing hold, proceed and control units in both agents (Jiang et al., Figs. 7P-S and S11L-P)."""

import itertools
from collections.abc import Sequence

import numpy as np

from coop_analysis.tuning import DecisionUnits
from coop_envs.core.arrays import Array
from coop_envs.game.players import Player
from coop_envs.nose_poke import Game
from coop_studies.papers.jiang.silencing import silenced_scores

MOST_UNITS, STEPS = 40, 200
OUTCOMES = {
    "pokes": "poked",
    "return": "return",
    "correct": "correct",
    "missed": "missed",
    "synchronized": "synchronized",
}
"""The game's score behind each outcome. A correct trial earns water, as in the paper. A synchronized one need not."""
CODING = {
    "hold": "Hold units",
    "proceed": "Negative proceed units",
    "hold_only": "Hold-only units",
    "positive_proceed": "Positive proceed units",
}
"""The label of each kind of unit, by its name in `DecisionUnits`."""
READINGS = (("hold", "proceed"), ("hold_only", "positive_proceed"))
"""The two readings of the paper's hold and proceed units. The second was found after the fact."""
KINDS = (*CODING, "random", *(f"random_as_{kind}" for kind in CODING))


def unit_sets(units: DecisionUnits, variance: Array, rng: np.random.Generator) -> dict[str, list[Array]]:
    """Returns, for each of the KINDS, the units to silence at counts 1, 2 and so on, while there are enough.

    Controls are drawn anew at each count from the non-significant units, as in the paper's Methods. Those named
    `random_as_...` are as many as it takes to match the `variance` of the coding units.
    """
    pool = units.non_significant
    sets = {"random": [rng.permutation(pool)[:count] for count in range(1, min(len(pool), MOST_UNITS) + 1)]}
    for kind in CODING:
        ranked = getattr(units, kind)
        sets[kind] = [ranked[:count] for count in range(1, min(len(ranked), MOST_UNITS) + 1)]
        sets[f"random_as_{kind}"] = []
        for chosen in sets[kind]:
            order = rng.permutation(pool)
            needed = int(np.searchsorted(variance[order].cumsum(), variance[chosen].sum())) + 1
            if needed > len(order):
                break
            sets[f"random_as_{kind}"].append(order[:needed])
    return sets


def ablation_curves(
    agents: Sequence[Player], units: Sequence[DecisionUnits], activity: Array, game: Game, seed: int
) -> dict[str, Array]:
    """Returns, for each of the KINDS, the OUTCOMES per episode, indexed [units silenced, outcome].

    Row 0 is the intact pair, and every row plays the same episodes. `activity` is indexed [time, agent, unit].
    """
    rng = np.random.default_rng(seed)
    first, second = (unit_sets(units[seat], activity[:, seat].var(axis=0), rng) for seat in (0, 1))
    choices = {kind: list(zip(first[kind], second[kind], strict=False)) for kind in KINDS}
    nothing = np.zeros(0, int)
    played = [(nothing, nothing), *itertools.chain.from_iterable(choices.values())]
    scores = silenced_scores(agents, played, game.changed({"max_cycles": STEPS}), seed)
    rows = iter([score[name] for name in OUTCOMES.values()] for score in scores)
    intact = next(rows)
    return {kind: np.array([intact, *itertools.islice(rows, len(choices[kind]))]) for kind in KINDS}
