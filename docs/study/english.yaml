# The preset `english`, small enough for a run in two minutes on one core.
extends: english
model:
  embedding: 24
  hidden: 24
  encoder_layers: 1
train:
  crop: 200
  epochs: 3
  learning_rate: 2.0e-2
