from .batch import HarvestBatch as HarvestBatch
from .players import Greedy as Greedy
from .players import Restrained as Restrained
from .settings import Game as Game
