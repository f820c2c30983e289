"""The init command: looks at a repository, and writes its workflows and settings."""
