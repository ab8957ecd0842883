# Of the ε in `--grid dose` that are large enough to matter, this one is best on validation.
title: The chosen ε on fresh seeds
base: control
rows:
  - name: control
    label: ε = 0 control
    set: {adversarial.epsilon: {w_p: 0}}
  - name: adversarial
    label: ε = 0.02
    role: adversarial
    set: {adversarial.epsilon: {w_p: 0.02}}
