# Section 4.2 of the paper, and its final adversarial training. docs/model.md gives the reasons for
# the values that the paper leaves open.
model:
  embedding: 64
  hidden: 100
  encoder_layers: 4
  fusion_layers: 2
  dropout: 0.2
  longest_answer: 11
  decoding: sum
train:
  optimizer: adadelta
  learning_rate: 0.1
  batch_size: 64
  epochs: 40
  patience: 5
adversarial:
  epsilon:
    w_p: 2.0e-4
    v_hat_p: 0.5e-4
