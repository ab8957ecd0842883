extends: quick
model:
  unit: character
  features: [match, context, boundary, tag, repeat]
  embedding: 48
  hidden: 48
  encoder_layers: 2
  fusion_layers: 1
  pointer_reads_h: true
  question_gate: true
  character_dropout: 0.1
  decoding: pooled
train:
  learning_rate: 1.0e-2
  schedule: linear
  epochs: 8
