"""Each agent beside each partner."""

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
    """Each agent's return beside each partner, indexed [agent, partner, episode].

    The partner takes all the other seats. Where the seats differ, everyone keeps the seat that it trained in: the
    agent joins the partner's team, which is made of the partner's neighbours in the list.

    Args:
        task: A task, its name, or `FILE.py:NAME`.
        agents: Anything that `make_player` takes.
        partners: By default, the agents themselves.
        episodes: For each meeting.
        game: The settings. By default, those that the agents trained in, with the task's long episodes.
        seed: It repeats the matrix.
    """
    task = find_task(task)
    focal = [make_player(task, agent) for agent in agents]
    others = focal if partners is None else [make_player(task, partner) for partner in partners]
    chosen = np.arange(len(others)).repeat(check_count("episodes", episodes, 1, 100_000))
    game = game or trained_game(task, [*focal, *others], task.long_episode)
    seats = task.rules.checked_spaces(game).seats
    others = with_teammates(others, game, seats)
    rng = np.random.default_rng(check_seed(seed))
    returns = []
    for agent in focal:
        seat = check_count("an agent's seat", focal_seat(agent, game), 0, seats - 1)
        totals = play_totals(
            task, game, [agent, *others], seating_with_partners(1 + chosen, seats, [seat], 0), rng
        )
        returns.append(totals["return"][:, seat])
    return np.reshape(returns, (len(focal), len(others), episodes))
