# What `build-reader` trains on the open data sets.
extends: plus
model:
  embedding: 48
  hidden: 64
  features: [match, context, boundary, tag, repeat, rarity, alignment, question_type]
  trim: true
  simplify: true
  character_vectors: google-bert/bert-base-chinese
  word_vectors: auto
  dropout: 0.15
  character_dropout: 0.1
train:
  # Validation, CMRC's trial set, has far longer answers than training: it favours wordy epochs.
  keep: last
  optimizer: adamw
  weight_decay: 0.1
  learning_rate: 5.0e-3
  epochs: 10
  crop: 200
  negatives: 0
  unrelated: 0.01
  near_misses: 0.15
  surround: 0.2
  held_out: 400
  least_kept: 0.9
adversarial:
  epsilon:
    w_p: 2.0e-2
    v_hat_p: off
