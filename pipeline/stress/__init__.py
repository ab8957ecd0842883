"""How well a model holds up when its input is perturbed."""
