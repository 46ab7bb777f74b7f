"""The matrix game."""

from pathlib import Path

from coop_envs.matrix_game.batch import MatrixBatch
from coop_envs.matrix_game.players import PLAYERS
from coop_envs.matrix_game.settings import RECIPES, Game
from coop_envs.tasks.scenario import Scenario
from coop_envs.tasks.task import RETURN_PER_STEP, Metric, Task

TASK = Task(
    name="matrix-game",
    summary="The iterated prisoner's dilemma, stag hunt, chicken, or any payoff matrix",
    settings=Game,
    rules=MatrixBatch,
    players=PLAYERS,
    defector="defector",
    scenarios=(
        Scenario(
            "tit_for_tat",
            "Cooperates first, and then copies its partner's last action",
            partners="tit_for_tat",
        ),
        Scenario("cooperator", "Always cooperates", partners="cooperator"),
        Scenario("defector", "Always defects", partners="defector"),
        Scenario("grim", "Cooperates until its partner defects, and then always defects", partners="grim"),
        Scenario(
            "win_stay_lose_shift",
            "Cooperates first, and after each round in which both acted alike",
            partners="win_stay_lose_shift",
        ),
        Scenario("random", "Cooperates half of the time", partners="random"),
        Scenario(
            "noisy_tit_for_tat",
            "Tit-for-Tat that acts at random in a fifth of its rounds",
            partners="tit_for_tat:erratic=0.2",
        ),
        Scenario("selfish", "Pretrained selfish learners", partners="matrix_selfish_10,matrix_selfish_11"),
        Scenario("team", "Pretrained learners who shared rewards", partners="matrix_team_10,matrix_team_11"),
        Scenario(
            "aligned", "Pretrained with Advantage Alignment", partners="matrix_aligned_10,matrix_aligned_11"
        ),
    ),
    metrics=(
        RETURN_PER_STEP,
        Metric("cooperation", "Cooperation", (0.0, 1.0), lambda means: means["cooperated"] / means["steps"]),
    ),
    recipes=RECIPES,
    pretrained=Path(__file__).with_name("pretrained"),
)
