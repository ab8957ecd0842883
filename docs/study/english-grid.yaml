title: Adversarial training in English
base: base
rows:
  - name: base
    label: plain
  - name: control
    label: ε = 0 control
    set: {adversarial.epsilon: {w_p: 0}}
  - name: adversarial
    label: ε = 0.02
    role: adversarial
    set: {adversarial.epsilon: {w_p: 0.02}}
