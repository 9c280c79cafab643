"""covsim's version, in a module that any layer may import."""

__version__ = "0.2.0"
