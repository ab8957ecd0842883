# Is the paper's gain adversarial, and does it survive convergence?
title: The paper's claim
base: base
rows:
  - name: base
    label: plain training
  - name: longer
    label: twice the epochs
    set: {train.epochs: 16}
  - name: control
    label: a second pass, ε = 0
    set: {adversarial.epsilon.w_p: 0}
  - name: noise
    label: random noise
    role: noise
    set: {adversarial: {kind: noise, epsilon: {w_p: 5.0e-3}}}
  - name: paper
    label: the paper's ε
    role: adversarial
    set: {adversarial: {epsilon: {w_p: 2.0e-4, v_hat_p: 0.5e-4}}}
  - name: best
    label: the best ε on validation
    set: {adversarial: {epsilon: {w_p: 5.0e-3}}}
