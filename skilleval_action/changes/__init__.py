"""Compares two commits: which skills changed, and how."""
