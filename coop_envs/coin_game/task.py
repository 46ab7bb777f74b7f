"""The Coin Game."""

from collections.abc import Mapping
from pathlib import Path

from coop_envs.coin_game.batch import CoinBatch
from coop_envs.coin_game.players import Cooperator, Defector, Reciprocator
from coop_envs.coin_game.settings import RECIPES, Game
from coop_envs.tasks.scenario import Scenario
from coop_envs.tasks.task import RETURN_PER_STEP, Metric, Task


def coins_per_step(means: Mapping[str, float]) -> float:
    return (means["took_own"] + means["took_other"]) / means["steps"]


def own_coin_share(means: Mapping[str, float]) -> float:
    coins = means["took_own"] + means["took_other"]
    return means["took_own"] / coins if coins else 0.0


TASK = Task(
    name="coin-game",
    summary="Two agents collect coins, and each loses when the other takes its colour",
    settings=Game,
    rules=CoinBatch,
    players={"cooperator": Cooperator(), "defector": Defector(), "reciprocator": Reciprocator()},
    defector="defector",
    scenarios=(
        Scenario("reciprocator", "Takes its partner's coins only to get even", partners="reciprocator"),
        Scenario("cooperator", "Takes its own coins, and avoids its partner's", partners="cooperator"),
        Scenario("defector", "Takes every coin that it can", partners="defector"),
        Scenario("random", "Moves at random", partners="random"),
        Scenario("selfish", "Pretrained selfish learners", partners="coin_selfish_20,coin_selfish_21"),
        Scenario("team", "Pretrained learners who shared rewards", partners="coin_team_20,coin_team_21"),
        Scenario(
            "aligned", "Pretrained with Advantage Alignment", partners="coin_aligned_20,coin_aligned_21"
        ),
    ),
    metrics=(
        RETURN_PER_STEP,
        Metric("own_coin_share", "Share of own coins", (0.0, 1.0), own_coin_share),
        # Random play also returns 0 with half its coins its own: this tells it from defection.
        Metric("coins_per_step", "Coins taken per step", (0.0, 1.0), coins_per_step),
    ),
    recipes=RECIPES,
    pretrained=Path(__file__).with_name("pretrained"),
)
