from .batch import GroupBatch as GroupBatch
from .settings import Game as Game
from .simulation import Society as Society
from .simulation import load as load
from .simulation import simulate as simulate
from .strategies import STRATEGIES as STRATEGIES
