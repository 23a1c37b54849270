"""What runs at a generator."""

__version__ = "0.2.0"
