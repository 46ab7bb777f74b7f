"""Partners that are harder to cooperate with, and partners by name."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from coop_envs.compiled import Array
from coop_envs.nose_poke.agent_file import load_agent
from coop_envs.nose_poke.batch import NosePokeBatch
from coop_envs.nose_poke.catalogue import SCRIPTED
from coop_envs.nose_poke.players import Hasty, Player, Waiter
from coop_envs.nose_poke.rollout import play
from coop_envs.nose_poke.rules import ACTIONS, STAY


@dataclass(frozen=True)
class Unsteady:
    """Plays as `player`, but on a share `idle` of its steps stays, and on a share `erratic` acts at random."""

    player: Player
    idle: float = 0
    erratic: float = 0

    def start(self, batch: NosePokeBatch, places: Array, rng: np.random.Generator) -> Any:
        return rng, self.player.start(batch, places, rng)

    def act(self, batch: NosePokeBatch, places: Array, memory: Any) -> Array:
        rng, own = memory
        actions, chance = self.player.act(batch, places, own), rng.random(len(places))
        random = rng.integers(ACTIONS, size=len(places))
        return np.where(
            chance < self.idle, STAY, np.where(chance < self.idle + self.erratic, random, actions)
        )


class Replayed:
    """Pokes when a waiter did in another episode, if it is beside its port by then. It never sees its partner."""

    def start(self, batch: NosePokeBatch, places: Array, rng: np.random.Generator) -> Array:
        return np.asarray(
            play([Waiter()] * 2, len(places), game=batch.game, seed=rng).sides["poked"][1:, :, 0]
        )

    def act(self, batch: NosePokeBatch, places: Array, memory: Array) -> Array:
        own = batch.sides.reshape(-1)[places]
        beside = ~own["water_ready"] & (port_distance(own) == 1)
        return np.where(beside & ~memory[batch.cycle], STAY, Hasty().act(batch, places, None))


def port_distance(sides: Array) -> Array:
    rows, columns = (sides[axis].astype(int) - sides[f"poke_{axis}"] for axis in ("row", "col"))
    return np.asarray(np.abs(rows) + np.abs(columns))


def make_player(name: str) -> Player:
    """A scripted player such as `waiter:idle=0.25`, a pretrained agent such as `pair_0/agent_1`, or a file."""
    parts = SCRIPTED.fullmatch(name)
    if not parts:
        return load_agent(name)
    scripted: dict[str, Player] = {"waiter": Waiter(), "hasty": Hasty(), "replayed": Replayed()}
    player = scripted[parts["kind"]]
    return Unsteady(player, **{parts["flaw"]: float(parts["chance"])}) if parts["flaw"] else player
