"""Workspaces, the sandbox, concurrency, retries, budget and the store. No statistics."""
