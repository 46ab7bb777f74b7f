"""Jiang et al.'s claims about their artificial agents. The unit of replication is the pair, and a verdict needs six."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from coop_analysis.statistics import FEWEST_PAIRS
from coop_envs.core.arrays import Array
from coop_studies.papers.claims import Claim
from coop_studies.papers.jiang.ablation import OUTCOMES

Pair = Mapping[str, Array]


def column(pairs: Sequence[Pair], name: str) -> Array:
    """Returns the named measure of each pair, and NaN for a pair that had too little data."""
    return np.array([float(pair.get(name, np.nan)) for pair in pairs])


@dataclass(frozen=True)
class Findings:
    """What a study measured of its nose-poke agents. Indexing it by a group's name gives that group's pairs."""

    groups: Mapping[str, Sequence[Pair]]
    """The measures of each pair, by group, such as `cooperative`, `independent` or `blind`."""
    cross_play: Array = field(default_factory=lambda: np.zeros((0, 0)))
    """The returns of the cooperative pairs' agents, indexed [agent, partner]. Pair n has agents 2n and 2n + 1."""
    pool_with_strangers: Array = field(default_factory=lambda: np.zeros(0))
    """The mean return of each pair of the pool beside agents that it never met."""

    def __getitem__(self, group: str) -> Sequence[Pair]:
        return self.groups.get(group, [])

    @property
    def own_partner(self) -> Array:
        """The return of each pair's first agent beside the partner that it trained with."""
        return self.cross_play.diagonal(1)[::2]

    @property
    def with_strangers(self) -> Array:
        """Each agent's mean return beside the agents of all other pairs, indexed [pair, seat]."""
        pair = np.arange(len(self.cross_play)) // 2
        strangers = pair[:, None] != pair
        return np.asarray((self.cross_play * strangers).sum(axis=1) / strangers.sum(axis=1)).reshape(-1, 2)

    @property
    def waiting_by_agent(self) -> Array:
        """How fast the gap closes before correct pokes while each agent is ahead, indexed [pair, seat]."""
        return np.column_stack([column(self["cooperative"], f"waiting_correct_agent_{s}") for s in (0, 1)])


Measure = Callable[[Findings], Array]
claim = functools.partial(Claim, fewest=FEWEST_PAIRS)
paired = functools.partial(claim, paired=True)


def measured(name: str, group: str = "cooperative") -> Measure:
    """Returns the function that reads the named measure of each pair in a group."""
    return lambda data: column(data[group], name)


def minus(first: Measure, second: Measure) -> Measure:
    return lambda data: first(data) - second(data)


def over(first: Measure, second: Measure) -> Measure:
    """Returns the ratio of two measures, pair by pair."""

    def ratio(data: Findings) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(first(data) / second(data))

    return ratio


def gain(name: str) -> Measure:
    """Returns the named measure at the cooperative stage minus that at the independent stage."""
    return minus(measured(name), measured(name, "independent"))


def _curves(data: Findings, kind: str, outcome: str) -> list[Array]:
    """Returns each pair's outcome by the number of silenced units of a kind. A pair without such units has none."""
    index = list(OUTCOMES).index(outcome)
    return [pair.get(f"ablation_{kind}", NONE)[:, index] for pair in data["cooperative"]]


def silenced(kind: str, outcome: str, control: str = "random") -> Measure:
    """Returns the outcome with one kind of unit silenced minus the control's, as a mean over the counts of both."""

    def measure(data: Findings) -> Array:
        by_pair = zip(_curves(data, kind, outcome), _curves(data, control, outcome), strict=True)
        return np.array([_mean(first[1 : len(second)] - second[1 : len(first)]) for first, second in by_pair])

    return measure


def kept(kind: str, outcome: str) -> Measure:
    """Returns the outcome with the most units of a kind silenced, as a fraction of the intact pair's."""

    def end(row: int) -> Measure:
        return lambda data: np.array(
            [curve[row] if len(curve) > 1 else np.nan for curve in _curves(data, kind, outcome)]
        )

    return over(end(-1), end(0))


def _mean(values: Array) -> float:
    return float(values.mean()) if len(values) else np.nan


def _relative_correct(control: str) -> Measure:
    """Returns each control pair's correct trials, as a fraction of the cooperative pairs' mean."""
    return lambda data: column(data[control], "correct") / _mean(column(data["cooperative"], "correct"))


def correlation_by_pair(x: Array, y: Array) -> Array:
    """Returns the jackknife's pseudo-values of Fisher's z, which give a correlation an interval over pairs.

    `x` and `y` are indexed [pair] or [pair, seat]. A pair's agents are not independent, so they leave together.
    """
    known = np.isfinite(x).all(axis=tuple(range(1, x.ndim)))
    count = int(known.sum())
    if count < 4:
        return np.zeros(0)
    x, y = x[known], y[known]

    def fisher_z(kept: Array) -> float:
        return float(np.arctanh(np.corrcoef(x[kept].ravel(), y[kept].ravel())[0, 1]))

    pairs = np.arange(count)
    without_pair = np.array([fisher_z(pairs != left_out) for left_out in pairs])
    return np.asarray(count * fisher_z(pairs) - (count - 1) * without_pair)


def _with_strangers(waiting: str) -> Measure:
    """Returns the correlation of a measure of the pairs' waiting with their return beside strangers."""
    return lambda data: correlation_by_pair(measured(waiting)(data), data.with_strangers.mean(axis=1))


def _under(original: Claim, label: str, *later: str) -> Claim:
    """Returns a claim under the reading that `label` names. `later` lists the choices made after seeing results."""
    return replace(
        original,
        claim=f"{original.claim} ({label})" if label else original.claim,
        after_the_fact="; ".join(filter(None, (original.after_the_fact, *later))),
    )


def _look_backs(build: Callable[[str], Claim]) -> Iterator[Claim]:
    """Yields a claim on waiting under both look-backs. `build` takes the suffix of the measures' names."""
    yield _under(build("_15_steps"), "all 15 steps")
    yield _under(build(""), "", LOOK_BACK)


def _both(kind: str, build: Callable[[str], Claim]) -> Iterator[Claim]:
    """Yields a claim under both readings of hold or of proceed units. `build` takes the name of those units."""
    other, label = OTHER_READING[kind]
    yield build(kind)
    yield _under(build(other), label, label)


LOOK_BACK = "the look-back stops at the last trial's end"
BY_AGENT = "by agent"
POOL = "non-significant controls"
OTHER_READING = {
    "hold": ("hold_only", "hold-only units"),
    "proceed": ("positive_proceed", "positive proceed units"),
}
controlled = functools.partial(paired, after_the_fact=POOL)
NONE = np.zeros((0, len(OUTCOMES)))
STAGES = "cooperative minus independent"

# fmt: off
CLAIMS = (
    paired("Fig. 6D", "Training raises correct trials", "Correct trials, trained minus untrained",
           minus(measured("correct"), measured("correct", "untrained")), above=0),
    paired("Fig. 6D", "Training lowers missed trials", "Missed trials, trained minus untrained",
           minus(measured("missed"), measured("missed", "untrained")), below=0),
    paired("Fig. 6E", "Cooperative agents are further above chance", f"Cooperation index, {STAGES}",
           gain("index"), above=0),
    paired("Fig. 6F-H", "Their pokes are closer in time", f"Poke interval, {STAGES}", gain("poke_interval"), below=0),
    paired("Fig. 6I", "So are their drinks", f"Drink interval, {STAGES}", gain("drink_interval"), below=0),
    paired("Fig. 6H, I", "Pokes are closer than drinks", "Poke interval minus drink interval",
           minus(measured("poke_interval"), measured("drink_interval")), below=0),
    paired("Fig. 6J, K", "They are near the port when the partner pokes", f"Distance at that step, {STAGES}",
           gain("distance_at_partner_poke"), below=0),
    claim("Fig. 6L", "Hiding the partner cuts correct trials", "Correct trials, hidden over seen",
          over(measured("hidden_correct"), measured("correct")), below=0.5),
    claim("Fig. 6M", "It does not harm independent agents", "Their drinks, hidden over seen",
          over(measured("hidden_drinks", "independent"), measured("drinks", "independent")), above=0.9),
    paired("Fig. 6N-P", "Value rises before an agent's own poke", "Its rise", measured("rise_own"), above=0),
    paired("Fig. 6N-P", "It falls after that poke", "Value at the poke minus three steps on",
           measured("drop_own"), above=0),
    paired("Fig. 6N-P", "Value rises at the partner's poke in cooperation", f"Its rise, {STAGES}",
           gain("rise_partner"), above=0),
    paired("Fig. 6Q", "That rise needs the agent to be near its port", "Rise at distance 1-2 minus that at 4 or more",
           minus(measured("rise_partner_near"), measured("rise_partner_4+")), above=0),
    *_look_backs(lambda steps: paired(
        "Fig. 7D", "Agents wait before correct pokes, not before misses", "Gap closed, correct minus missed",
        minus(measured(f"waiting_correct{steps}"), measured(f"waiting_missed{steps}")), above=0)),
    *_look_backs(lambda steps: paired(
        "Fig. 7D", "Independent agents wait less", "Gap closed, correct minus independent",
        minus(measured(f"waiting_correct{steps}"), measured(f"waiting_all{steps}", "independent")), above=0)),
    *_look_backs(lambda steps: claim(
        "Fig. 7E", "Agents who wait more do better across pairs", "Fisher's z of the correlation over pairs",
        _with_strangers(f"waiting_correct{steps}"), above=0)),
    _under(claim("Fig. 7E", "Agents who wait more do better across pairs", "Fisher's z of the correlation over agents",
                lambda data: correlation_by_pair(data.waiting_by_agent, data.with_strangers), above=0),
          BY_AGENT, LOOK_BACK, BY_AGENT),
    paired("Fig. 7G", "Cooperation lowers the unique variance of self", f"Fraction, {STAGES}",
           gain("unique_self"), below=0),
    paired("Fig. 7H", "It raises that of the partner", f"Fraction, {STAGES}", gain("unique_partner"), above=0),
    paired("Fig. 7J", "More units follow own distance", f"Share, {STAGES}", gain("own_units"), above=0),
    paired("Fig. 7K", "More units follow the partner's distance", f"Share, {STAGES}", gain("partner_units"), above=0),
    paired("Fig. 7L", "More proceed decisions are correct", f"Fraction, {STAGES}", gain("proceed_decisions"), above=0),
    paired("Fig. 7M", "More hold decisions are correct", f"Fraction, {STAGES}", gain("hold_decisions"), above=0),
    *_both("proceed", lambda kind: paired(
        "Fig. 7N", "There are more proceed units", f"Share, {STAGES}", gain(f"{kind}_units"), above=0)),
    *_both("hold", lambda kind: paired(
        "Fig. 7O", "There are more hold units", f"Share, {STAGES}", gain(f"{kind}_units"), above=0)),
    *_both("hold", lambda kind: controlled(
        "Fig. 7R", "Silencing hold units cuts correct trials", "Minus the random control, mean over counts",
        silenced(kind, "correct"), below=0)),
    *_both("proceed", lambda kind: controlled(
        "Fig. 7R", "Silencing proceed units cuts correct trials", "Minus the random control, mean over counts",
        silenced(kind, "correct"), below=0)),
    claim("Fig. 7R", "Silencing as many random units does little", "Correct trials at the most units, over intact",
          kept("random", "correct"), above=0.8, after_the_fact=POOL),
    *_both("hold", lambda kind: controlled(
        "Fig. S11L-P", "Hold units matter more than their variance", "Correct trials minus the matched control",
        silenced(kind, "correct", f"random_as_{kind}"), below=0)),
    *_both("proceed", lambda kind: controlled(
        "Fig. S11L-P", "Proceed units matter more than their variance", "Correct trials minus the matched control",
        silenced(kind, "correct", f"random_as_{kind}"), below=0)),
    *_both("proceed", lambda kind: claim(
        "Fig. 7P", "Silencing proceed units removes most pokes (73%)", "Pokes at the most units, over intact",
        kept(kind, "pokes"), below=0.5)),
    *_both("hold", lambda kind: claim(
        "Fig. 7P", "Silencing hold units hardly changes pokes", "Pokes at the most units, over intact",
        kept(kind, "pokes"), above=0.75, below=1.25)),
    *_both("hold", lambda kind: controlled(
        "Fig. 7S", "Silencing hold units raises misses", "Minus the random control, mean over counts",
        silenced(kind, "missed"), above=0)),
    *_both("proceed", lambda kind: controlled(
        "Fig. 7S", "Silencing proceed units does not", "Minus the random control, mean over counts",
        silenced(kind, "missed"), below=1)),
    claim("Fig. S11E-H", "Agents trained blind learn to drink alone", "Drinks per episode after the first stage",
          measured("drinks", "blind_independent"), above=20),
    claim("Fig. S11E-H", "They do not learn to cooperate", "Their correct trials over sighted pairs'",
          _relative_correct("blind"), below=0.5),
    claim("Fig. S11I-K", "Beside an unmotivated partner, an agent learns to poke alone",
          "Its drinks per episode after the first stage",
          lambda data: [pair["drinks_by_agent"][0] for pair in data["unmotivated_independent"]], above=20),
    claim("Fig. S11I-K", "Such pairs do not learn to cooperate", "Their correct trials over motivated pairs'",
          _relative_correct("unmotivated"), below=0.5),
    claim("Methods", "Pool-trained agents cooperate with partners they never met",
          "Their return with strangers over a pair's own",
          lambda data: data.pool_with_strangers / _mean(data.own_partner), above=0.9),
)
# fmt: on
