# Three learning rates for each model of Table 4. The taggers use RMSProp, which needs lower ones.
# a3net-pipeline tune --preset docs/study/mini.yaml --grid docs/study/rates.yaml --set train.epochs=8 --seeds 1
title: Choosing the learning rates
base: a3net@0.03
rows:
  - {name: a3net@0.01, set: {model.kind: a3net, train.learning_rate: 0.01}}
  - {name: a3net@0.03, set: {model.kind: a3net, train.learning_rate: 0.03}}
  - {name: a3net@0.09, set: {model.kind: a3net, train.learning_rate: 0.09}}
  - {name: bidaf@0.01, set: {model.kind: bidaf, train.learning_rate: 0.01}}
  - {name: bidaf@0.03, set: {model.kind: bidaf, train.learning_rate: 0.03}}
  - {name: bidaf@0.09, set: {model.kind: bidaf, train.learning_rate: 0.09}}
  - {name: lstm_softmax@0.003, set: {model.kind: lstm_softmax, train.learning_rate: 0.003}}
  - {name: lstm_softmax@0.01, set: {model.kind: lstm_softmax, train.learning_rate: 0.01}}
  - {name: lstm_softmax@0.03, set: {model.kind: lstm_softmax, train.learning_rate: 0.03}}
  - {name: lstm_crf@0.003, set: {model.kind: lstm_crf, train.learning_rate: 0.003}}
  - {name: lstm_crf@0.01, set: {model.kind: lstm_crf, train.learning_rate: 0.01}}
  - {name: lstm_crf@0.03, set: {model.kind: lstm_crf, train.learning_rate: 0.03}}
