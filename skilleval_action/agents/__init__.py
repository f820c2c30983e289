"""One adapter for each agent: a request in, a typed outcome out. Knows nothing of cases."""
