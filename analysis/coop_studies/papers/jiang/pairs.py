"""All that is measured for one pair of agents: its recording, the interventions and the ablations."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from coop_envs.agents.coding import Inputs, Outputs
from coop_envs.agents.network import Network, weight_shapes
from coop_envs.game.players import Player
from coop_envs.nose_poke import Game, NosePokeBatch, Recording, load_agents, record
from coop_studies.papers.jiang import measures
from coop_studies.papers.jiang.ablation import ablation_curves
from coop_studies.papers.jiang.measures import Measures
from coop_studies.work.workers import Result

STEPS = 500
REVISION = 2
"""Raise it whenever `study_pair` gives other results, so that a resumed study does not use those that it kept."""


def study_pair(agents: Sequence[Player], game: Game, seed: int) -> tuple[Recording, Measures]:
    """Records a pair, and returns the recording and its measures, with those of the interventions and ablations."""
    game = game.changed({"max_cycles": STEPS})
    recording = record(agents, game=game, seed=seed)
    results = measures.measure(recording, seed)
    ports = [[game.rows // 4 - 1, game.columns // 2], [game.rows - 2, (game.columns - 1) // 2]]
    measures.add_position_map(record(agents, game=game, seed=seed, ports=ports), results)
    hidden = measures.performance(record(agents, game=game, seed=seed, hide_partner=True), seed)
    results.put(**{f"hidden_{name}": hidden[name] for name in ("correct", "missed", "drinks")})
    if results.units and not all(agent.can_be_silenced for agent in agents):
        results.gaps["ablations"] = "these players have no method silenced()"
    elif results.units and game.condition != "independent":
        curves = ablation_curves(agents, results.units, recording.flat("activity"), game, seed)
        results.put(**{f"ablation_{kind}": curve for kind, curve in curves.items()})
    return recording, results


def untrained_performance(game: Game, seed: int) -> Measures:
    """Returns the performance of a pair with the random weights from which training starts."""
    rng = np.random.default_rng(seed)
    _, observation, action = NosePokeBatch.spaces(game)
    inputs, outputs = Inputs.of(observation), Outputs.of(action)
    shapes = weight_shapes("rnn", inputs, 256, outputs)
    limits = {name: shapes[name.replace("bias", "weight")][1] ** -0.5 for name in shapes}
    weights = [{n: rng.uniform(-limits[n], limits[n], shapes[n]) for n in shapes} for _ in range(2)]
    agents = [Network(drawn, inputs, outputs) for drawn in weights]
    return measures.performance(record(agents, game=game.changed({"max_cycles": STEPS}), seed=seed), seed)


def untrained_job(seed: int) -> Result:
    return dict(untrained_performance(Game(), seed))


def pair_job(source: str, game: dict[str, Any], seed: int) -> Result:
    """Returns all the measures of the agents in `source`, a folder or a shipped name, with these game settings."""
    return dict(study_pair(load_agents(source), Game(**game), seed)[1])


def performance_job(source: str, game: dict[str, Any], seed: int) -> Result:
    """Returns only the performance of the agents in `source`, a folder or a shipped name, with these game settings."""
    recording = record(load_agents(source), game=Game(**game, max_cycles=STEPS), seed=seed)
    return dict(measures.performance(recording, seed))
