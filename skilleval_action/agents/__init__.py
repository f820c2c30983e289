"""The agents that run sessions: one file for each, behind `base.Agent` and `registry`."""
