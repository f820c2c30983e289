"""Probes: prompts that a model writes to show what an edit changes."""
