"""The continuous N-player prisoner's dilemma of Birk (Artificial Intelligence and Applications, 2004)."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
