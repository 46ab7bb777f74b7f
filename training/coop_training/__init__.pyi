from .cluster import start_ray as start_ray
from .group_pd.config import group_pd_config as group_pd_config
from .lattice_pd.config import lattice_pd_config as lattice_pd_config
from .nose_poke.config import nose_poke_config as nose_poke_config
from .nose_poke.module import RecurrentAgent as RecurrentAgent
from .population.module import OnlineLearning as OnlineLearning
from .population.module import PopulationModule as PopulationModule
from .rllib_env import RLlibEnv as RLlibEnv
