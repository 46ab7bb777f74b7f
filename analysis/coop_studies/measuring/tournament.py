"""The payoffs of policies in each other's company, with resamples that show how far they could be luck.

They come from a tournament's own episodes, or from a comparison's league.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from coop_analysis.evolution import as_groups
from coop_envs.core.arrays import Array
from coop_envs.game.players import Player
from coop_envs.scoring import league
from coop_envs.scoring.intervals import Interval, episode_interval, hull, student_interval
from coop_envs.scoring.rollout import SEATS_AT_ONCE, play_totals
from coop_studies.measuring.comparison import Comparison, Tables
from coop_studies.measuring.comparison_statistics import LEAST_SEEDS_AS_PARTNERS

RESAMPLES = 400
NORMAL_WIDTH = 3.92
"""The width of a normal distribution's 95% interval, in standard deviations."""
MOST_SEATS_FOR_THREE = 12
"""Up to this many seats, a tournament of three policies also plays the groups that hold all three."""
Group = tuple[tuple[int, int], ...]
"""The sides of an episode, each as a policy's index and its number of seats. One team fills a side."""


@dataclass(frozen=True)
class Payoffs:
    """What each policy earns in the company of each other one."""

    names: list[str]
    unit: str
    seats: int
    table: Array
    """Indexed [draw, policy, other policy, k], where k of the other seats hold the first policy.

    Draw 0 is the estimate, and the rest are resamples. A league gives only the first and the last k.
    """
    intervals: Array
    """The 95% intervals, indexed [policy, other policy, k, (low, high)]. They are NaN if the seeds are too few."""
    groups: dict[tuple[int, ...], Array] = field(default_factory=dict)
    """With more than two seats, if every mixture was played: by each policy's seats, the payoffs [draw, policy]."""

    @property
    def has_every_split(self) -> bool:
        """Whether each pair of policies has shared out the seats in every way."""
        return bool(self.table.shape[-1] == self.seats)


def groups_to_play(policies: int, seats: int) -> list[Group]:
    """Returns each policy by itself, each split of the seats between two, and for three policies every mixture."""
    groups: list[Group] = [((i, 1), (i, 1)) if seats == 2 else ((i, seats),) for i in range(policies)]
    for first, second in itertools.combinations(range(policies), 2):
        groups += [((first, count), (second, seats - count)) for count in range(1, seats)]
    if policies == 3 and seats <= MOST_SEATS_FOR_THREE:
        cuts = itertools.combinations(range(1, seats), 2)
        groups += [((0, low), (1, high - low), (2, seats - high)) for low, high in cuts]
    return groups


def play(comparison: Comparison, show: Callable[[float], None]) -> Payoffs:
    """Plays a tournament between the methods of the entrants. `show` is called with the share that is done."""
    names, seats = comparison.methods, comparison.seats
    rng = np.random.default_rng(comparison.seed)
    lineups = _Lineups(comparison, rng)
    seed_counts = [len(runs) for runs in lineups.runs]
    run_weights = np.ones((RESAMPLES, len(comparison.entrants)))
    for runs in lineups.runs:
        if len(runs) >= LEAST_SEEDS_AS_PARTNERS:
            run_weights[:, runs] = rng.exponential(size=(RESAMPLES, len(runs)))

    table = np.zeros((1 + RESAMPLES, len(names), len(names), seats))
    intervals = np.zeros((*table.shape[1:], 2))
    groups = groups_to_play(len(names), seats)
    has_every_mixture = seats > 2 and (len(names) == 2 or len(groups[-1]) == 3)
    mixtures: dict[tuple[int, ...], Array] = {}
    at_once = max(SEATS_AT_ONCE // (lineups.episodes * seats), 1)
    for first in range(0, len(groups), at_once):
        batch = groups[first : first + at_once]
        seated = [lineups.draw(group) for group in batch]
        seating = np.concatenate([players for players, _, _ in seated])
        totals = play_totals(comparison.task, comparison.game, lineups.players, seating, rng)
        returns, steps = (np.split(totals[name], len(batch)) for name in ("return", "steps"))
        for index, (group, (_, policy_at, side_runs)) in enumerate(zip(batch, seated, strict=True)):
            weights = _weights(run_weights, side_runs, rng)
            present = [policy for policy, _ in group]
            resampled_seeds = [seed_counts[i] for i in present if seed_counts[i] >= LEAST_SEEDS_AS_PARTNERS]
            counts = np.bincount(policy_at[0], minlength=len(names))
            for policy in dict.fromkeys(present):
                lengths = steps[index] if comparison.per_step else np.ones_like(steps[index])
                scores = _round_scores(returns[index], lengths, policy_at == policy, len(side_runs))
                means = weights @ scores
                # A payoff that never varies is no count of successes, even if it happens to be 0 or 1.
                interval = episode_interval(scores) if np.ptp(scores) else (scores[0], scores[0])
                if seeds := min(resampled_seeds, default=0):
                    variance = (
                        means.var() * (seeds + 1) / (seeds - 1)
                    )  # undoes the weights' bias in small samples
                    interval = hull(interval, student_interval(scores.mean(), variance, seeds - 1))
                draws = _draws(scores.mean(), means, interval, rng)
                for other, alike in _cells(policy, counts):
                    table[:, policy, other, alike] = draws
                    intervals[policy, other, alike] = interval
                if has_every_mixture:
                    mixtures.setdefault(tuple(counts), np.zeros((len(draws), len(names))))[:, policy] = draws
        show((first + len(batch)) / len(groups))
    return Payoffs(names, _unit(comparison), seats, table, intervals, mixtures)


def from_league(comparison: Comparison, tables: Tables) -> Payoffs | None:
    """Returns the league's payoffs with the seeds resampled, or None unless two methods have met their own seeds."""
    samples = tables.league_samples
    names = [method for method in comparison.methods if len(samples[method][method].seeds)]
    if len(names) < 2:
        return None
    cells = list(itertools.product(names, names))
    has_enough_seeds = all(
        samples[row][column].replicates >= LEAST_SEEDS_AS_PARTNERS for row, column in cells
    )
    # As in the comparison's own verdicts, the seeds that failed may be the very ones that would have scored low.
    has_enough_seeds &= all(entrant.players for entrant in comparison.entrants if entrant.method in names)
    rng = np.random.default_rng(comparison.seed)
    run_index = {(entrant.method, entrant.seed): index for index, entrant in enumerate(comparison.entrants)}
    run_weights = rng.exponential(size=(RESAMPLES, len(run_index)))
    meetings = tables.league.groupby(["method", "partner"])
    draws, intervals = [], []
    for method, partner in cells:
        sample = samples[method][partner]
        if not has_enough_seeds:
            draws.append(np.array([sample.mean]))
            intervals.append((np.nan, np.nan))
            continue
        met = meetings.get_group((method, partner))
        pairs = zip(met["seed"], met["partner_seed"], strict=True)
        side_runs = np.array([(run_index[method, seed], run_index[partner, host]) for seed, host in pairs])
        means = _weights(run_weights, side_runs, rng) @ met[comparison.column("return")].to_numpy()
        # Seeds that all scored alike have no interval of their own, but still share the luck of the episodes.
        luck = student_interval(
            sample.mean, float(np.square(sample.luck).sum()), max(np.size(sample.luck) - 1, 1)
        )
        intervals.append(sample.interval or luck)
        draws.append(_draws(sample.mean, means, intervals[-1], rng))
    table, bounds = (
        as_groups(np.transpose(each).reshape(-1, len(names), len(names))) for each in (draws, intervals)
    )
    return Payoffs(names, _unit(comparison), comparison.seats, table, np.moveaxis(bounds, 0, -1))


class _Lineups:
    """Draws who sits where. Where the seats differ, a round of episodes takes each lineup once around the table."""

    def __init__(self, comparison: Comparison, rng: np.random.Generator) -> None:
        self.rng = rng
        self.seats = comparison.seats
        self.per_round = 1 if comparison.game.symmetric else self.seats
        self.episodes = comparison.episodes_in(self.seats)
        self.players: list[Player] = []
        self.teams: list[Array] = []
        for entrant in comparison.entrants:
            teams = league.whole_teams(entrant.players, self.seats, comparison.game.symmetric)
            self.teams.append(len(self.players) + teams)
            self.players += entrant.players
        methods = np.array([entrant.method for entrant in comparison.entrants])
        self.runs = [np.flatnonzero(methods == method) for method in comparison.methods]

    def draw(self, group: Group) -> tuple[Array, Array, Array]:
        """Returns the players and their policies by [episode, seat], and the runs by [round, side]."""
        rounds = self.episodes // self.per_round
        policies, counts = np.array(group).T
        # Two sides of one policy take different seeds, as they do in a comparison's league.
        shuffled = {i: self.rng.permuted(np.tile(self.runs[i], (rounds, 1)), axis=1) for i in dict(group)}
        side_runs = np.transpose(
            [shuffled[i][:, side % len(self.runs[i])] for side, i in enumerate(policies)]
        )
        teams = np.zeros((*side_runs.shape, self.seats), int)
        for run in np.unique(side_runs):
            chosen = self.rng.choice(self.teams[run], rounds)
            teams = np.where((side_runs == run)[..., None], chosen[:, None], teams)
        sides = self.rng.permuted(np.tile(np.arange(len(group)).repeat(counts), (rounds, 1)), axis=1)
        turned = [np.roll(sides, turn, axis=1) for turn in range(self.per_round)]
        side_at = np.stack(turned, axis=1).reshape(-1, self.seats)
        round_of = np.arange(rounds).repeat(self.per_round)[:, None]
        return teams[round_of, side_at, np.arange(self.seats)], policies[side_at], side_runs


def _cells(policy: int, counts: Array) -> Sequence[tuple[int, int]]:
    """Returns the places (other policy, k) in a policy's row of the table that a group with these counts fills."""
    others = [other for other in np.flatnonzero(counts).tolist() if other != policy]
    if others:
        return [(others[0], counts[policy] - 1)] if len(others) == 1 else []
    seats = counts[policy]
    return [*((other, seats - 1) for other in range(len(counts))), *((policy, k) for k in range(seats))]


def _round_scores(returns: Array, lengths: Array, held: Array, rounds: int) -> Array:
    """Returns a score of the `held` seats for each round. Their mean is the total return over the total length."""
    earned, length = (values[held].reshape(rounds, -1).mean(axis=1) for values in (returns, lengths))
    rate = earned.mean() / length.mean()
    return np.asarray((earned - rate * (length - length.mean())) / length.mean())


def _weights(run_weights: Array, side_runs: Array, rng: np.random.Generator) -> Array:
    """Returns a Bayesian bootstrap's weights by [resample, meeting]: a meeting's own, times those of its runs."""
    weights = rng.exponential(size=(RESAMPLES, len(side_runs)))
    for runs in side_runs.T:
        weights *= run_weights[:, runs]
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _draws(mean: float, resampled: Array, interval: Interval, rng: np.random.Generator) -> Array:
    """Returns the mean and then its resamples, stretched to its interval, since a small bootstrap is too narrow."""
    deviations = resampled - resampled.mean()
    if deviations.std() <= 1e-12 * abs(mean):  # a rare outcome may not have come up
        deviations = rng.normal(size=RESAMPLES)
    return np.append(mean, mean + deviations / deviations.std() * np.ptp(interval) / NORMAL_WIDTH)


def _unit(comparison: Comparison) -> str:
    return f"return per {'step' if comparison.per_step else 'episode'}"
