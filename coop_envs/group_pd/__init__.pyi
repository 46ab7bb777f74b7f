from .env import GroupPDEnv as GroupPDEnv
from .repertoire import STRATEGIES as STRATEGIES
from .simulation import Society as Society
from .simulation import load as load
from .simulation import simulate as simulate
