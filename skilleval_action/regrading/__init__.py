"""Grades stored sessions again, and checks the grader. It runs no agent."""
