"""Fixation trials: how often, and how soon, a mutant takes over a lattice."""

import itertools
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from coop_envs import user_code
from coop_envs.core.arrays import Array
from coop_envs.core.errors import InputError, unknown
from coop_envs.core.resources import check_memory
from coop_envs.core.settings import check_count, check_seed
from coop_envs.jit.native import address
from coop_envs.lattice_pd import absorption, rules
from coop_envs.lattice_pd.absorption import ACTIONS, IMITATING, MIXED, MODES, OPEN, UNABSORBED, Trials, Watch
from coop_envs.lattice_pd.render import strategy_names
from coop_envs.lattice_pd.settings import is_built_in
from coop_envs.lattice_pd.simulation import Lattice, refuse_one_hot, unread_settings
from coop_envs.population.population import MOVES_PER_CALL
from coop_envs.population.settings import without_rllib
from coop_envs.running.recipes import TaskSettings
from coop_envs.running.simulation import resolve_simulated

LOG = logging.getLogger(__name__)
MOST_TRIALS = 10**8
MOST_PLACED = 10**11
"""The limit on trials times players, since each trial places every player."""
PLACED_PER_BATCH = 10**6

Interval = tuple[float, float]


@dataclass(frozen=True, repr=False)
class Fixation:
    """The result of `fixation`. Times are in steps, and intervals have a confidence of 95%.

    Attributes:
        mutant: The name of the strategy or rule whose fixation is counted.
        outcomes: For each trial, the index in `names` of what took over. It is -1 if the trial was absorbed in a
            mixed state, and -2 if it was not absorbed within the limit.
        times: For each trial, the step in which it was absorbed, or else the limit.
        names: The names of the strategies or, where players imitate rules, of the rules.
        notes: What must be known to read the numbers rightly.
        method: Sentences that say how the trials began and were played.
        settings: The settings that had an effect, and the rules' parameters, as JSON holds them.
    """

    mutant: str
    outcomes: Array
    times: Array
    names: tuple[str, ...]
    notes: tuple[str, ...]
    method: tuple[str, ...]
    settings: dict[str, Any]

    @property
    def trials(self) -> int:
        return len(self.outcomes)

    @property
    def fixed(self) -> int:
        """The number of trials in which the mutant took over."""
        return len(self._fixation_times)

    @property
    def mixed(self) -> int:
        """The number of trials that were absorbed although nothing had taken over, as in a frozen pattern."""
        return int(np.count_nonzero(self.outcomes == MIXED))

    @property
    def unabsorbed(self) -> int:
        """The number of trials that reached the limit of steps."""
        return int(np.count_nonzero(self.outcomes == UNABSORBED))

    @property
    def probability(self) -> float:
        """The share of all trials in which the mutant took over."""
        return self.fixed / self.trials

    @property
    def interval(self) -> Interval:
        """The exact binomial interval of the probability. Its upper end counts unabsorbed trials as fixations."""
        from scipy.stats import binomtest

        low = binomtest(self.fixed, self.trials).proportion_ci().low
        high = binomtest(self.fixed + self.unabsorbed, self.trials).proportion_ci().high
        return float(low), float(high)

    @property
    def time(self) -> float | None:
        """The mean time of the trials in which the mutant took over, or None if there were none."""
        return _mean(self._fixation_times)

    @property
    def time_interval(self) -> Interval | None:
        """Student's interval of `time`, or None for fewer than two fixations."""
        return _mean_interval(self._fixation_times)

    @property
    def absorption_time(self) -> float | None:
        """The mean time of all the trials that were absorbed, whatever their outcome."""
        return _mean(self.times[self.outcomes != UNABSORBED])

    @property
    def absorption_time_interval(self) -> Interval | None:
        """Student's interval of `absorption_time`, or None for fewer than two absorbed trials."""
        return _mean_interval(self.times[self.outcomes != UNABSORBED])

    @property
    def _fixation_times(self) -> Array:
        return np.asarray(self.times[self.outcomes == self.names.index(self.mutant)])

    def summary(self) -> dict[str, Any]:
        """Returns the counts and the estimates by name, with the ends of intervals as `NAME_low` and `NAME_high`."""
        row = {name: getattr(self, name) for name in ("mutant", "trials", "fixed", "mixed", "unabsorbed")}
        intervals = {
            "probability": self.interval,
            "time": self.time_interval,
            "absorption_time": self.absorption_time_interval,
        }
        for name, interval in intervals.items():
            low, high = interval or (None, None)
            row |= {name: getattr(self, name), f"{name}_low": low, f"{name}_high": high}
        return row

    def __repr__(self) -> str:
        lines = [
            f"{self.mutant} took over in {self.fixed:,} of {self.trials:,} trials. "
            f"{self.mixed:,} froze in a mixed state, and {self.unabsorbed:,} were not absorbed."
        ]
        for label, value, interval in (
            ("Fixation probability", self.probability, self.interval),
            ("Mean steps to fixation", self.time, self.time_interval),
            ("Mean steps to any absorption", self.absorption_time, self.absorption_time_interval),
        ):
            if value is not None:
                ends = f" (95% interval {interval[0]:.4g} to {interval[1]:.4g})" if interval else ""
                lines.append(f"{label}: {value:.4g}{ends}")
        return "\n".join(lines)


def fixation(
    trials: int = 10_000,
    seed: int = 0,
    *,
    mutant: int | str | None = None,
    resident: int | str | None = None,
    **settings: Any,
) -> Fixation:
    """Estimates how often, and how soon, one mutant at a random place takes over a population of residents.

    Args:
        trials: The number of independent trials.
        seed: The random seed. It also draws any random graph, which all trials share.
        mutant: A strategy, by its number or as `cooperate` or `defect`; by default `cooperate`. With
            `mixing="imitation"` it is a rule, by its name or its index in `rules`; by default the second.
        resident: What all other players start with. By default, the first strategy or rule that is not the mutant.
        settings: The settings of `simulate`. `rules` is `fermi` by default, and `steps` limits each trial.
            `start`, or with imitated rules `start_rules`, takes the place of the single mutant.

    Returns:
        The probability and the time with their intervals, and each trial's outcome.

    Example:
        >>> fixation(100, size=5, updating="asynchronous", mutant="defect").unabsorbed
        0
    """
    check_count("trials", trials, 1, MOST_TRIALS)
    check_seed(seed)
    refuse_one_hot(settings)
    by_rule = settings.get("mixing") == "imitation"
    placing = "start_rules" if by_rule else "start"
    placed = placing in settings
    defaults = {"rules": "fermi"} | ({} if by_rule else {"start": "single_cooperator"})
    game, players, training = resolve_simulated(Lattice.task, defaults | settings)
    if trials * game.players > MOST_PLACED:
        raise InputError(
            f"with {game.players:,} players, trials may be at most {MOST_PLACED // game.players:,}"
        )
    check_memory(f"trials={trials}", 30 * trials)
    if placed and resident is not None:
        raise InputError("resident has no effect when start or start_rules places the players")
    if by_rule and (players.shares, players.tft_share, players.q_learners) != (None, None, None):
        raise InputError(
            "trials of imitated rules start from one mutant or from start_rules, and take no shares"
        )
    only_constant = all(rule in ("cooperate", "defect") for rule in players.rules)
    if by_rule and "start" in settings and (isinstance(game.start, str) or only_constant):
        raise InputError(
            "with mixing=imitation the mutant is a rule, which start cannot place. "
            "Leave start out for one mutant at a random place, or give start_rules"
        )
    Lattice.check_code(players)
    lattice = Lattice(game, players, seed)
    watch = Watch(np.full(len(players.rules), IMITATING), MODES) if by_rule else _watch_of_actions(lattice)
    names = tuple(lattice.rule_names if by_rule else strategy_names(game.strategies))
    usual_mutant = 0 if game.start == "single_defector" and not by_rule else 1
    mutant = _index("mutant", usual_mutant if mutant is None else mutant, names)
    resident = _index("resident", int(mutant == 0) if resident is None else resident, names)
    if mutant == resident:
        raise InputError(f"the mutant and the resident are both {names[mutant]}")
    starts = _starts(lattice, trials, by_rule, None if placed else (mutant, resident))
    first_actions, first_modes = first_batch = next(starts)
    has_zealots = not by_rule and names[mutant] in players.rules
    if not (has_zealots or mutant in (first_modes if by_rule else first_actions)):
        raise InputError(
            f"{placing} gives no player the mutant, {names[mutant]}. Leave {placing} out, or name another mutant"
        )
    starts = itertools.chain([first_batch], starts)
    if by_rule:
        starts = (_true_to_rules(players.rules, *start) for start in starts)
    outcomes, times = _play(lattice, watch, starts, trials, training.steps)
    is_single = not placed or (not by_rule and isinstance(game.start, str) and mutant == usual_mutant)
    notes = tuple(_notes(lattice, outcomes, training.steps, is_single and not has_zealots))
    for note in notes:
        LOG.warning(note)
    began = "as the settings place them" if placed else f"as {names[resident]}, but for one {names[mutant]}"
    if game.start_node is not None and not placed:
        began += f" at node {game.start_node.stored}"
    method = (f"The {game.players:,} players began {began}.", *Lattice.how_played(game, players))
    if parameters := players.all_parameter_values:
        listed = ", ".join(f"{name}={value:.12g}" for name, value in parameters.items())
        method = (*method, f"The rules' parameters were {listed}.")
    stored = _settings_in_effect(TaskSettings(game, players, training))
    if not placed:
        del stored[placing]  # the single mutant took its place
    return Fixation(names[mutant], outcomes, times, names, notes, method, stored)


def _settings_in_effect(settings: TaskSettings) -> dict[str, Any]:
    """Returns the settings that repeat the trials, with the rules' parameters and without those that have no effect."""
    game, players, _ = settings
    unused = {"one_hot", "parameters", *unread_settings(players)}
    unused.update(name for names, _ in game.unused() for name in names)
    parameters = {name: value for name, value in players.all_parameter_values.items() if name.isidentifier()}
    values = user_code.as_named(without_rllib(settings.flat())) | parameters
    return {name: value for name, value in values.items() if name not in unused}


def _watch_of_actions(lattice: Lattice) -> Watch:
    """Returns the test of whether actions can still change. Refuses players among whom they always can."""
    if lattice.game.action_noise:
        raise InputError("with action_noise nothing is ever absorbed. Leave it out of fixation trials")
    loaded = lattice.loaded_rules()
    natures = np.array([absorption.nature_of(rule) for rule in loaded])
    structural = lattice.players.mixing == "structural"
    for name, rule, nature in zip(lattice.rule_names, loaded, natures, strict=True):
        if not rule.imitates and (nature == OPEN or not structural):
            raise InputError(
                f"the rule {name} may bring back a strategy that has died out, so a trial would never end. "
                "If a rule of yours only copies actions, declare it as Rule(function, imitates=True)"
            )
    return Watch(natures if structural else np.full(len(loaded), IMITATING), ACTIONS)


def _index(role: str, given: int | str, names: tuple[str, ...]) -> int:
    """Returns the index of the strategy or rule that is given by its name or its number."""
    if isinstance(given, str) and not given.isdecimal():
        if given not in names:
            raise unknown(role, given, names)
        return names.index(given)
    return check_count(role, int(given) if isinstance(given, str) else given, 0, len(names) - 1)


def _starts(
    lattice: Lattice, trials: int, by_rule: bool, invasion: tuple[int, int] | None
) -> Iterator[tuple[Array, Array]]:
    """Yields the first actions and rules of each batch of trials. `invasion` has the mutant and the resident."""
    game = lattice.game
    rng = np.random.default_rng(np.random.SeedSequence(lattice.seed, spawn_key=(1,)))
    first_modes = lattice.arrays.modes.copy()
    batch = max(PLACED_PER_BATCH // lattice.size, 1)
    for done in range(0, trials, batch):
        count = min(batch, trials - done)
        actions = rules.first_actions(game, rng, count)
        modes = np.tile(first_modes, (count, 1))
        if invasion:
            mutant, resident = invasion
            kinds = modes if by_rule else actions
            kinds[:] = resident
            sites = rng.integers(lattice.size, size=count) if game.start_node is None else game.start_node
            kinds[np.arange(count), sites] = mutant
        yield actions, modes


def _true_to_rules(listed: tuple[Any, ...], actions: Array, modes: Array) -> tuple[Array, Array]:
    """Gives those who always cooperate or defect that action from the start, so that their first payoffs are right."""
    for name, action in (("defect", rules.DEFECT), ("cooperate", rules.COOPERATE)):
        if name in listed:
            actions[modes == listed.index(name)] = action
    return actions, modes


def _play(
    lattice: Lattice, watch: Watch, starts: Iterator[tuple[Array, Array]], count: int, most_steps: int
) -> tuple[Array, Array]:
    """Plays `count` trials, and returns the outcome and the time of each."""
    arrays = lattice.arrays
    restored: list[Array] = [arrays.switching, arrays.last_turns]
    restored += [array for rule in arrays.rules for array in (rule.memory, rule.table)]
    live = np.array([(address(array), array.nbytes) for array in restored])
    saved = np.concatenate([array.ravel().view(np.uint8) for array in restored])
    outcomes = np.empty(count, np.int16)
    times = np.zeros(count, np.int64)
    budget = max(MOVES_PER_CALL // lattice.size, 1)
    done = 0
    for actions, modes in starts:
        batch = slice(done, done + len(actions))
        trials = Trials(actions, modes, live, saved, most_steps, outcomes[batch], times[batch])
        trial = 0
        while trial < len(actions):
            lattice.rounds, trial = lattice.drive(
                absorption.play_trials, budget, watch, trials, trial, budget
            )
        done = batch.stop
    return outcomes, times


def _notes(lattice: Lattice, outcomes: Array, most_steps: int, one_mutant: bool) -> Iterator[str]:
    """Yields what a reader must know about these trials. With `one_mutant`, it has to spread from a single player."""
    yield from lattice.game.warnings()
    if one_mutant and lattice.edges and len(lattice.edges.component_sizes) > 1:
        yield (
            "A single mutant cannot take over a graph that is not connected, so the probability is 0 whatever the "
            "payoffs. Give one connected component as the graph."
        )
    if unabsorbed := np.count_nonzero(outcomes == UNABSORBED):
        advice = "Use more steps."
        if not all(map(is_built_in, lattice.players.rules)):
            advice = (
                "More steps help only if the players were still changing. Under a rule of your own, a frozen pattern "
                "such as stable domains is not detected, and counts here however long the trial."
            )
        yield (
            f"{unabsorbed:,} of {len(outcomes):,} trials were not absorbed within steps={most_steps}. The probability "
            "counts them as failures, and the upper end of its interval as fixations. The times leave them out, "
            f"and so may be too short. {advice}"
        )
    if lattice.game.graph_varies:
        yield "All trials were on the one random graph that this seed draws. Other seeds draw other graphs."
    players = lattice.players
    if (
        len(players.rules) > 1
        and players.mixing in ("structural", "adaptive")
        and players.start_rules is None
    ):
        yield "All trials began with the one placement of rules that this seed draws."


def _mean(times: Array) -> float | None:
    return float(times.mean()) if len(times) else None


def _mean_interval(times: Array) -> Interval | None:
    """Returns Student's 95% interval of the mean time, cut off at 0."""
    from scipy import stats

    if len(times) < 2:
        return None
    margin = stats.t.ppf(0.975, len(times) - 1) * times.std(ddof=1) / np.sqrt(len(times))
    return max(float(times.mean() - margin), 0.0), float(times.mean() + margin)
