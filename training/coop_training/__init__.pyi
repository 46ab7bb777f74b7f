from .cluster import start_ray as start_ray
from .nose_poke.config import nose_poke_config as nose_poke_config
from .nose_poke.module import RecurrentAgent as RecurrentAgent
from .rllib_env import RLlibEnv as RLlibEnv
