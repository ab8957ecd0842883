# The preset `english`, small enough for 18 runs in a quarter of an hour on two cores.
extends: english
model:
  embedding: 24
  hidden: 24
  encoder_layers: 1
train:
  crop: 200
  epochs: 3
  learning_rate: 2.0e-2
