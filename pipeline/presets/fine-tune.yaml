# For `train --init MODEL`, and the second stage of `build-reader`. The model brings its own sizes.
extends: reader
train:
  keep: best
  learning_rate: 2.5e-3
  gentle_below: 2000
  epochs: 4
  average: 0.995
  negatives: 0.1
  surround: 0.35
  replay: 1.25
