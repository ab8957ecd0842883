# A row's `set` applies last. It states its whole adversarial section: without one, there is none.
title: Main results
base: base
stress: [base, control, noise, adversarial]
rows:
  - name: lstm_softmax
    label: LSTM+softmax
    set: {model.kind: lstm_softmax}
  - name: lstm_crf
    label: LSTM+CRF
    set: {model.kind: lstm_crf}
  - name: bidaf
    label: BiDAF
    set: {model.kind: bidaf}
  - name: base
    label: A3Net base model
  # Not in the paper: a second pass with a new dropout mask and no perturbation.
  - name: control
    label: A3Net, ε = 0 control
    role: control
    set:
      adversarial.epsilon: {w_p: 0, v_hat_p: 0}
  - name: noise
    label: A3Net, random noise
    role: noise
    set:
      adversarial.epsilon: {w_p: 2.0e-4, v_hat_p: 0.5e-4}
      adversarial.kind: noise
  - name: adversarial
    label: A3Net
    role: adversarial
    set:
      adversarial.epsilon: {w_p: 2.0e-4, v_hat_p: 0.5e-4}
