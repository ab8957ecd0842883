title: Ablation of the base model
base: base
stress: []
rows:
  - name: no_u_hat_p
    label: without u_hat_p
    set: {model.u_hat_p: false}
  - name: no_v_hat_p1
    label: without v_hat_p1
    set: {model.v_hat_p1: false}
  - name: no_v_hat_p1_p2
    label: without v_hat_p1 and v_hat_p2
    set: {model.v_hat_p1: false, model.v_hat_p2: false}
  - name: no_h_hat_p
    label: without h_hat_p
    set: {model.h_hat_p: false}
  - name: base
    label: A3Net base model
