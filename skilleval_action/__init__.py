"""A pull-request check for Agent Skills."""

__version__ = "0.2.0"
