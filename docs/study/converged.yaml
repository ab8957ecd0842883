# The small network, trained until more epochs add nothing on validation.
extends: network.yaml
train:
  epochs: 16
