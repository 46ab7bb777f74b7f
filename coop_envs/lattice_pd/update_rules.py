"""The built-in update rules. Each is written as a user would write it, and goes through `compile_afresh`."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from coop_envs.core.errors import InputError
from coop_envs.core.settings import check_count
from coop_envs.user_code.plugins import is_function_of, parameters_of

if TYPE_CHECKING:
    from coop_envs.lattice_pd.view import Me

MAX_CELLS = 1000
MAX_STATES = 100_000


@dataclass(frozen=True)
class Rule:
    """How a player picks its next action. A plain function of `me` stands for `Rule(function)`.

    Further arguments of its functions are named parameters if their defaults are numbers. Each is a setting.

    Args:
        choose: A function from `me`, the player, to its action: 0 or False defects, and 1 or True cooperates.
        learn: Called with `me` after each round or, in asynchronous updating, at the start of the player's next
            turn. It returns nothing.
        memory: The first value of each cell that `me.recall` and `me.remember` reach.
        states: The rows of the table that `me.value` and `me.set_value` reach, whose entries start uniform on
            [0, 1). With "observations", there is one for each value of `me.state`.
        name: The rule's name in measures and messages. By default, it is that of `choose`.
        imitates: A promise that `choose` returns the player's own or a neighbour's last action. A run can then
            stop once all neighbours agree, and the rule can play in fixation trials.
    """

    holds_users_code: ClassVar[bool] = True
    """This makes a run's folder identify a rule by its functions, and not by its class."""

    choose: Callable[[Me], Any]
    learn: Callable[[Me], None] | None = None
    _: KW_ONLY
    memory: tuple[float, ...] = (0.0, 0.0, 0.0, 0.0)
    states: int | Literal["observations"] = 0
    name: str | None = None
    imitates: bool = False

    def __post_init__(self) -> None:
        if not is_function_of(self.choose, 1) or not (self.learn is None or is_function_of(self.learn, 1)):
            raise InputError(
                "a rule is a plain function of (me), a partial of one, or a Rule of such functions"
            )
        listed = isinstance(self.memory, tuple | list) and len(self.memory) <= MAX_CELLS
        if not listed or not all(isinstance(cell, Real) and not math.isnan(cell) for cell in self.memory):
            raise InputError(
                f"a rule's memory lists the first values of up to {MAX_CELLS} cells, as numbers such as (0, 0.5)"
            )
        if self.states != "observations":
            check_count("a rule's states", self.states, 0, MAX_STATES)
        if not self.imitates:
            # The class's default serves, so the digest by which a stored sweep knows this rule stays the same.
            object.__delattr__(self, "imitates")

    @property
    def parameters(self) -> tuple[dict[str, float], dict[str, float]]:
        """The defaults of the named parameters of `choose`, and of `learn`."""
        return parameters_of(self.choose, 1), parameters_of(self.learn, 1) if self.learn else {}


def tit_for_tat(me: Me) -> int:
    """Repeats a random neighbour's last action (Sheng et al. 2024, after Axelrod and Hamilton 1981)."""
    if me.many:
        return me.neighbour_action(int(me.chance * me.degree))
    return int(me.chance * me.degree < me.cooperators)


def fermi(me: Me) -> int:
    """Copies a random neighbour, the more likely the better that one did (Szabo and Toke 1998).

    Its source updates asynchronously, which is not the default.
    """
    other = int(me.chance * me.degree)
    lead = (me.payoff - me.neighbour_payoff(other)) / me.temperature
    draw = me.random(0)
    hopeless = draw * (2 + lead) >= 1  # exp(lead) is at least 1 + lead, so it need not be worked out
    if (me.neighbour_action(other) == me.action) | hopeless:
        return me.action
    return me.neighbour_action(other) if draw * (1 + math.exp(lead)) < 1 else me.action


def imitate_best(me: Me) -> int:
    """Copies the best neighbour, and keeps its own action on a tie (Nowak and May 1992)."""
    best_alike = me.payoff
    best_unlike = -math.inf
    for other in range(me.degree):
        if me.neighbour_action(other) == me.action:
            best_alike = max(best_alike, me.neighbour_payoff(other))
        else:
            best_unlike = max(best_unlike, me.neighbour_payoff(other))
    changes = best_unlike > best_alike + me.tie
    if me.many:
        return _best_unlike(me, best_unlike - me.tie) if changes else me.action
    return me.action ^ changes


def _best_unlike(me: Me, least_payoff: float) -> int:
    """Returns the action of a random one of the neighbours who play another action, and get at least this payoff."""
    action, seen = me.action, 0
    for other in range(me.degree):
        if me.neighbour_action(other) != me.action and me.neighbour_payoff(other) >= least_payoff:
            seen += 1
            if me.random(other) * seen < 1:
                action = me.neighbour_action(other)
    return action


def death_birth(me: Me, selection: float = 0.1) -> int:
    """Dies, and is replaced by a neighbour's offspring, in proportion to fitness (Ohtsuki et al. 2006).

    Fitness is `1 - selection + selection * payoff`. If every neighbour's is 0, each has the same chance.
    """
    total = 0.0
    for other in range(me.degree):
        total += 1 - selection + selection * me.neighbour_payoff(other)
    left = me.chance * total
    for other in range(me.degree):
        left -= 1 - selection + selection * me.neighbour_payoff(other)
        if left < 0:
            return me.neighbour_action(other)
    return me.neighbour_action(int(me.chance * me.degree))


def win_stay_lose_shift(me: Me) -> int:
    """Repeats its action if a random neighbour cooperated, and else changes it (Nowak and Sigmund 1993)."""
    won = me.chance * me.degree < me.cooperators
    return me.action if won else 1 - me.action


def cooperate(me: Me) -> int:
    """Always cooperates, as the zealots of Masuda (2012) do."""
    return 1


def defect(me: Me) -> int:
    """Always defects, which is the one-shot dilemma's equilibrium (Axelrod and Hamilton 1981)."""
    return 0


def _best_action(me: Me, state: int) -> bool:
    return me.value(state, 1) > me.value(state, 0)


def _epsilon_greedy(me: Me, best: bool) -> bool:
    """Returns the action `best`, or with chance `epsilon` a random one."""
    toss = me.chance + 2.0**-32 <= me.epsilon / 2  # below the half, rounded down to the grain of `chance`
    return toss | (best & (me.chance >= me.epsilon))


def _update_value(me: Me, before: int, after: int) -> None:
    """Makes the Q-learning update from state `before` to `after`, for the action played, whichever rule chose it."""
    target = me.payoff + me.gamma * max(me.value(after, 0), me.value(after, 1))
    old = me.value(before, me.action)
    me.set_value(before, me.action, old + me.alpha * (target - old))


def q_learning(me: Me) -> bool:
    """Epsilon-greedy Q-learning (Watkins and Dayan 1992), on the states of Sheng et al. (2024)."""
    return _epsilon_greedy(me, me.recall(0) > 0 if me.just_learned else _best_action(me, me.state))


def _q_learn(me: Me) -> None:
    """Updates the table, and remembers by how much cooperation now leads, which spares `q_learning` a look-up."""
    _update_value(me, me.last_state, me.state)
    me.remember(0, me.value(me.state, 1) - me.value(me.state, 0))


def q_learning_on(state: Callable[[Me], int], states: int, name: str | None = None) -> Rule:
    """Makes a rule that does epsilon-greedy Q-learning on a state of your own.

    Args:
        state: A function from `me`, the player, to a whole number from 0 to `states - 1`.
        states: The number of states.
        name: The rule's name in measures and messages. By default, it is that of the function.

    Returns:
        A rule for the setting `rules`, such as `q_learning_on(lambda me: me.action, 2, "last_action")`.
    """
    if not is_function_of(state, 1):
        raise InputError("a state is a plain function of (me)")

    def choose(me: Me) -> bool:
        me.remember(0, state(me))
        return _epsilon_greedy(me, _best_action(me, state(me)))

    def learn(me: Me) -> None:
        _update_value(me, int(me.recall(0)), state(me))

    return Rule(choose, learn, memory=(0,), states=states, name=name or getattr(state, "__name__", "state"))


RULES = {
    "q_learning": Rule(q_learning, _q_learn, memory=(0,), states="observations"),
    "tit_for_tat": Rule(tit_for_tat, memory=(), imitates=True),
    "fermi": Rule(fermi, memory=(), imitates=True),
    "imitate_best": Rule(imitate_best, memory=(), imitates=True),
    "death_birth": Rule(death_birth, memory=(), imitates=True),
    "win_stay_lose_shift": Rule(win_stay_lose_shift, memory=()),
    "cooperate": Rule(cooperate, memory=()),
    "defect": Rule(defect, memory=()),
}
READERS = {"alpha": "q_learning", "gamma": "q_learning", "epsilon": "q_learning", "temperature": "fermi"}
"""Maps each setting that a rule can read to the built-in rule that reads it."""
SOURCE_UPDATING = {"fermi": "asynchronous", "imitate_best": "synchronous"}
"""Maps each rule whose published results are known to depend on the updating to the updating of its paper."""
