"""All that is measured for one pair of agents: its recording, the interventions and the ablations."""

from collections.abc import Sequence
from typing import Any

from coop_envs.nose_poke import Game, Network, Recording, load_agents, record
from coop_studies.jobs import Result
from coop_studies.nose_poke import measures
from coop_studies.nose_poke.ablation import ablation_curves
from coop_studies.nose_poke.measures import Measures

STEPS = 500


def study_pair(agents: Sequence[Network], game: Game, seed: int) -> tuple[Recording, Measures]:
    game = game.changed({"max_cycles": STEPS})
    recording = record(agents, game=game, seed=seed)
    found = measures.measure(recording, seed)
    ports = [[game.rows // 4 - 1, game.columns // 2], [game.rows - 2, (game.columns - 1) // 2]]
    measures.add_position_map(record(agents, game=game, seed=seed, ports=ports), found)
    hidden = measures.performance(record(agents, game=game, seed=seed, hide_partner=True), seed)
    found.put(**{f"hidden_{name}": hidden[name] for name in ("correct", "missed", "drinks")})
    if found.units and game.condition != "independent":
        curves = ablation_curves(agents, found.units, recording.flat("activity"), game, seed)
        found.put(**{f"ablation_{kind}": curve for kind, curve in curves.items()})
    return recording, found


def pair_job(source: str, game: dict[str, Any], seed: int) -> Result:
    return dict(study_pair(load_agents(source), Game(**game), seed)[1])


def performance_job(source: str, game: dict[str, Any], seed: int) -> Result:
    return dict(
        measures.performance(
            record(load_agents(source), game=Game(**game, max_cycles=STEPS), seed=seed), seed
        )
    )
