"""Runs the training loop on Ray: one run on Ray Train, a grid on Ray Tune."""
