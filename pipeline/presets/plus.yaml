# The most accurate reader, chosen on a validation set of 600 pairs with 4,000 training pairs.
# More data will want a larger model.hidden. `tune --preset plus --grid plus` measures each change.
extends: quick
model:
  embedding: 32
  hidden: 40
  encoder_layers: 2
  fusion_layers: 1
  unit: character
  features: [match, context, boundary, tag, repeat, rarity]
  character_dropout: 0.2
  pointer_reads_h: true
  question_gate: true
  whole_spans: true
  decoding: pooled
  no_answer: true
train:
  learning_rate: 1.5e-2
  epochs: 8
  negatives: 0.15
  held_out: 40
adversarial:
  epsilon:
    w_p: 2.0e-2
    v_hat_p: 2.0e-3
