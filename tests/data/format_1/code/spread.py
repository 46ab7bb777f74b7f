from mpe2 import simple_spread_v4

import coop_envs

TASK = coop_envs.from_pettingzoo(simple_spread_v4.parallel_env, name="spread")
