"""Skills at a revision, changed skills, and their cases. Knows nothing of agents."""
