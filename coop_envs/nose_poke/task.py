"""The nose-poke task."""

from collections.abc import Mapping
from pathlib import Path

from coop_envs.nose_poke.batch import NosePokeBatch
from coop_envs.nose_poke.players import Hasty, Replayed, Waiter
from coop_envs.nose_poke.recording import Recording
from coop_envs.nose_poke.settings import FIRST_STAGE, NAME, RECIPES, Game
from coop_envs.tasks.scenario import Scenario
from coop_envs.tasks.task import Metric, Stage, Task


def correct_ratio(means: Mapping[str, float]) -> float:
    """Returns the share of trials that were correct, given the mean count of each event in an episode."""
    trials = means["correct"] + means["missed"]
    return means["correct"] / trials if trials else 0.0


TASK = Task(
    name=NAME,
    summary="Two agents earn water by poking in synchrony (Jiang et al.)",
    settings=Game,
    rules=NosePokeBatch,
    players={"waiter": Waiter(), "hasty": Hasty(), "replayed": Replayed()},
    scenarios=(
        Scenario("waiter", "A patient partner, who waits beside its port", partners="waiter", held_out=False),
        Scenario("hasty", "A partner who never waits", partners="hasty"),
        Scenario("slow_waiter", "A waiter who idles on a quarter of its steps", partners="waiter:idle=0.25"),
        Scenario(
            "erratic_waiter",
            "A waiter who acts at random on a fifth of its steps",
            partners="waiter:erratic=0.2",
        ),
        Scenario("replayed", "A partner who pokes at recorded times, and cannot react", partners="replayed"),
        Scenario(
            "strangers", "The twelve agents of pair_0 to pair_5", partners=[f"pair_{n}" for n in range(6)]
        ),
    ),
    metrics=(
        Metric("correct_ratio", "Correct ratio", (0.0, 1.0), correct_ratio),
        Metric("correct", "Correct trials", headline=False),
        Metric("missed", "Missed trials", headline=False),
    ),
    recipes=RECIPES,
    stages=(Stage("independent", FIRST_STAGE), Stage("cooperative")),
    pretrained=Path(__file__).with_name("pretrained"),
    recording=Recording,
    long_episode=500,
)
