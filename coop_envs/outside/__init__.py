"""Any PettingZoo parallel environment as a task. The classes are exported because checkpoints name them."""

from coop_envs.outside.batch import OutsideGame
from coop_envs.outside.instances import Factory
from coop_envs.outside.settings import OutsideSettings, SettingsType

__all__ = ["Factory", "OutsideGame", "OutsideSettings", "SettingsType"]
