"""Statistics that know nothing of skills: e-values and intervals."""
