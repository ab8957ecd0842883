title: Adversarial training in English
base: base
rows:
  - name: base
    label: plain, all data
  - name: control
    label: ε = 0 control, all data
    set: {adversarial.epsilon: {w_p: 0}}
  - name: adversarial
    label: adversarial, all data
    role: adversarial
    set: {adversarial.epsilon: {w_p: 0.02}}
  - name: base_quarter
    label: plain, a quarter
    set: {train.fraction: 0.25}
  - name: control_quarter
    label: ε = 0 control, a quarter
    set: {train.fraction: 0.25, adversarial.epsilon: {w_p: 0}}
  - name: adversarial_quarter
    label: adversarial, a quarter
    set: {train.fraction: 0.25, adversarial.epsilon: {w_p: 0.02}}
