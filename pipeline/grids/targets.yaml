# The paper gives ε for w_p and v_hat_p only. The others take that of their level.
title: Adversarial training on each target
base: base
stress: []
rows:
  - name: base
    label: none (base model)
  - name: control
    label: ε = 0 control
    role: control
    set:
      adversarial.epsilon: {w_p: 0, v_hat_p: 0}
  - name: w_p
    set: {adversarial.epsilon.w_p: 2.0e-4}
  - name: u_p
    set: {adversarial.epsilon.u_p: 2.0e-4}
  - name: u_hat_p
    set: {adversarial.epsilon.u_hat_p: 2.0e-4}
  - name: v_hat_p1
    set: {adversarial.epsilon.v_hat_p1: 0.5e-4}
  - name: h_hat_p
    set: {adversarial.epsilon.h_hat_p: 0.5e-4}
  - name: v_hat_p
    set: {adversarial.epsilon.v_hat_p: 0.5e-4}
  - name: adversarial
    label: w_p and v_hat_p
    role: adversarial
    set:
      adversarial.epsilon: {w_p: 2.0e-4, v_hat_p: 0.5e-4}
