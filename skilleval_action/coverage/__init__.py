"""Shows which rules of a skill its suite tests."""
