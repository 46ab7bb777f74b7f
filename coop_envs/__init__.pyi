from . import group_pd as group_pd
from . import lattice_pd as lattice_pd
from . import nose_poke as nose_poke
from .errors import InputError as InputError
from .evaluation import evaluate as evaluate
from .scenario import make_scenario as make_scenario
from .scenario import scenarios as scenarios
from .tasks import TASKS as TASKS
