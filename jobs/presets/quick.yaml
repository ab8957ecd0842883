# The paper's network and targets, with optimiser settings that suit a few thousand examples.
extends: paper
model:
  embedding_deviation: 0.3
  longest_answer: auto
train:
  optimizer: adamax
  learning_rate: 3.0e-3
  batch_size: 32
  epochs: 12
