"""skilleval beside four other tools, on the same cases, agent and model server."""
