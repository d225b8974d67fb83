"""From training data to scores."""

import os

import lazy_loader

# By default, GNU OpenMP's threads spin for milliseconds at each barrier, so on busy cores they keep
# each other from running. The library reads this variable once, when torch is imported.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")

# The public names are in __init__.pyi, and load on first use so that the CLI starts quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
