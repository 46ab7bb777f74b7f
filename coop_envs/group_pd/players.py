"""Agents who retrieve strategies by roulette wheel and learn preferences for them (Birk, Fig. 1), compiled."""

import math
from typing import NamedTuple

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.group_pd import rules
from coop_envs.group_pd.rules import LEVEL, MEAN, PAYOFF, PROGRESS, Groups
from coop_envs.group_pd.settings import Players
from coop_envs.group_pd.strategies import CUSTOM, STRATEGIES, Constants, next_level
from coop_envs.jit.kernels import inlined, kernel
from coop_envs.jit.native import at, call
from coop_envs.jit.streams import draw_keys, spread, uniform

NON_ALTRUIST_PREFERENCE = 0.9
NO_FAULT = -1
LOG_OF_ZERO = -1e300
"""This stands for log(0), because a stored state must be finite."""
LANES = 8
"""Rows of seats are padded to a multiple of this, so that no vectorised loop leaves a remainder."""


class PlayerArrays(NamedTuple):
    """All agents' settings and learned state. A strategy is an index into the setting `strategies`."""

    sharpness: float
    q: float
    decay_all: bool
    product: bool  # whether reading=product
    constants: Constants
    codes: Array  # for each strategy, which of the paper's it is, or CUSTOM
    addresses: Array  # for each strategy of a user's, its compiled function
    wheel_keys: Array  # each agent's random stream for the roulette wheel
    chance_keys: Array  # each agent's random stream for its strategies' `chance`
    preferences: Array  # indexed [agent, strategy]
    log_preferences: Array  # empty unless `product`, where `preferences` is derived from it
    active: Array  # the strategy that each agent drew for this time step
    earned: Array  # each agent's summed payoff in this time step
    observations: Array


BY_AGENT = ("wheel_keys", "chance_keys", "preferences", "log_preferences", "active", "earned", "observations")


class Row(NamedTuple):
    """What the strategies read, with one element for each seat, so that a group's members are adjacent."""

    keys: Array
    codes: Array
    levels: Array
    means: Array
    payoffs: Array
    progress: Array
    custom_seats: Array  # the seats that play a user's strategy come first
    custom_strategies: Array  # the strategy of each of `custom_seats`


def make_player_arrays(settings: Players, observations: Array, rng: np.random.Generator) -> PlayerArrays:
    """Returns new agents with random preferences, one for each row of their first `observations`."""
    count = len(observations)
    repertoire = settings.strategies
    wheel_key, chance_key = draw_keys(rng, 2)
    preferences = settings.first_preference * rng.random((count, len(repertoire)))
    if non_altruists := round(settings.non_altruist_share * count):
        rows = preferences[:non_altruists]
        is_na = np.array([strategy == "NA" for strategy in repertoire])
        totals = rows.sum(axis=1, keepdims=True)
        others = rows[:, ~is_na].sum(axis=1, keepdims=True)
        rows *= (1 - NON_ALTRUIST_PREFERENCE) * totals / np.maximum(others, 1e-300)
        rows[:, is_na] = NON_ALTRUIST_PREFERENCE * totals
    numbers = (getattr(settings, name) for name in Constants._fields[:-1])
    return PlayerArrays(
        sharpness=settings.sharpness,
        q=settings.q,
        decay_all=settings.decay_all,
        product=settings.reading == "product",
        constants=Constants._make([*numbers, settings.challenge_rule == "formula"]),
        codes=np.array([STRATEGIES.index(name) if name in STRATEGIES else CUSTOM for name in repertoire]),
        addresses=np.zeros(len(repertoire), np.int64),
        wheel_keys=spread(wheel_key, count),
        chance_keys=spread(chance_key, count),
        preferences=preferences,
        log_preferences=np.log(preferences) if settings.reading == "product" else np.zeros((count, 0)),
        active=np.zeros(count, np.uint32),
        earned=np.zeros(count),
        observations=observations,
    )


@kernel
def retrieve(arrays: PlayerArrays, counter: int) -> None:
    """Draws each agent's strategy in proportion to `preference ** sharpness`, or uniformly if all of those are 0."""
    preferences = arrays.preferences
    sharpness = arrays.sharpness
    count, strategies = preferences.shape
    wheels = np.zeros((strategies + 1, count))  # agents innermost, so that the loops vectorise
    tops = np.empty(count)
    for agent in range(count):
        top = 0.0
        for strategy in range(strategies):
            top = max(top, preferences[agent, strategy])
        tops[agent] = top
    for strategy in range(strategies):
        weights = wheels[strategy + 1]
        for agent in range(count):  # at most 1, so no power overflows
            weights[agent] = preferences[agent, strategy] / tops[agent] if tops[agent] else 1.0
        if sharpness == math.inf:
            for agent in range(count):
                weights[agent] = weights[agent] == 1
        elif sharpness != 1:
            for agent in range(count):
                weights[agent] **= sharpness
        for agent in range(count):
            weights[agent] += wheels[strategy, agent]
    pointers = np.empty(count)
    for agent in range(count):
        pointers[agent] = uniform(arrays.wheel_keys[agent], counter) * wheels[strategies, agent]
        arrays.active[agent] = 0
        arrays.earned[agent] = 0
    for strategy in range(1, strategies):
        for agent in range(count):
            arrays.active[agent] += wheels[strategy, agent] <= pointers[agent]


@kernel
def update(arrays: PlayerArrays, games: int) -> None:
    """Updates the preferences after a time step. A gain raises the played strategy's, and a loss all the others'."""
    if arrays.product:
        _multiply(arrays)
        return
    preferences = arrays.preferences
    q = arrays.q
    decay = q if arrays.decay_all else 1.0
    for agent in range(len(preferences)):
        played = arrays.active[agent]
        payoff = arrays.earned[agent] / games
        for strategy in range(preferences.shape[1]):
            old = preferences[agent, strategy]
            raised = (strategy == played) == (payoff >= 0)
            preferences[agent, strategy] = q * old + (1 - q) * abs(payoff) if raised else old * decay


@inlined
def _multiply(arrays: PlayerArrays) -> None:
    """Updates the preferences by reading=product. It keeps logarithms, since they soon exceed a float's range."""
    logs = arrays.log_preferences
    decay = math.log(arrays.q) if arrays.decay_all else 0.0
    for agent in range(len(logs)):
        payoff = arrays.earned[agent]
        growth = np.log(arrays.q * (1 - arrays.q) * abs(payoff))
        top = LOG_OF_ZERO
        for strategy in range(logs.shape[1]):
            raised = (strategy == arrays.active[agent]) == (payoff >= 0)
            logs[agent, strategy] = max(logs[agent, strategy] + (growth if raised else decay), LOG_OF_ZERO)
            top = max(top, logs[agent, strategy])
        for strategy in range(logs.shape[1]):
            behind = top - logs[agent, strategy]
            arrays.preferences[agent, strategy] = math.exp(-behind) if behind < 700 else 0.0


@inlined
def _empty_row(count: int) -> Row:
    """Returns a `Row` of zeros for `count` seats, padded to a multiple of LANES."""
    padded = -(-count // LANES) * LANES
    return Row(
        np.zeros(padded, np.uint64),
        np.zeros(padded, np.int64),
        np.zeros(padded),
        np.zeros(padded),
        np.zeros(padded),
        np.zeros(padded),
        np.empty(count, np.uint32),
        np.empty(count, np.uint32),
    )


@inlined
def _take_seat(arrays: PlayerArrays, agent: int, row: Row, seat: int) -> None:
    """Copies an agent's random key, strategy and observation to its seat in the row."""
    seen = at(arrays.observations.ctypes.data, np.float32)  # with a known stride, so that loops vectorise
    row.keys[seat] = arrays.chance_keys[agent]
    row.codes[seat] = arrays.codes[arrays.active[agent]]
    row.levels[seat] = seen[4 * agent + LEVEL]
    row.means[seat] = seen[4 * agent + MEAN]
    row.payoffs[seat] = seen[4 * agent + PAYOFF]
    row.progress[seat] = seen[4 * agent + PROGRESS]


@inlined
def _find_customs(arrays: PlayerArrays, seats: Array, row: Row) -> int:
    """Lists in the row the seats that play a user's strategy, and returns how many there are."""
    custom_count = 0
    for seat in range(len(seats)):
        if row.codes[seat] == CUSTOM:
            row.custom_seats[custom_count] = seat
            row.custom_strategies[custom_count] = arrays.active[seats[seat]]
            custom_count += 1
    return custom_count


@inlined
def _strategy_arguments(row: Row, seat: int, counter: int) -> tuple[float, float, float, float, float]:
    chance = uniform(row.keys[seat], counter)
    return row.levels[seat], row.means[seat], row.payoffs[seat], row.progress[seat], chance


@inlined
def _choose(arrays: PlayerArrays, row: Row, custom_count: int, counter: int) -> int:
    """Overwrites each seat's level with its next one. Returns a strategy that gave no finite number, or NO_FAULT."""
    fault = NO_FAULT
    for index in range(custom_count):
        seat = row.custom_seats[index]
        strategy = row.custom_strategies[index]
        row.levels[seat] = call(arrays.addresses[strategy], _strategy_arguments(row, seat, counter))
        if not math.isfinite(row.levels[seat]):
            fault = strategy
    for seat in range(len(row.levels)):
        level, mean, payoff, _, chance = _strategy_arguments(row, seat, counter)
        level = next_level(row.codes[seat], level, mean, payoff, chance, arrays.constants)
        row.levels[seat] = np.float32(min(max(level, 0.0), 1.0))  # the action space's precision
    return fault


@kernel
def act(arrays: PlayerArrays, counter: int, first_game: bool, levels: Array) -> int:
    """Writes each agent's next action into `levels`, for an environment. Returns a failed strategy, or NO_FAULT."""
    if first_game:
        retrieve(arrays, counter)
    row = _empty_row(len(levels))
    for agent in range(len(levels)):
        _take_seat(arrays, agent, row, agent)
    custom_count = 0
    if CUSTOM in arrays.codes:
        custom_count = _find_customs(arrays, np.arange(len(levels), dtype=np.uint32), row)
    fault = _choose(arrays, row, custom_count, counter)
    for agent in range(len(levels)):
        levels[agent] = row.levels[agent]
    return fault


def learn(arrays: PlayerArrays, payoffs: Array, games: int, last_game: bool) -> None:
    """Adds a game's payoffs from an environment, and updates the preferences after a group's last game."""
    np.add(arrays.earned, payoffs, out=arrays.earned)  # quicker than passing the arrays to a kernel
    if last_game:
        update(arrays, games)


@kernel
def advance(groups: Groups, arrays: PlayerArrays, first_step: int, cooperation: Array) -> int:
    """Plays a time step for each element of `cooperation`, and fills it in. Returns a failed strategy, or NO_FAULT."""
    count = len(arrays.active)
    row = _empty_row(count)
    seated = row.levels[:count]
    earned = np.empty(len(row.levels))
    level_sums = np.empty(len(row.levels))
    level_sums_by_agent = np.empty(count)
    for index in range(len(cooperation)):
        first_round = (first_step + index) * groups.games
        rules.regroup(groups.key, groups.seats, first_step + index)
        retrieve(arrays, first_round * count)
        for seat in range(count):
            _take_seat(arrays, groups.seats[seat], row, seat)
        custom_count = _find_customs(arrays, groups.seats, row)
        earned[:] = 0
        level_sums[:] = 0
        for game in range(groups.games):
            fault = _choose(arrays, row, custom_count, (first_round + game) * count)
            if fault != NO_FAULT:
                return fault
            rules.group_means(groups.group_size, seated, row.means)
            progress = np.float32((game + 1) / groups.games)
            for seat in range(len(earned)):
                payoff = rules.payoff_of(groups, row.levels[seat], row.means[seat])
                earned[seat] += payoff
                level_sums[seat] += row.levels[seat]
                row.means[seat] = np.float32(row.means[seat])  # the observation space's precision
                row.payoffs[seat] = np.float32(payoff)
                row.progress[seat] = progress
        for seat in range(count):
            agent = groups.seats[seat]
            arrays.earned[agent] = earned[seat]
            level_sums_by_agent[agent] = level_sums[seat]
            arrays.observations[agent, LEVEL] = row.levels[seat]
            arrays.observations[agent, MEAN] = row.means[seat]
            arrays.observations[agent, PAYOFF] = row.payoffs[seat]
            arrays.observations[agent, PROGRESS] = 0
        rules.reset_observations(groups, arrays.observations)
        update(arrays, groups.games)
        cooperation[index] = level_sums_by_agent.sum() / (count * groups.games)
    return NO_FAULT
