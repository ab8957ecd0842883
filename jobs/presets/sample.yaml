# A tiny network for `reproduce --sample`: a few seconds a run. It is of no use on real text.
extends: quick
model:
  embedding: 24
  hidden: 16
  encoder_layers: 1
  fusion_layers: 1
train:
  learning_rate: 2.0e-2
  epochs: 4
