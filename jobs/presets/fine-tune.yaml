# For `train --init MODEL`, and the second stage of `build-reader`. The model brings its own sizes.
extends: reader
train:
  learning_rate: 4.0e-3
  epochs: 4
  negatives: 0.15
adversarial:
  epsilon:
    w_p: 2.0e-2
    v_hat_p: 2.0e-3
