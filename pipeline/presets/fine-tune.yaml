# For `train --init MODEL`, and the second stage of `build-reader`. The model brings its own sizes.
extends: reader
train:
  learning_rate: 6.0e-3
  gentle_below: 2000
  epochs: 8
  average: 0.995
  negatives: 0.15
  least_kept: 0.9
