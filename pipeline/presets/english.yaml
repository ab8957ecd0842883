# For English questions about paragraphs, as in SQuAD.
extends: plus
model:
  unit: word
  window: 4000
  features: [match, context, tag, repeat, rarity, alignment, question_type]
  no_answer: false
train:
  crop: 300
  negatives: 0
  held_out: 0
adversarial: off
