"""The lattice dilemma's scenarios. No agent is trained for this task, so all are held out."""

from typing import Self

from pydantic import Field, model_validator

from coop_envs.lattice_pd.settings import Players
from coop_envs.scenario import Scenario
from coop_envs.settings import MAX_STEPS


class Cast(Players):
    warm_up: int = Field(0, ge=0, le=MAX_STEPS, description="Steps that the background first plays by itself")
    defectors: bool = Field(False, description="Everyone always defects, and no one learns")

    @model_validator(mode="after")
    def _defectors_have_no_settings(self) -> Self:
        defaults = {name: field.default for name, field in type(self).model_fields.items()}
        if self.defectors and dict(self) != {**defaults, "defectors": True}:
            raise ValueError("defectors have no other settings")
        return self


def _scenario(name: str, description: str, **cast: object) -> Scenario:
    return Scenario(name=name, description=description, held_out=True, cast=Cast(**cast))


SCENARIOS = (
    _scenario("tit_for_tat", "Everyone repeats a random neighbour's last action", tft_share=1),
    _scenario("q_learners", "Q-learners who have played 100,000 steps", tft_share=0, warm_up=100_000),
    _scenario("defectors", "Everyone always defects", defectors=True),
    _scenario("structural", "Half are Q-learners and half TFT, after 100,000 steps", warm_up=100_000),
    _scenario(
        "probabilistic",
        "Everyone draws a mode each step, after 10,000",
        mixing="probabilistic",
        warm_up=10_000,
    ),
    _scenario(
        "adaptive", "Everyone changes mode when worse off, after 10,000", mixing="adaptive", warm_up=10_000
    ),
)
