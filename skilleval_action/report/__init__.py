"""The report model and its views. Knows nothing of GitHub's API."""
