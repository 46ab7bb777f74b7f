"""The rules of the lattice dilemma, compiled. Each pass is a plain loop that the compiler can vectorise.

An observation is `2 * cooperating neighbours + own last action`. With more than two strategies, all but
strategy 1 count there as not cooperating, and the players' actions are kept beside the observations.
"""

from typing import Any, NamedTuple

import numpy as np

from coop_envs.core.arrays import Array
from coop_envs.core.payoff_tables import parse_table
from coop_envs.jit.kernels import inlined, kernel
from coop_envs.jit.native import at
from coop_envs.jit.streams import draw_keys, uniform
from coop_envs.lattice_pd import graphs
from coop_envs.lattice_pd.game_settings import Game
from coop_envs.lattice_pd.graphs import Edges

DEFECT, COOPERATE = 0, 1


class Board(NamedTuple):
    """Who plays whom, and for what."""

    side: int  # the side of a torus with four neighbours, or 0 for any other structure
    degrees: Array
    first_edges: Array  # where each player's neighbours begin in `neighbours`
    neighbours: Array  # player 0's neighbours, then player 1's, and so on
    reward: float
    sucker: float
    temptation: float
    punishment: float
    synergy: float
    public_goods: bool
    self_play: bool
    average: bool
    action_noise: float
    table: Array  # the payoffs of more than two strategies, indexed [own, other's]; with two, it is empty


def make_board(game: Game, edges: Edges | None) -> Board:
    """Returns the game in the form that the kernels read. `edges` come from `edges_of`, and None means the torus."""
    if edges is None:
        degrees, neighbours = graphs.torus(game.size or 0, game.neighbourhood == "moore")
    else:
        degrees, neighbours = graphs.adjacency(edges)
    reward, sucker, temptation, punishment = game.payoffs
    return Board(
        side=(game.size or 0) if game.neighbourhood == "von_neumann" else 0,
        degrees=degrees,
        first_edges=np.cumsum(degrees, dtype=np.uint32) - degrees,
        neighbours=neighbours,
        reward=reward,
        sucker=sucker,
        temptation=temptation,
        punishment=punishment,
        synergy=game.synergy,
        public_goods=game.game == "public_goods",
        self_play=game.self_play,
        average=game.average_payoffs,
        action_noise=game.action_noise,
        table=parse_table(game.table) if game.strategies > 2 else np.zeros((0, 0)),
    )


def edges_of(game: Game, rng: np.random.Generator | None) -> Edges | None:
    """Returns the game's edges, or None for the torus. A random graph without a `graph_seed` is drawn from `rng`."""
    if not isinstance(game.graph, str):
        return game.graph  # type: ignore[no-any-return]
    seed = game.graph_seed
    if seed is None:
        assert rng
        seed = int(rng.integers(2**32))
    return graphs.draw(game.graph, game.nodes, game.degree, game.rewiring, seed)


def first_actions(game: Game, rng: np.random.Generator, episodes: int) -> Array:
    """Returns the actions that the setting `start` places before the first round, indexed [episode, player]."""
    shape = (episodes, game.players)
    if game.start == 0.5:
        return rng.integers(game.strategies, size=shape, dtype=np.uint8)
    if isinstance(game.start, float):
        return (rng.random(shape) < game.start).astype(np.uint8)
    if shares := game.start_shares:
        return rng.choice(len(shares), shape, p=np.divide(shares, sum(shares))).astype(np.uint8)
    if isinstance(game.start, tuple):
        return np.tile(np.array(game.start, np.uint8), (episodes, 1))
    actions = np.full(shape, game.start == "single_defector", np.uint8)
    actions[np.arange(episodes), _single_players(game, rng, episodes)] ^= 1
    return actions


def _single_players(game: Game, rng: np.random.Generator, episodes: int) -> Array | int:
    """Returns where the single cooperator or defector stands. On a graph, each episode may draw its own node."""
    if game.size:
        return (game.size // 2) * (game.size + 1)
    return rng.integers(game.players, size=episodes) if game.start_node is None else game.start_node


def noise_keys(game: Game, rng: np.random.Generator, episodes: int) -> Array:
    """Returns each episode's key for action noise. Without noise it draws nothing, so other draws do not shift."""
    return np.asarray(draw_keys(rng, episodes) if game.action_noise else np.zeros(episodes, np.uint64))


@inlined
def _edges(board: Board, player: int) -> range:
    """Returns a player's indices into `board.neighbours`. They are unsigned, which spares a check for negative ones."""
    first = np.uint64(board.first_edges[player])
    return range(first, first + np.uint64(board.degrees[player]))


@inlined
def _observe_span(actions: Any, observations: Any, first: int, last: int, up: int, down: int) -> None:
    """Writes the observations of a run of players on the torus. `up` and `down` are offsets to the adjacent rows."""
    for i in range(first, last):
        around = actions[i + up] + actions[i + down] + actions[i - 1] + actions[i + 1]
        observations[i] = 2 * np.uint8(around) + actions[i]


@inlined
def _observe_one(board: Board, actions: Any, observations: Any, player: int) -> None:
    cooperators = np.uint64(0)
    for edge in _edges(board, player):
        cooperators += actions[board.neighbours[edge]]
    observations[player] = cooperators + cooperators + actions[player]


@kernel
def observe(board: Board, action_array: Array, observation_array: Array) -> None:
    """Writes each player's observation, given every player's action."""
    actions = at(action_array.ctypes.data, np.uint8)
    observations = at(observation_array.ctypes.data, np.uint32)
    players = len(action_array)
    side = board.side
    if not side:
        for player in range(players):
            _observe_one(board, actions, observations, player)
        return
    last_row = players - side
    _observe_span(actions, observations, 1, side - 1, last_row, side)
    _observe_span(actions, observations, side, last_row, -side, side)
    _observe_span(actions, observations, last_row + 1, players - 1, -side, -last_row)
    for first in range(0, players, side):  # a row's two ends meet each other, not the next row
        up = -side if first else last_row
        down = side if first < last_row else -last_row
        last = first + side - 1
        around = actions[first + up] + actions[first + down] + actions[last] + actions[first + 1]
        observations[first] = 2 * around + actions[first]
        around = actions[last + up] + actions[last + down] + actions[last - 1] + actions[first]
        observations[last] = 2 * around + actions[last]


@inlined
def _pairwise(board: Board, cooperated: int, cooperators: float, games: float) -> float:
    """Returns a player's summed payoff from `games` two-player games, of which `cooperators` were with a cooperator."""
    with_cooperator = board.reward if cooperated else board.temptation
    with_defector = board.sucker if cooperated else board.punishment
    return cooperators * with_cooperator + (games - cooperators) * with_defector


@inlined
def _share_of_pot(board: Board, observations: Array, host: int) -> float:
    """Returns what each member gets from the public goods game of `host` and its neighbours."""
    contributions = (observations[host] >> 1) + (observations[host] & 1)
    return float(board.synergy * contributions / (board.degrees[host] + 1))


@inlined
def _payoff(board: Board, observations: Array, player: int) -> float:
    cooperated = observations[player] & 1
    if board.public_goods:
        games = board.degrees[player] + 1
        total = _share_of_pot(board, observations, player) - cooperated * games
        for edge in _edges(board, player):
            total += _share_of_pot(board, observations, board.neighbours[edge])
    else:
        games = np.int64(board.degrees[player]) + board.self_play
        cooperators = (observations[player] >> 1) + cooperated * board.self_play
        total = _pairwise(board, cooperated, float(cooperators), float(games))
    return float(total / games if board.average else total)


@inlined
def _is_plain(board: Board) -> bool:
    """Whether payoffs are plain sums of two-player games, so that the quicker `_plain_payoff` applies."""
    return not (board.public_goods or board.self_play or board.average)


@inlined
def _plain_payoff(board: Board, observation: int, degree: int) -> float:
    return _pairwise(board, observation & 1, float(observation >> 1), float(degree))


@kernel
def pay(board: Board, observations: Array, payoffs: Array) -> None:
    if not _is_plain(board):
        for player in range(len(observations)):
            payoffs[player] = _payoff(board, observations, player)
        return
    degrees = board.degrees
    for player in range(len(observations)):
        payoffs[player] = _plain_payoff(board, observations[player], degrees[player])


@inlined
def _pay_around(board: Board, observations: Array, payoffs: Array, player: int) -> None:
    payoffs[player] = _payoff(board, observations, player)
    for edge in _edges(board, player):
        payoffs[board.neighbours[edge]] = _payoff(board, observations, board.neighbours[edge])


@inlined
def flip(board: Board, observations: Array, payoffs: Array, player: int) -> None:
    """Changes one player's action, and updates every observation and payoff that depends on it."""
    observations[player] ^= 1
    change = 2 if observations[player] & 1 else -2
    edges = _edges(board, player)
    if _is_plain(board):
        payoffs[player] = _plain_payoff(board, observations[player], board.degrees[player])
        for edge in edges:
            other = board.neighbours[edge]
            observations[other] += change
            payoffs[other] = _plain_payoff(board, observations[other], board.degrees[other])
        return
    for edge in edges:
        observations[board.neighbours[edge]] += change
    _pay_around(board, observations, payoffs, player)
    if board.public_goods:  # the pots of the neighbours' groups have changed too
        for edge in edges:
            _pay_around(board, observations, payoffs, board.neighbours[edge])


@inlined
def slips(board: Board, key: np.uint64, counter: int) -> bool:
    """Whether noise flips this action."""
    return uniform(key, counter) < board.action_noise


@kernel
def play(
    board: Board, key: np.uint64, round_: int, actions: Array, observations: Array, payoffs: Array
) -> None:
    """Plays one round, and writes its observations and payoffs. Noise changes `actions` to those really played."""
    if board.action_noise:
        for player in range(len(actions)):
            actions[player] ^= slips(board, key, round_ * len(actions) + player)
    observe(board, actions, observations)
    pay(board, observations, payoffs)


@inlined
def with_noise(board: Board, key: np.uint64, counter: int, action: int) -> int:
    """Returns the action that is played among more than two strategies. Noise gives each other one the same chance."""
    draw = uniform(key, counter)
    if draw >= board.action_noise:
        return action + 0
    others = len(board.table) - 1
    return (action + 1 + min(int(draw / board.action_noise * others), others - 1)) % len(board.table)


@inlined
def _table_payoff(board: Board, actions: Array, player: int) -> float:
    action = actions[player]
    total = board.table[action, action] if board.self_play else 0.0
    for edge in _edges(board, player):
        total += board.table[action, actions[board.neighbours[edge]]]
    return float(total / (np.int64(board.degrees[player]) + board.self_play) if board.average else total)


@kernel
def settle(board: Board, actions: Array, observations: Array, payoffs: Array) -> None:
    """Writes the observations and payoffs that follow from actions among more than two strategies."""
    for player in range(len(actions)):
        seen = int(actions[player] == COOPERATE)
        for edge in _edges(board, player):
            seen += 2 * (actions[board.neighbours[edge]] == COOPERATE)
        observations[player] = seen
        payoffs[player] = _table_payoff(board, actions, player)


@inlined
def switch(
    board: Board, actions: Array, observations: Array, payoffs: Array, player: int, action: int
) -> None:
    """Does what `flip` does, among more than two strategies."""
    change = int(action == COOPERATE) - int(actions[player] == COOPERATE)
    actions[player] = action
    observations[player] += change
    payoffs[player] = _table_payoff(board, actions, player)
    for edge in _edges(board, player):
        other = board.neighbours[edge]
        observations[other] += 2 * change
        payoffs[other] = _table_payoff(board, actions, other)


@kernel
def play_many(
    board: Board, key: np.uint64, round_: int, actions: Array, observations: Array, payoffs: Array
) -> None:
    """Does what `play` does, among more than two strategies."""
    if board.action_noise:
        for player in range(len(actions)):
            actions[player] = with_noise(board, key, round_ * len(actions) + player, actions[player])
    settle(board, actions, observations, payoffs)


@kernel
def play_episodes(
    board: Board, keys: Array, round_: int, actions: Array, observations: Array, payoffs: Array
) -> None:
    """Plays one round of each episode. The arrays are indexed [episode, player]."""
    for episode in range(len(actions)):
        if len(board.table):
            play_many(board, keys[episode], round_, actions[episode], observations[episode], payoffs[episode])
        else:
            play(board, keys[episode], round_, actions[episode], observations[episode], payoffs[episode])
