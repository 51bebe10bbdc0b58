"""The release of helm-compat, where any package may import it."""

__version__ = "0.4.0"
