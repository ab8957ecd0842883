# For `train --init MODEL`, and the second stage of `build-reader`. The model brings its own sizes.
extends: reader
train:
  learning_rate: 6.0e-3
  gentle_below: 2000
  epochs: 6
  average: 0.995
  negatives: 0.1
  surround: 0.35
  replay: 1.25
adversarial:
  kind: awp
  epsilon:
    w_p: 1.0e-2
