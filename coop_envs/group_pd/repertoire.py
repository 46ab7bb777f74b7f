"""The strategies that a society holds, as users name them. Nothing here runs a user's code."""

from typing import Any

from coop_envs.core.errors import InputError
from coop_envs.group_pd.strategies import DEFINITIONS
from coop_envs.user_code.plugins import Plugins, is_function_of, name_of

STRATEGIES = tuple(DEFINITIONS)
SNOBS = STRATEGIES[:3]
ARGUMENTS = ("level", "mean", "payoff", "progress", "chance")


def check_name(strategy: Any) -> None:
    """Refuses a user's strategy whose measures would be taken for those of one of the paper's."""
    if name_of(strategy) in STRATEGIES:
        raise InputError(
            f"{name_of(strategy)} is the name of one of the paper's strategies. Give yours another name"
        )


def _check_function(strategy: Any) -> Any:
    if not is_function_of(strategy, len(ARGUMENTS)):
        raise InputError(f"a strategy is a plain function of ({', '.join(ARGUMENTS)}), or a partial of one")
    check_name(strategy)
    return strategy


STRATEGY_PLUGINS = Plugins("strategies", "strategy", STRATEGIES, _check_function)
