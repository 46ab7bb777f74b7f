"""Silencing hold, proceed and control units in both agents (Jiang et al., Figs. 7P-S and S11L-P)."""

import itertools
from collections.abc import Sequence
from typing import cast

import numpy as np

from coop_analysis.tuning import DecisionUnits
from coop_envs.agents.network import Network
from coop_envs.core.arrays import Array
from coop_envs.game.players import Player
from coop_envs.nose_poke import Game, NosePokeBatch, play

MOST_UNITS, STEPS = 40, 200
OUTCOMES = {"pokes": "poked"} | {name: name for name in ("return", "correct", "missed", "synchronized")}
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
EPISODES = 10
CHOICES_AT_ONCE = 32
"""A batch with more choices than this would push the activity out of the processor's cache."""
Choice = tuple[Array, Array]
"""The units to silence in each agent."""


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


def silenced_scores(
    agents: Sequence[Player], choices: Sequence[Choice], game: Game, seed: int
) -> list[dict[str, float]]:
    """Returns, for each choice of units to silence, the mean return and event counts per agent and episode."""
    if any(type(agent) is not Network for agent in agents):
        pairs = (
            [agent.silenced(units) for agent, units in zip(agents, choice, strict=True)] for choice in choices
        )
        return [play(pair, EPISODES, game=game, seed=seed).scores() for pair in pairs]
    networks = cast(Sequence[Network], agents)
    batches = [choices[first : first + CHOICES_AT_ONCE] for first in range(0, len(choices), CHOICES_AT_ONCE)]
    return [scores for batch in batches for scores in _side_by_side(networks, batch, game, seed)]


class _RepeatedEpisodes(NosePokeBatch):
    """A batch that repeats its first EPISODES episodes, so that every choice of units plays the same ones."""

    def begin(self) -> None:
        super().begin()
        self.sides = np.resize(self.sides[:EPISODES], self.sides.shape)


class _SilencedCopies:
    """Plays one network in every episode of a batch, with other units silenced in each block of EPISODES."""

    def __init__(self, network: Network, silenced: Sequence[Array], rng: np.random.Generator) -> None:
        self.network = network
        self.rng = rng
        self.mask = np.ones((len(silenced), 1, network.units), np.float32)
        for mask, units in zip(self.mask, silenced, strict=True):
            mask[0, units] = 0
        self.state = network.first_state(len(silenced) * EPISODES)

    def act(self, observations: Array) -> Array:
        computed = self.network.forward(observations, self.state)
        self.state = {name: self._masked(rows) for name, rows in computed.state.items()}
        weights = self.network.weights
        logits = self._masked(computed.activity) @ weights["policy.weight"].T + weights["policy.bias"]
        # As in `Outputs.sample`, but every copy gets the same noise.
        noise = self.rng.gumbel(size=(EPISODES, logits.shape[1]))
        return np.asarray((logits.reshape(-1, *noise.shape) + noise).argmax(axis=2).ravel())

    def _masked(self, rows: Array) -> Array:
        """Returns `rows[episode, unit]` with each episode's silenced units set to 0."""
        return np.asarray((rows.reshape(len(self.mask), EPISODES, -1) * self.mask).reshape(rows.shape))


def _side_by_side(
    networks: Sequence[Network], choices: Sequence[Choice], game: Game, seed: int
) -> list[dict[str, float]]:
    """Returns what `play` gives for each choice, from one batch, since a small batch's step is mostly overhead."""
    rng = np.random.default_rng(seed)
    batch = _RepeatedEpisodes(game, len(choices) * EPISODES, rng)
    players = [
        _SilencedCopies(network, [choice[seat] for choice in choices], seat_rng)
        for seat, (network, seat_rng) in enumerate(zip(networks, rng.spawn(2), strict=True))
    ]
    totals = {name: np.zeros(batch.rewards.shape) for name in ("return", *batch.event_names)}
    while not batch.over:
        actions = [player.act(batch.observations[:, seat]) for seat, player in enumerate(players)]
        batch.step(np.column_stack(actions))
        for name, values in {"return": batch.rewards, **batch.events}.items():
            totals[name] += values
    means = {name: total.reshape(len(choices), -1).mean(axis=1) for name, total in totals.items()}
    return [{name: float(mean[index]) for name, mean in means.items()} for index in range(len(choices))]
