"""The rules of the nose-poke task, compiled, over a batch of episodes.

`sides[episode, seat]` is one agent's side of the arena, and what happened there in the last step.
"""

import numpy as np

from coop_envs.core.arrays import Array, Record
from coop_envs.jit.kernels import kernel
from coop_envs.jit.streams import below, uniform
from coop_envs.nose_poke.settings import Game

UP, RIGHT, DOWN, LEFT, STAY = range(5)
ACTIONS = 5
COOPERATIVE, INDEPENDENT, UNILATERAL = range(3)
LONGEST_PAUSE = 3
NO_POKE = -1
EVENTS = ("poked", "drank", "synchronized", "correct", "missed")

SIDE = np.dtype(
    [
        ("key", "u8"),  # the key of the random stream that draws this side's start and trials
        ("reward", "f8"),
        ("trial", "i4"),
        ("steps", "i4"),
        ("pause", "i2"),  # steps left of the pause after a drink
        ("next_pause", "i2"),
        ("poke_age", "i2"),  # steps since the poke that awaits the partner's, or NO_POKE
        *((name, "i1") for name in ("row", "col", "poke_row", "poke_col", "water_row", "water_col")),
        ("action", "i1"),
        *((name, "?") for name in ("water_ready", "on_port", *EVENTS)),
    ],
    align=True,
)

RULES = np.dtype(
    [
        *((name, "f8") for name in ("step_reward", "poke_reward", "drink_reward", "miss_reward")),
        *((name, "i8") for name in ("condition", "window", "rows", "columns", "see_partner", "unmotivated")),
        ("fixed_trials", "i8", 2),  # how many of `trials` each seat has; 0 draws them at random
    ]
)


def pack(game: Game) -> Array:
    """Returns the settings in the form that the kernels read, which is an array of one `RULES` record."""
    conditions = {"cooperative": COOPERATIVE, "independent": INDEPENDENT, "unilateral": UNILATERAL}
    rules = np.zeros(1, RULES)
    for name, value in game.model_dump(exclude={"max_cycles"}).items():
        rules[name] = conditions[value] if name == "condition" else value
    return rules


@kernel
def _place_ports(rules: Record, side: Record, seat: int, trials: Array) -> None:
    """Sets a side's ports and pause for its present trial, from the fixed `trials` if any, or else at random."""
    if rules.fixed_trials[seat]:
        trial = trials[seat, side.trial % rules.fixed_trials[seat]]
        side.poke_row, side.poke_col, side.water_row, side.water_col, side.next_pause = trial
        return
    half, counter = rules.rows // 2, 2 + 5 * side.trial
    side.poke_row = below(side.key, counter, half - 1)
    side.poke_col = below(side.key, counter + 1, rules.columns)
    side.water_row = half + below(side.key, counter + 2, rules.rows - half)
    side.water_col = below(side.key, counter + 3, rules.columns)
    side.next_pause = below(side.key, counter + 4, LONGEST_PAUSE + 1)


@kernel
def begin(packed: Array, sides: Array, trials: Array) -> None:
    """Starts episodes on sides that are all zero except for their random keys. `packed` comes from `pack`."""
    rules = packed[0]
    for episode in range(len(sides)):
        for seat in range(2):
            side = sides[episode, seat]
            side.row = below(side.key, 0, rules.rows)
            side.col = below(side.key, 1, rules.columns)
            side.poke_age = NO_POKE
            side.action = STAY
            _place_ports(rules, side, seat, trials)


@kernel
def port_distance(side: Record) -> int:
    """Returns the number of moves from a side's agent to its poke port."""
    return int(abs(side.row - side.poke_row) + abs(side.col - side.poke_col))


@kernel
def _move(rules: Record, side: Record, seat: int, action: int, trials: Array) -> None:
    """Moves one side's agent unless it is pausing, and notes whether it pokes or drinks. A drink starts a new trial."""
    side.steps += 1
    side.action = action
    side.poked = side.drank = False
    if side.pause:
        side.pause -= 1
        side.reward = 0.0
        return
    side.row = min(max(side.row + (action == DOWN) - (action == UP), 0), rules.rows - 1)
    side.col = min(max(side.col + (action == RIGHT) - (action == LEFT), 0), rules.columns - 1)
    side.reward = rules.step_reward
    side.poked = port_distance(side) == 0 and not side.on_port
    if side.water_ready and side.row == side.water_row and side.col == side.water_col:
        side.drank, side.water_ready = True, False
        side.reward = rules.drink_reward
        side.pause = side.next_pause
        side.trial += 1
        _place_ports(rules, side, seat, trials)
    side.on_port = port_distance(side) == 0


@kernel
def _match_pokes(rules: Record, first: Record, second: Record) -> tuple[bool, bool]:
    """Ages both sides' pending pokes. Returns whether they now form a pair, and whether one has expired unanswered."""
    for side in (first, second):
        if side.poke_age != NO_POKE:
            side.poke_age += 1
        elif side.poked:
            side.poke_age = 0
    synchronized = first.poke_age != NO_POKE and second.poke_age != NO_POKE
    missed = not synchronized and max(first.poke_age, second.poke_age) == rules.window
    if synchronized or missed:
        first.poke_age = second.poke_age = NO_POKE
    return synchronized, missed


@kernel
def _earn_water(rules: Record, side: Record, earned: bool) -> bool:
    """Rewards a side that has earned water, unless it still has some waiting. Returns whether it was rewarded."""
    if earned and not side.water_ready:
        side.water_ready, side.reward = True, rules.poke_reward
        return True
    return False


@kernel
def _reward(rules: Record, first: Record, second: Record, synchronized: bool, missed: bool) -> bool:
    """Pays the pair by its condition, and returns whether the trial is correct."""
    if rules.condition == INDEPENDENT:
        _earn_water(rules, first, first.poked)
        _earn_water(rules, second, second.poked)
        return synchronized
    if missed:
        second.reward = rules.miss_reward
    if rules.condition == UNILATERAL:
        _earn_water(rules, first, first.poked)
        return _earn_water(rules, second, synchronized)
    if missed:
        first.reward = rules.miss_reward
    correct = synchronized and not first.water_ready and not second.water_ready
    if correct:
        first.reward = second.reward = rules.poke_reward
    if synchronized:
        first.water_ready = second.water_ready = True
    return correct


@kernel
def step(packed: Array, sides: Array, actions: Array, trials: Array) -> None:
    """Plays one step of every episode, in place. `actions` is indexed [episode, seat]."""
    rules = packed[0]
    for episode in range(len(sides)):
        first, second = sides[episode, 0], sides[episode, 1]
        _move(rules, first, 0, actions[episode, 0], trials)
        _move(rules, second, 1, actions[episode, 1], trials)
        synchronized, missed = _match_pokes(rules, first, second)
        correct = _reward(rules, first, second, synchronized, missed)
        for side in (first, second):
            side.synchronized, side.correct, side.missed = synchronized, correct, missed
        if rules.unmotivated:
            second.reward = 2 * uniform(~second.key, second.steps) - 1


@kernel
def _mark(rules: Record, observation: Array, slot: int, row: int, col: int) -> None:
    """Writes a tile into an observation as its tile number `slot`: a one-hot row, and then a one-hot column."""
    start = slot * (rules.rows + rules.columns)
    observation[start + row] = observation[start + rules.rows + col] = 1


@kernel
def observe(packed: Array, sides: Array) -> Array:
    """Returns each agent's view of five tiles: its own, its two ports, the partner's, and the partner's poke port."""
    rules = packed[0]
    observations = np.zeros((len(sides), 2, 5 * (rules.rows + rules.columns)), np.float32)
    for episode in range(len(sides)):
        for seat in range(2):
            side, partner, out = sides[episode, seat], sides[episode, 1 - seat], observations[episode, seat]
            _mark(rules, out, 0, side.row, side.col)
            _mark(rules, out, 1, side.poke_row, side.poke_col)
            _mark(rules, out, 2, side.water_row, side.water_col)
            if rules.see_partner:
                _mark(rules, out, 3, partner.row, partner.col)
                _mark(rules, out, 4, partner.poke_row, partner.poke_col)
    return observations
