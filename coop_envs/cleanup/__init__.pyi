from .batch import CleanupBatch as CleanupBatch
from .players import Cleaner as Cleaner
from .players import FreeRider as FreeRider
from .players import Helper as Helper
from .settings import Game as Game
