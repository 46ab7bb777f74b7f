"""The nose-poke task of Jiang et al. (Science, 2026, doi:10.1126/science.adw8151)."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
