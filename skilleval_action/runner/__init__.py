"""Runs sessions and grades in parallel, within a budget, and stores them for later runs."""
