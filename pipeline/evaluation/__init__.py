"""Predicting and scoring: on a split, on a file, or under stress."""
