"""Commons Harvest."""

from pathlib import Path

from coop_envs.harvest.batch import HarvestBatch
from coop_envs.harvest.players import Greedy, Restrained
from coop_envs.harvest.recipes import RECIPES
from coop_envs.harvest.settings import Game
from coop_envs.orchard.metrics import METRICS
from coop_envs.tasks.scenario import Scenario
from coop_envs.tasks.task import Task

TASK = Task(
    name="harvest",
    summary="Seven agents share an orchard, in which apples regrow only near other apples",
    settings=Game,
    rules=HarvestBatch,
    players={"restrained": Restrained(), "greedy": Greedy()},
    defector="greedy",
    scenarios=(
        Scenario("restrained", "The others spare apples that have few neighbours", partners="restrained"),
        Scenario("greedy", "The others eat every apple", partners="greedy"),
        Scenario(
            "one_greedy", "One greedy player among restrained ones", seats={"greedy": 1, "restrained": 5}
        ),
        Scenario("greedy_visitor", "Six focal players meet a greedy one", seats={"greedy": 1}, focal=6),
        Scenario("random", "The others act at random", partners="random"),
    ),
    metrics=METRICS,
    recipes=RECIPES,
    pretrained=Path(__file__).with_name("pretrained"),
)
