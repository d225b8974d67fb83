"""Statistics, tables, figures and an HTML page from stored results."""

import lazy_loader

# The public names are in __init__.pyi, and load on first use so that the CLI starts quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
