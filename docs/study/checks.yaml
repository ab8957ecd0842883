# For mini.yaml. Has the base converged, and is Table 5's worst row due to the learning rate?
title: Checks on the study
base: base
rows:
  - name: base
  - {name: longer, set: {train.epochs: 16}}
  - name: longer_adversarial
    set: {train.epochs: 16, adversarial.epsilon: {w_p: 2.0e-4, v_hat_p: 0.5e-4}}
  - {name: no_v_hat_p1@0.01, set: {model.v_hat_p1: false, train.learning_rate: 0.01}}
