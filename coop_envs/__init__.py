"""Games of cooperation, and the players that need no learning framework.

Importing the package registers the environments. Each task is loaded when it is first used.
"""

import lazy_loader

from coop_envs.tasks import register_environments

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

register_environments()
