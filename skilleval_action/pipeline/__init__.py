"""Joins suites, gate and runner into a report: what the CLI and the bot both call."""
