"""Improves a skill against its suite, one measured patch at a time."""
