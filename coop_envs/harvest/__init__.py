"""Commons Harvest: apples regrow only near other apples, so an orchard that is eaten bare is lost."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
