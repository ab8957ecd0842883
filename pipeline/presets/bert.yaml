# Fine-tunes Chinese BERT with the values that are usual for it, and the fast gradient method on its
# word embeddings. They have not been tuned here.
model:
  kind: transformer
  pretrained: google-bert/bert-base-chinese
  window: 384
train:
  optimizer: adamw
  learning_rate: 3.0e-5
  schedule: linear
  clip: 1.0
  batch_size: 32
  accumulation: 8  # saves memory and padding; a large GPU wants fewer
  epochs: 2
adversarial:
  kind: fgm
  epsilon:
    w_p: 1.0
