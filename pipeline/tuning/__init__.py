"""The `tune` stage: grids and searches, from the request to the answer."""
