"""Finds the skills in a repository, and the files that each one is made of."""
