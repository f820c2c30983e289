"""The stages of one run. Each is a step of action.yml, and only the last one fails."""
