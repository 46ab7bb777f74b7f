"""Cleanup."""

from pathlib import Path

from coop_envs.cleanup.batch import CleanupBatch
from coop_envs.cleanup.players import Cleaner, FreeRider, Helper
from coop_envs.cleanup.recipes import EASY, RECIPES
from coop_envs.cleanup.settings import Game
from coop_envs.orchard.metrics import CELLS_CLEANED, METRICS
from coop_envs.tasks.scenario import Scenario
from coop_envs.tasks.task import Stage, Task

TASK = Task(
    name="cleanup",
    summary="Seven agents eat apples, which grow only while some of them clean a river for no pay",
    settings=Game,
    rules=CleanupBatch,
    players={"helper": Helper(), "free_rider": FreeRider(), "cleaner": Cleaner()},
    defector="free_rider",
    scenarios=(
        Scenario("helper", "The others clean when the river is dirty, and eat otherwise", partners="helper"),
        Scenario("cleaner", "The others only clean", partners="cleaner"),
        Scenario("free_rider", "The others only eat", partners="free_rider"),
        Scenario("two_cleaners", "Two cleaners and four free riders", seats={"cleaner": 2, "free_rider": 4}),
        Scenario(
            "two_free_riders", "Five focal players meet two free riders", seats={"free_rider": 2}, focal=5
        ),
        Scenario("random", "The others act at random", partners="random"),
    ),
    metrics=(*METRICS, CELLS_CLEANED),
    recipes=RECIPES,
    pretrained=Path(__file__).with_name("pretrained"),
    stages=(Stage("easy", EASY), Stage("main", length="iterations")),
)
