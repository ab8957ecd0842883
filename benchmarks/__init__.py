"""Measurements of speed and memory. Each module has `measure` and runs with `python -m`."""
