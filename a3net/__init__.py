"""A3Net: a small Chinese reader, and adversarial training for any PyTorch model."""

__version__ = "0.1.0"
