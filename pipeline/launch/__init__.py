"""Runs tasks as Ray Tune trials. A trial with several workers is a Ray Train job."""
