# The paper's network and targets, with optimiser settings that suit a few thousand examples.
extends: paper
model:
  embedding_deviation: 0.3
  longest_answer: auto
train:
  optimizer: adamax
  learning_rate: 5.0e-3
  schedule: linear
  batch_size: 32
  epochs: 8
