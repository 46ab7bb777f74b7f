"""The lattice dilemma."""

from coop_envs.lattice_pd.batch import LatticeBatch
from coop_envs.lattice_pd.game_settings import Game
from coop_envs.lattice_pd.scenarios import PLAYERS, SCENARIOS
from coop_envs.lattice_pd.settings import PPO_RECIPES
from coop_envs.lattice_pd.simulation import Lattice
from coop_envs.tasks.task import COOPERATION_PER_STEP, Task

TASK = Task(
    name=Lattice.task,
    summary="Q-learners among Tit-for-Tat players (Sheng et al.)",
    env_id="coop/LatticePD-v0",
    settings=Game,
    rules=LatticeBatch,
    players=PLAYERS,
    scenarios=SCENARIOS,
    metrics=(COOPERATION_PER_STEP,),
    recipes=PPO_RECIPES,
    population=Lattice,
)
