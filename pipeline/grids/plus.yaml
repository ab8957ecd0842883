# For --preset plus: each row takes one change back. The base has no adversarial training, which
# halves the cost, and the row `adversarial` is the preset itself.
title: Ablations of plus
base: base
rows:
  - name: base
    label: plus without adversarial training
  - name: adversarial
    label: with adversarial training
    role: adversarial
    set:
      adversarial.epsilon: {w_p: 2.0e-2, v_hat_p: 2.0e-3}
  - name: words
    label: words as tokens
    set: {model.unit: word}
  - name: no_match
    label: without match, context and rarity features
    set: {model.features: [boundary, tag, repeat]}
  - name: no_context
    label: without context, repeat and rarity features
    set: {model.features: [match, boundary, tag]}
  - name: no_words
    label: without boundary and tag features
    set: {model.features: [match, context, repeat, rarity]}
  - name: no_character_dropout
    label: without character dropout
    set: {model.character_dropout: 0}
  - name: no_h
    label: the pointer does not read h
    set: {model.pointer_reads_h: false}
  - name: no_gate
    label: without the question gate
    set: {model.question_gate: false}
  - name: ends_apart
    label: start and end scored apart
    set: {model.whole_spans: false}
  - name: not_pooled
    label: equal answers not pooled
    set: {model.decoding: product}
  - name: always_answers
    label: without the no-answer head
    set: {model.no_answer: false}
