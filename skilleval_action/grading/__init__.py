"""Checks and the judge. Knows nothing of arms."""
