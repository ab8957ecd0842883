# A tiny network for `reproduce --sample`: a few seconds a run. It is of no use on real text.
# The settings were chosen for the base model, on validation. With much less training it only learns
# what answers look like, and ignores the question. With `adversarial=off`, seeds 0 to 2 score 67 to
# 73 Strict on validation, and about 40 when each passage is given another's question.
extends: quick
model:
  embedding: 24
  embedding_deviation: 0.5
  hidden: 24
  encoder_layers: 1
  fusion_layers: 1
  dropout: 0.1
train:
  optimizer: adam
  learning_rate: 1.5e-2
  clip: 1.0
  epochs: 4
baselines:
  lstm_crf: &tagger
    model: {embedding: 24, hidden: 16}
    train: {learning_rate: 2.0e-2, batch_size: 32, epochs: 3}
  lstm_softmax: *tagger
