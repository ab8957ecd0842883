# A tiny network for `reproduce --sample`: a few seconds a run. It is of no use on real text.
extends: quick
model:
  embedding: 24
  hidden: 16
  encoder_layers: 1
  fusion_layers: 1
train:
  learning_rate: 2.0e-2
  epochs: 3
baselines:
  lstm_crf: &tagger
    model: {embedding: 24, hidden: 16}
    train: {learning_rate: 2.0e-2, batch_size: 32, epochs: 8}
  lstm_softmax: *tagger
