from .batch import CleanupBatch as CleanupBatch
from .settings import Game as Game
