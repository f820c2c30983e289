"""One module for each command, named after it. Heavy imports stay inside `command`."""
