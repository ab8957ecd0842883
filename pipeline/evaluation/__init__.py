"""Predicting, scoring and stress tests."""
