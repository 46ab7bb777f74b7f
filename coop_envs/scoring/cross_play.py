"""Cross-play: the return of each agent beside each partner."""

from collections.abc import Sequence

import numpy as np

from coop_envs.agents.policies import make_player, trained_game
from coop_envs.core.arrays import Array
from coop_envs.core.settings import GameSettings, check_count, check_seed
from coop_envs.game.players import Policy
from coop_envs.game.seating import seating_with_partners
from coop_envs.game.teams import focal_seat, with_teammates
from coop_envs.scoring.rollout import play_totals
from coop_envs.tasks.registry import TaskLike, find_task


def cross_play(
    task: TaskLike,
    agents: Sequence[Policy],
    partners: Sequence[Policy] | None = None,
    episodes: int = 10,
    game: GameSettings | None = None,
    seed: int = 0,
) -> Array:
    """Plays each agent beside each partner, who takes all the other seats.

    Where the seats differ, everyone keeps the seat that it trained in: the agent joins the partner's team, which is
    made of the partner's neighbours in the list.

    Args:
        task: A task, its name, or `FILE.py:NAME`.
        agents: The policies to score, in any form that `make_player` takes.
        partners: The policies that they meet. By default, the agents themselves.
        episodes: The number of episodes for each agent and partner.
        game: The game's settings. By default, those that the agents trained in, with the task's long episodes.
        seed: The seed of the games and the players.

    Returns:
        The agents' returns, indexed [agent, partner, episode].

    Example:
        >>> import coop_envs
        >>> coop_envs.cross_play("matrix-game", ["tit_for_tat", "defector"], episodes=3).shape
        (2, 2, 3)
    """
    task = find_task(task)
    focal = [make_player(task, agent) for agent in agents]
    others = focal if partners is None else [make_player(task, partner) for partner in partners]
    partner_of_episode = np.arange(len(others)).repeat(check_count("episodes", episodes, 1, 100_000))
    game = game or trained_game(task, [*focal, *others], task.long_episode)
    seats = task.rules.checked_spaces(game).seats
    others = with_teammates(others, game, seats)
    rng = np.random.default_rng(check_seed(seed))
    returns = []
    for agent in focal:
        seat = check_count("an agent's seat", focal_seat(agent, game), 0, seats - 1)
        seating = seating_with_partners(1 + partner_of_episode, seats, [seat], 0)
        returns.append(play_totals(task, game, [agent, *others], seating, rng)["return"][:, seat])
    return np.reshape(returns, (len(focal), len(others), episodes))
