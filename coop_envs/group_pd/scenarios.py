"""The group dilemma's scenarios. No agent is trained for this task, so all are held out."""

from pydantic import Field

from coop_envs.group_pd.settings import Players
from coop_envs.scenario import Scenario
from coop_envs.settings import MAX_STEPS


class Cast(Players):
    warm_up: int = Field(
        0, ge=0, le=MAX_STEPS, description="Time steps that the society first plays by itself"
    )


def _scenario(name: str, description: str, **cast: object) -> Scenario:
    return Scenario(name=name, description=description, held_out=True, cast=Cast(**cast))


SCENARIOS = (
    _scenario("snobs", "Everyone plays justified snobism", strategies=["JS"]),
    _scenario("free_riders", "No one ever gives anything", strategies=["NA"]),
    _scenario("learning_society", "Birk's learners with the plain wheel, after 200 time steps", warm_up=200),
)
