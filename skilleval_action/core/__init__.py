"""What every package uses: settings, errors, hashing, git and a session's outcome."""
