"""The figures of a report. Each module has one figure's data selection, caption and plot."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
