"""Whole jobs, made of the stages: one training, the paper's study, and a general reader."""
