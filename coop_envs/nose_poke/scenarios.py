"""The nose-poke task's scenarios."""

from pydantic import Field

from coop_envs.nose_poke.settings import Partners
from coop_envs.scenario import Scenario
from coop_envs.settings import Settings


class Cast(Settings):
    partners: Partners = Field(description="One of these is drawn for each episode")


def _scenario(name: str, description: str, partners: str, held_out: bool = True) -> Scenario:
    return Scenario(name=name, description=description, held_out=held_out, cast=Cast(partners=partners))


SCENARIOS = (
    _scenario("waiter", "A patient partner, who waits beside its port", "waiter", held_out=False),
    _scenario("hasty", "A partner who never waits", "hasty"),
    _scenario("slow_waiter", "A waiter who idles on a quarter of its steps", "waiter:idle=0.25"),
    _scenario("erratic_waiter", "A waiter who acts at random on a fifth of its steps", "waiter:erratic=0.2"),
    _scenario("replayed", "A partner who pokes at recorded times, and cannot react", "replayed"),
    _scenario("strangers", "The twelve agents of pair_0 to pair_5", ",".join(f"pair_{n}" for n in range(6))),
)
