from .base.rllib_env import RLlibEnv as RLlibEnv
from .configs import group_pd_config as group_pd_config
from .configs import lattice_pd_config as lattice_pd_config
from .configs import nose_poke_config as nose_poke_config
from .configs import task_config as task_config
from .population.module import OnlineLearning as OnlineLearning
from .population.module import PopulationModule as PopulationModule
from .ppo.networks.module_player import load_module as load_module
from .ppo.networks.modules import RecurrentAgent as RecurrentAgent
from .runtime.cluster import start_ray as start_ray

# isort: split
# Checkpoints name these, so each must stay importable from here.
from .base.pickling import Partners as Partners
from .base.pickling import restored_task as restored_task
from .base.rllib_env import TaskEnv as TaskEnv
from .population.algorithm import KeepingLearner as KeepingLearner
from .population.config import OnlineAlgorithm as OnlineAlgorithm
from .population.config import PopulationConfig as PopulationConfig
from .population.config import population_module as population_module
from .population.runner import PopulationRunner as PopulationRunner
from .ppo.config import TaskPPO as TaskPPO
from .ppo.config import TaskPPOConfig as TaskPPOConfig
from .ppo.config import own_module as own_module
from .ppo.config import shared_module as shared_module
from .ppo.learning.learner import TaskPPOLearner as TaskPPOLearner
from .ppo.networks.modules import GRUAgent as GRUAgent
from .ppo.networks.modules import LSTMAgent as LSTMAgent
from .ppo.networks.modules import MLPAgent as MLPAgent
