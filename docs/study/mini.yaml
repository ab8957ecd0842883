# A small A3Net with every attention, for the paper's study on webqa-mini on two cores.
# Each learning rate is the best on validation of that model's three in rates.yaml.
extends: quick
model:
  hidden: 40
  encoder_layers: 2
  fusion_layers: 1
train:
  learning_rate: 0.03
  epochs: 16
  patience: 8
baselines:
  bidaf:
    train: {learning_rate: 0.09}
  lstm_softmax:
    model: {hidden: 40}
    train: {batch_size: 32, epochs: 8, learning_rate: 0.01}
  lstm_crf:
    model: {hidden: 40}
    train: {batch_size: 32, epochs: 8, learning_rate: 0.003}
