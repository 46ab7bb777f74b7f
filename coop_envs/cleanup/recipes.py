"""The settings with which PPO learns Cleanup."""

from typing import Any

RECIPES: dict[str, dict[str, Any]] = {
    "team": {"share_parameters": True, "reward_sharing": 6 / 7},
    "selfish": {"reward_sharing": 0.0},
}
