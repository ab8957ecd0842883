# A3Net, small enough for some hundred runs on a CPU that each train until validation stops rising.
extends: quick
model:
  hidden: 16
  encoder_layers: 1
  fusion_layers: 1
train:
  learning_rate: 0.0315  # the best of a search with 20 trials
  epochs: 8
  patience: 16
adversarial: off
