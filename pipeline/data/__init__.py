"""Data sets: fetching them, turning them into shards, and reading the shards."""
