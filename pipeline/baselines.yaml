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

transformer:
  adversarial: off
  model.longest_answer: auto
  model.decoding: product
  from_preset:
    bert: [model.window, train.optimizer, train.learning_rate, train.schedule, train.clip]
