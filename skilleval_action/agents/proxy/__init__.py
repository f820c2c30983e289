"""The proxy between an agent and its model provider, which holds the key and counts cost."""
