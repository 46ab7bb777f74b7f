"""What a nose-poke run's report has beyond that of any task."""

from collections.abc import Sequence
from typing import Any

from coop_envs.agents.network import Network
from coop_envs.running.run import Run
from coop_studies.reporting.report import Report


def add_to_report(report: Report, run: Run, agents: Sequence[Network]) -> dict[str, Any]:
    """Explains the animation of the episode, and returns the run's condition for its summary."""
    condition = agents[0].game.condition
    report.text(
        "Squares are poke ports, filled while a poke waits for its answer. Rings are water ports, filled when the "
        f"water is ready. The scores and the episode are from the {condition} condition. In the independent stage, any "
        "poke earns water. A recurrent norm near 0 means a lost memory."
    )
    return {"condition": condition}
