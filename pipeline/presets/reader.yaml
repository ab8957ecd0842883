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
  learning_rate: 1.0e-2
  epochs: 7
  crop: 200
  negatives: 0
  unrelated: 0.01
  near_misses: 0.15
  surround: 0.2
  held_out: 400
  least_kept: 0.9
adversarial: off
