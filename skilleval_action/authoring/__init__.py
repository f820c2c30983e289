"""Starting a suite, adding to it and splitting it."""
