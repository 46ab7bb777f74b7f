"""Birk's claims. Each is judged for each variant of his algorithm, by the same criterion."""

import functools

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.group_pd.strategies import SNOBS, STRATEGIES
from coop_studies.papers.birk.experiments import NON_ALTRUIST_SHARES, Experiments, late
from coop_studies.papers.claims import Claim

NA = STRATEGIES.index("NA")


def _rise(data: Experiments) -> Array:
    """Returns each seed's late cooperation minus that of its first ten time steps."""
    levels = data.cooperation()
    return np.asarray(late(levels) - levels[:, :10].mean(axis=1))


def _non_altruism(share: float, data: Experiments) -> Array:
    """Returns each seed's late share of agents who prefer non-altruism, after a start with this share of them."""
    return late(data.favourites(share))[:, NA]


# fmt: off
CLAIMS = (
    Claim("Figs. 2, 3", "Cooperation rises", "Late cooperation minus that of the first ten time steps",
          _rise, above=0.1),
    Claim("Figs. 2, 3", "It reaches 80 to 90%", "Late cooperation", lambda d: late(d.cooperation()), above=0.8),
    Claim("Section 4.1", "Justified snobism and its variants come to dominate",
          "Share of agents who prefer JS, OSC-JS or OC-JS most",
          lambda d: late(d.favourites())[:, : len(SNOBS)].sum(axis=1), above=0.5),
    *(
        Claim("Fig. 4", f"Non-altruism disappears from a start of {share:.0%}", "Share of agents who prefer NA most",
              functools.partial(_non_altruism, share), below=0.1)
        for share in NON_ALTRUIST_SHARES
    ),
    Claim("Fig. 4", "Cooperation takes over even from 50% non-altruists", "Late cooperation",
          lambda d: late(d.cooperation(0.5)), above=0.5),
)
# fmt: on
