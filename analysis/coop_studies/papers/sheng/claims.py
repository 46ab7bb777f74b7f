"""Sheng et al.'s claims. States 0 and 1 have no cooperating neighbour, and states 8 and 9 have four."""

import numpy as np
from scipy import stats

from coop_envs.core.arrays import Array
from coop_studies.papers.claims import Claim
from coop_studies.papers.sheng.experiments import PAPERS_SHARES, Experiments

SM, PM, AM = "structural", "probabilistic", "adaptive"
SHOWN_SHARES = (0.3, 0.5, 0.9)


def _lowest(data: Experiments, mixing: str, shares: tuple[float, ...] = SHOWN_SHARES) -> Array:
    """Returns each seed's lowest late cooperation over these shares of Tit-for-Tat players."""
    return np.asarray(np.min([data.late(mixing, share) for share in shares], axis=0))


def _trend(x: object, rows: Array) -> list[float]:
    """Returns Spearman's correlation of `x` with each row."""
    return [stats.spearmanr(x, row).statistic for row in rows]


def _lead(data: Experiments, mixing: str, share: float, first: str = "tft", second: str = "q") -> Array:
    """Returns, for each seed, the late cooperation of the `first` kind of player or pair minus that of the `second`."""
    late = [data.late(mixing, share, f"cooperation_{players}") for players in (first, second)]
    return np.asarray(late[0] - late[1])


def _steepest_drop(data: Experiments, mixing: str) -> Array:
    """Returns each seed's largest drop in cooperation between neighbouring values of b, averaged over the shares."""
    return np.asarray((-np.diff(data.phase(mixing), axis=1)).max(axis=1).mean(axis=1))


def _clustering(pictures: Array) -> Array:
    """Returns the correlation of diagonal neighbours' actions in each picture, or NaN if all act alike."""
    centred = pictures % 2 - (pictures % 2).mean(axis=(1, 2), keepdims=True)
    covariance = (centred * np.roll(centred, 1, (1, 2))).mean(axis=(1, 2))
    with np.errstate(invalid="ignore"):
        return np.asarray(covariance / centred.var(axis=(1, 2)))


def _dips(data: Experiments) -> list[int]:
    """Counts how often each seed's cooperation recovers to its late upper quartile from more than 0.02 below it."""
    counts = []
    for series in data.watched(PM, 0.5, "series"):
        late = series[len(series) // 2 :]
        high = np.quantile(late, 0.75)
        extremes = late[(late >= high) | (late < high - 0.02)] >= high
        counts.append(int((np.diff(extremes.astype(int)) == 1).sum()))
    return counts


def _temptation_and_dips(data: Experiments) -> list[float]:
    """Returns each seed's late correlation of cooperation with the share that prefers to defect among cooperators."""
    late = data.times > 0.8 * data.scale.steps
    defecting = 1 - data.watched(PM, 0.5, "prefer_cooperation")[:, late, 9]
    cooperation = data.watched(PM, 0.5, "occupancy")[:, late, 1::2].sum(axis=2)
    return [np.corrcoef(*pair)[0, 1] for pair in zip(defecting, cooperation, strict=True)]


def _division(gaps: Array) -> Array:
    """Returns the smallest margin by which Q(C) - Q(D) is negative in states 0 to 3, and positive in the others."""
    return np.asarray(np.minimum(gaps[:, 4:].min(axis=1), -gaps[:, :4].max(axis=1)))


def _by_tft_neighbours(data: Experiments) -> Array:
    """Returns the late mean of Q(C) - Q(D), indexed [seed, number of Tit-for-Tat neighbours, state]."""
    return data.late(SM, 0.5, "gaps_by_tft_neighbours")


# fmt: off
CLAIMS = (
    Claim("Fig. 1a", "Q-learners alone cooperate, but little", "Cooperation at TFT share 0",
          lambda d: d.late(SM, 0), above=0.05, below=0.5),
    Claim("Fig. 1a", "TFT alone keeps its first level on average", "Cooperation at the end of the short runs",
          lambda d: d.pure_tft("series")[:, -1], above=0.4, below=0.6),
    Claim("Fig. 1a", "Structural mixtures beat both pure populations",
          "Lowest cooperation at shares 0.3, 0.5 and 0.9, minus the higher of 0.5 and share 0's",
          lambda d: _lowest(d, SM) - np.maximum(d.late(SM, 0), 0.5), above=0),
    Claim("Fig. 1b", "Cooperation rises with the TFT share", "Rank correlation over shares 0 to 0.9",
          lambda d: _trend(d.scale.shares, d.by_share(SM)), above=0.9),
    Claim("Fig. 1b", "A high TFT share gives almost full cooperation", "Cooperation at share 0.9",
          lambda d: d.late(SM, 0.9), above=0.9),
    Claim("Fig. 1b", "TFT players cooperate more than Q-learners", "Their difference at share 0.5",
          lambda d: _lead(d, SM, 0.5), above=0),
    Claim("Fig. 1b, inset", "Very few Q-learners catalyse full cooperation",
          "Lowest cooperation with 1, 2, 5 and 10 Q-learners", lambda d: d.catalysis(SM).min(axis=1), above=0.9),
    Claim("Fig. 1c", "A stronger dilemma lowers cooperation", "Rank correlation of b with the mean over shares",
          lambda d: _trend(d.phase_bs, d.phase(SM).mean(axis=2)), below=-0.9),
    Claim("Fig. 2a, b", "Probabilistic mixing gives very high cooperation",
          "Lowest cooperation at shares 0.3, 0.5 and 0.9", lambda d: _lowest(d, PM), above=0.9),
    Claim("Fig. 2b", "There the two modes cooperate alike", "TFT minus Q-learners at share 0.5",
          lambda d: _lead(d, PM, 0.5), above=-0.02, below=0.02),
    Claim("Fig. 2b, inset", "A rare Q-learning mode catalyses full cooperation",
          "Lowest cooperation with 1, 2, 5 and 10 expected Q-learners",
          lambda d: d.catalysis(PM).min(axis=1), above=0.9),
    Claim("Fig. 2c", "Probabilistic mixing widens the cooperative region",
          "Share of points above 0.5, probabilistic minus structural",
          lambda d: (d.phase(PM) > 0.5).mean(axis=(1, 2)) - (d.phase(SM) > 0.5).mean(axis=(1, 2)), above=0),
    Claim("Fig. 2c", "Its fall to defection is more abrupt",
          "Largest drop between neighbouring b, mean over shares, probabilistic minus structural",
          lambda d: _steepest_drop(d, PM) - _steepest_drop(d, SM), above=0),
    Claim("Fig. 3a", "Adaptive mixing gives nearly full cooperation", "Cooperation",
          lambda d: d.late(AM, 0.5), above=0.9),
    Claim("Fig. 3a", "There the two modes cooperate alike", "TFT minus Q-learners",
          lambda d: _lead(d, AM, 0.5), above=-0.02, below=0.02),
    Claim("Fig. 3b", "Both modes are adopted about equally", "TFT share",
          lambda d: d.late(AM, 0.5, "tft_share"), above=0.45, below=0.55),
    Claim("Fig. 3b", "Q-learning leads at first", "Mean TFT share over the samples from step 100 to 1,000",
          lambda d: d.watched(AM, 0.5, "tft_share")[:, (d.times >= 100) & (d.times <= 1000)].mean(axis=1), below=0.5),
    Claim("Fig. 3b", "TFT leads after a crossover", "Mean TFT share over the samples from step 10,000 to 100,000",
          lambda d: d.watched(AM, 0.5, "tft_share")[:, (d.times >= 1e4) & (d.times <= 1e5)].mean(axis=1), above=0.5),
    Claim("Fig. 4c", "TFT alone forms clusters", "Correlation of diagonal neighbours' actions",
          lambda d: _clustering(d.pure_tft("picture")), above=0.3),
    Claim("Fig. 4b", "The mixture forms no clear clusters", "The same correlation at share 0.5",
          lambda d: _clustering(d.watched(SM, 0.5, "picture")), below=0.3),
    Claim("Fig. 5a", "Q-learners alone come to prefer defection in every state", "Highest mean Q(C) - Q(D)",
          lambda d: d.late(SM, 0, "gaps").max(axis=1), below=0),
    Claim("Fig. 5a, inset", "Yet some of them prefer to cooperate", "Share of tables' rows that prefer C",
          lambda d: d.late(SM, 0, "prefer_cooperation").mean(axis=1), above=0.01),
    Claim("Fig. 5b", "In the mixture, learners cooperate among four cooperators", "Lower mean Q(C) - Q(D) of the two",
          lambda d: d.late(SM, 0.5, "gaps")[:, 8:].min(axis=1), above=0),
    Claim("Fig. 5b", "They defect among four defectors", "Higher mean Q(C) - Q(D) of the two",
          lambda d: d.late(SM, 0.5, "gaps")[:, :2].max(axis=1), below=0),
    Claim("Fig. 5b", "They cooperate in the other six states", "Lowest mean Q(C) - Q(D) of the six",
          lambda d: d.late(SM, 0.5, "gaps")[:, 2:8].min(axis=1), above=0),
    Claim("Fig. 6a-c", "TFT's lead shrinks as its share grows", "Its lead at share 0.3 minus that at 0.9",
          lambda d: _lead(d, SM, 0.3) - _lead(d, SM, 0.9), above=0),
    Claim("Fig. 6d-f", "Pairs of Q-learners cooperate least", "Q-TFT pairs minus Q-Q pairs at share 0.5",
          lambda d: _lead(d, SM, 0.5, "q_tft", "q_q"), above=0),
    Claim("Fig. 6d-f", "TFT pairs cooperate as mixed pairs do", "TFT-TFT pairs minus Q-TFT pairs at share 0.5",
          lambda d: _lead(d, SM, 0.5, "tft_tft", "q_tft"), above=-0.05, below=0.05),
    Claim("Fig. 7", "Probabilistic mixing splits the states: six for C, four for D",
          "Smallest margin at step 10,000, with D expected below two cooperating neighbours",
          lambda d: _division(d.watched(PM, 0.5, "gaps")[:, np.abs(d.times - 10_000).argmin()]), above=0),
    Claim("Fig. 7", "Cooperation stays preferred among four cooperators", "Lower mean Q(C) - Q(D) of the two",
          lambda d: d.late(PM, 0.5, "gaps")[:, 8:].min(axis=1), above=0),
    Claim("Fig. 8", "In adaptive mixing, few prefer C among defectors", "Higher share of the two states",
          lambda d: d.late(AM, 0.5, "prefer_cooperation")[:, :2].max(axis=1), below=0.3),
    Claim("Fig. 8", "In most states, over 60% prefer C", "Number of such states, of ten",
          lambda d: (d.late(AM, 0.5, "prefer_cooperation") > 0.6).sum(axis=1), above=5),
    Claim("Fig. 8", "The all-cooperating state dominates", "Its occupancy",
          lambda d: d.late(AM, 0.5, "occupancy")[:, 9], above=0.5),
    Claim("Fig. 10", "Cooperation oscillates in the long run",
          "Recoveries from dips of 0.02 in the second half, probabilistic 0.5", _dips, above=2),
    Claim("Fig. 11", "Dips come from tables that turn to defection",
          "Correlation of cooperation with the share that prefers D in the all-cooperating state",
          _temptation_and_dips, below=-0.5),
    Claim("Fig. 12a", "With no TFT neighbour, learners prefer D in every state", "Highest mean Q(C) - Q(D)",
          lambda d: _by_tft_neighbours(d)[:, 0].max(axis=1), below=0),
    Claim("Fig. 12b", "With one, they start to prefer C", "Highest mean Q(C) - Q(D)",
          lambda d: _by_tft_neighbours(d)[:, 1].max(axis=1), above=0),
    Claim("Fig. 12c-e", "With two or more, they prefer C in every state", "Lowest mean Q(C) - Q(D)",
          lambda d: _by_tft_neighbours(d)[:, 2:].min(axis=(1, 2)), above=0),
)
AT_THE_PAPERS_SHARES = (
    Claim("Fig. 1a", "Structural mixtures beat both pure populations at the paper's shares",
          "Lowest cooperation at shares 0.25, 0.5 and 0.75, minus the higher of 0.5 and share 0's",
          lambda d: _lowest(d, SM, PAPERS_SHARES) - np.maximum(d.late(SM, 0), 0.5), above=0),
    Claim("Fig. 1a", "Of those shares, 0.75 is the best", "Its cooperation minus the higher of 0.25's and 0.5's",
          lambda d: d.late(SM, 0.75) - np.maximum(d.late(SM, 0.25), d.late(SM, 0.5)), above=0),
    Claim("Fig. 2a", "Probabilistic mixing gives very high cooperation at the paper's shares",
          "Lowest cooperation at shares 0.25, 0.5 and 0.75", lambda d: _lowest(d, PM, PAPERS_SHARES), above=0.9),
)
# fmt: on
