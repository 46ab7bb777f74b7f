"""The agents of a run that trained a user's own RLModule, whose files hold only its tensors."""

from pathlib import Path
from typing import Any

from ray.rllib.utils.torch_utils import convert_to_torch_tensor

from coop_envs.agents.agent_file import load_agent
from coop_envs.agents.catalogue import agent_files
from coop_envs.agents.outside import weights_digest
from coop_envs.core.files import read_tensors
from coop_envs.core.settings import GameSettings, from_stored
from coop_envs.game.players import Player
from coop_envs.running.run import Run
from coop_training.configs import run_config
from coop_training.ppo.networks.module_player import ModulePlayer


class TrainedModule(ModulePlayer):
    """A user's module with the metadata of its agent file, which says in which game and seats it trained."""

    def __init__(self, module: Any, notes: dict[str, str], game: GameSettings) -> None:
        super().__init__(module)
        self.notes = notes
        self.game = game
        self.seat = int(notes["seat"])
        self.identity = weights_digest(module)

    def training_game(self) -> GameSettings:
        return self.game

    def suits(self, seat: int) -> bool:
        if self.game.symmetric:
            return True
        if "seats" in self.notes:
            return str(seat) in self.notes["seats"].split(",")
        return self.notes.get("shared") == "true" or seat == self.seat


def load_trained(run: Run, folder: Path) -> list[Player]:
    """Returns the agents in one of the run's folders of agent files. A user's module is built as the run built it."""
    config: Any = run_config(run)
    config.fit_to_settings()
    spaces = dict.fromkeys(config.policies, tuple(config.plan().spaces[1:]))
    specs = config.get_multi_rl_module_spec(spaces=spaces).rl_module_specs
    agents: list[Player] = []
    for path in agent_files(folder):
        tensors, notes = read_tensors(path)
        if "module" not in notes:
            agents.append(load_agent(path, run.task))
            continue
        module = specs[notes["module_id"]].build()
        module.load_state_dict(convert_to_torch_tensor(tensors))
        agents.append(TrainedModule(module, notes, from_stored(run.task.settings, notes["game"])))
    return agents
