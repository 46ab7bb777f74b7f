from .env import LatticePDEnv as LatticePDEnv
from .simulation import Lattice as Lattice
from .simulation import load as load
from .simulation import simulate as simulate
