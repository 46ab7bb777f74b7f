from . import group_pd as group_pd
from . import lattice_pd as lattice_pd
from . import nose_poke as nose_poke
from .errors import InputError as InputError
from .tasks import TASKS as TASKS
