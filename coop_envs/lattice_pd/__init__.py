"""The lattice prisoner's dilemma of Sheng et al. (2024, arXiv:2406.11121)."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
