"""Runs untrusted programs with limits on their files, hosts, time and memory."""
