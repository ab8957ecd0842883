# Three values of each method's main setting, a factor of 4 apart. Validation chooses among them.
title: Choosing each method's setting
base: base
rows:
  - name: base
  - {name: gradient@0.005, set: {adversarial: {epsilon: {w_p: 0.005}}}}
  - {name: gradient@0.02, set: {adversarial: {epsilon: {w_p: 0.02}}}}
  - {name: gradient@0.08, set: {adversarial: {epsilon: {w_p: 0.08}}}}
  - {name: fgm@0.25, set: {adversarial: {kind: fgm, epsilon: {w_p: 0.25}}}}
  - {name: fgm@1, set: {adversarial: {kind: fgm, epsilon: {w_p: 1}}}}
  - {name: fgm@4, set: {adversarial: {kind: fgm, epsilon: {w_p: 4}}}}
  - {name: pgd@0.005, set: {adversarial: {kind: pgd, relative: true, epsilon: {w_p: 0.005}}}}
  - {name: pgd@0.02, set: {adversarial: {kind: pgd, relative: true, epsilon: {w_p: 0.02}}}}
  - {name: pgd@0.08, set: {adversarial: {kind: pgd, relative: true, epsilon: {w_p: 0.08}}}}
  - {name: freelb@0.005, set: {adversarial: {kind: freelb, relative: true, epsilon: {w_p: 0.005}}}}
  - {name: freelb@0.02, set: {adversarial: {kind: freelb, relative: true, epsilon: {w_p: 0.02}}}}
  - {name: freelb@0.08, set: {adversarial: {kind: freelb, relative: true, epsilon: {w_p: 0.08}}}}
  - {name: vat@0.005, set: {adversarial: {kind: vat, relative: true, epsilon: {w_p: 0.005}}}}
  - {name: vat@0.02, set: {adversarial: {kind: vat, relative: true, epsilon: {w_p: 0.02}}}}
  - {name: vat@0.08, set: {adversarial: {kind: vat, relative: true, epsilon: {w_p: 0.08}}}}
  - {name: rdrop@0.25, set: {adversarial: {kind: rdrop, weight: 0.25}}}
  - {name: rdrop@1, set: {adversarial: {kind: rdrop, weight: 1}}}
  - {name: rdrop@4, set: {adversarial: {kind: rdrop, weight: 4}}}
  - {name: awp@0.0025, set: {adversarial: {kind: awp, epsilon: {w_p: 0.0025}}}}
  - {name: awp@0.01, set: {adversarial: {kind: awp, epsilon: {w_p: 0.01}}}}
  - {name: awp@0.04, set: {adversarial: {kind: awp, epsilon: {w_p: 0.04}}}}
