"""Games of cooperation, and the tools to play, score and record policies in them without a learning framework.

Importing the package registers the tasks and their environments. A task's code is loaded when it is first used.
"""

import lazy_loader

from coop_envs.tasks import registry
from coop_envs.wrappers.registration import register_environments

__version__ = "0.3.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

registry.LISTENERS.append(register_environments)
registry.register_built_in(
    {
        "nose-poke": ("coop/NosePoke-v0", "coop_envs.nose_poke.task:TASK"),
        "lattice-pd": ("coop/LatticePD-v0", "coop_envs.lattice_pd.task:TASK"),
        "group-pd": ("coop/GroupPD-v0", "coop_envs.group_pd.task:TASK"),
        "matrix-game": ("coop/MatrixGame-v0", "coop_envs.matrix_game.task:TASK"),
        "coin-game": ("coop/CoinGame-v0", "coop_envs.coin_game.task:TASK"),
        "harvest": ("coop/Harvest-v0", "coop_envs.harvest.task:TASK"),
        "cleanup": ("coop/Cleanup-v0", "coop_envs.cleanup.task:TASK"),
    }
)
registry.register_installed()
