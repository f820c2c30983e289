"""Grades a session against a rubric, with the checks and the judge."""
