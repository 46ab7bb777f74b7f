from .batch import HarvestBatch as HarvestBatch
from .settings import Game as Game
