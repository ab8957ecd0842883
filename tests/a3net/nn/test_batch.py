import numpy as np
import pytest

from a3net.text.characters import Characters
from a3net.text.pairs import Pair
from a3net.text.vocabulary import UNKNOWN, Vocabulary
from tests.tiny import batch_of, random_pair, text_of, tiny_model

QUESTION = text_of(["哪", "省"])


@pytest.mark.parametrize(
    ("unit", "spans", "tokens"),
    [
        ("word", [[1, 3]], [[1, 1]]),  # inside a word: the word that covers it
        ("word", [[1, 3], [5, 7]], [[3, 3]]),  # an occurrence on word boundaries is preferred
        ("word", [[2, 5]], [[1, 2]]),
        ("character", [[1, 3], [5, 7]], [[1, 2], [5, 6]]),
    ],
)
def test_answers_become_token_spans(unit, spans, tokens):
    pair = Pair(QUESTION, text_of(["在", "河南省", "的", "河南"]), np.array(spans))
    batch = batch_of(tiny_model(unit=unit), [random_pair(0), pair])
    assert batch.answers[1].tolist() == tokens


def test_the_vocabulary_folds_width_and_case_and_keeps_earlier_ids():
    vocabulary = Vocabulary.from_counts({"A": 1, "ａ": 1, "稀": 1, "的": 9}, keeping=["旧"])
    assert vocabulary.symbols == ["旧", "的", "a"]
    codes = Characters([text_of(["Ａa", "稀的𠮷"])]).codes
    assert vocabulary.of_characters(codes).tolist() == [3, 3, UNKNOWN, 2, UNKNOWN]


def test_taggers_use_the_files_features_where_it_has_them():
    passage, others = text_of(["省", "天", "地"]), [np.array([0, 1, 1])]
    pairs = [
        Pair(QUESTION, passage),
        Pair(QUESTION, passage, in_question=np.array([0, 0, 1]), in_others=others),
    ]
    flags = batch_of(tiny_model(kind="lstm_crf", other_passages=True), pairs).passage.features
    assert flags.T.tolist() == [[1, 0, 0, 0, 0, 1], [0, 0, 0, 0, 1, 1]]
    flags = batch_of(tiny_model(kind="lstm_crf", other_passages=False), pairs).passage.features
    assert not flags[:, 1].any()
