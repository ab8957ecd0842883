"""The `doctor` stage: checks that every node can train, before hours are spent on it."""
