"""Loads the agents that a run trained."""

from collections.abc import Sequence
from pathlib import Path

from coop_envs.agents.agent_file import load_agents
from coop_envs.game.players import Player
from coop_envs.running.run import Run


def run_agents(run: Run, folder: Path | None = None) -> Sequence[Player]:
    """Returns the run's final agents, or those in `folder`. The run's config supplies a user's own module class."""
    folder = folder or run.folder / "agents"
    if run.config is None:
        return load_agents(folder, run.task)
    from coop_training.trials.trained_modules import load_trained

    return load_trained(run, folder)
