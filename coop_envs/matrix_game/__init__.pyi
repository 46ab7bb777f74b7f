from .batch import MatrixBatch as MatrixBatch
from .players import Always as Always
from .players import Grim as Grim
from .players import MemoryOne as MemoryOne
from .settings import Game as Game
