"""Iterated matrix games: the prisoner's dilemma, the stag hunt, chicken, or any payoff table."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
