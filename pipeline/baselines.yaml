# What choosing a baseline as model.kind changes, after the preset and before --set.
bidaf:
  adversarial: off

# Li et al. 2016, with the settings of Baidu's implementation.
lstm_crf: &tagger
  adversarial: off
  model.embedding: 64
  model.hidden: 64
  model.dropout: 0.05
  train.optimizer: rmsprop
  train.learning_rate: 1.0e-3
  train.schedule: constant
  train.batch_size: 120
  train.epochs: 40  # at this rate and batch size, a short preset would end before anything is tagged
  train.average: 0.999
  train.negatives: 0.15
  train.hit_negatives: 0.05
  train.held_out: 0

lstm_softmax: *tagger

# The usual settings for fine-tuning BERT, as in the preset `bert`.
transformer:
  adversarial: off
  model.window: 384
  model.longest_answer: auto
  model.decoding: product
  train.optimizer: adamw
  train.learning_rate: 3.0e-5
  train.schedule: linear
  train.clip: 1.0
