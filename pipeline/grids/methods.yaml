# Every training method. Each has the best on validation of three values (docs/study/choice.yaml), for
# a small network on webqa-mini. For another model or other data, choose again before ranking them.
title: Training methods
base: base
rows:
  - name: base
    label: plain training
  - name: control
    label: a second pass, ε = 0
    role: control
    set: {adversarial.epsilon.w_p: 0}
  - name: noise
    label: random noise
    role: noise
    set: {adversarial: {kind: noise, epsilon: {w_p: 5.0e-3}}}
  - name: gradient
    label: the paper's method
    set: {adversarial: {epsilon: {w_p: 5.0e-3}}}
  - name: fgm
    label: FGM
    # The one absolute length: with the factor ‖X‖ it would be the row above.
    set: {adversarial: {kind: fgm, epsilon: {w_p: 1.0}}}
  - name: pgd
    label: PGD, 3 steps
    set: {adversarial: {kind: pgd, relative: true, epsilon: {w_p: 2.0e-2}}}
  - name: freelb
    label: FreeLB, 3 steps
    set: {adversarial: {kind: freelb, relative: true, epsilon: {w_p: 5.0e-3}}}
  - name: vat
    label: VAT
    set: {adversarial: {kind: vat, relative: true, epsilon: {w_p: 2.0e-2}}}
  - name: rdrop
    label: R-Drop
    set: {adversarial: {kind: rdrop, weight: 1.0}}
  - name: awp
    label: AWP, on all weights
    set: {adversarial: {kind: awp, epsilon: {w_p: 1.0e-2}}}
