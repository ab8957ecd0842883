# --target and --epsilon replace the sweep's lists.
title: The effect of ε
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
sweep:
  targets: [w_p, v_hat_p]
  epsilons: [0.25e-4, 0.5e-4, 1.0e-4, 2.0e-4, 4.0e-4]
