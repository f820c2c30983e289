"""A throwaway repository with one skill and two pull requests, for `skilleval demo`."""
