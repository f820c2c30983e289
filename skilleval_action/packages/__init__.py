"""Finds the packages that a skill needs, and installs them for sandboxes to read."""
