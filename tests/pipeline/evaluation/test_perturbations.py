import random
import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pypinyin import lazy_pinyin

from a3net.errors import InputError
from pipeline.evaluation.perturbations import CHINESE_KINDS, Perturber

QUESTION = "灯塔图书馆是谁设计的？"
PASSAGE = "灯塔图书馆建于海边。它的设计者是张云飞！这里藏书两万册。"
OTHERS = [
    "今天天气很好。",
    "图书馆周一不开门。港口的灯塔图书馆由许多人设计装修",
    "张云飞设计的灯塔图书馆是灯塔形的。",
]


def changed(kind, passage=PASSAGE, answers=("张云飞",), seed=0, others=OTHERS, question=QUESTION):
    return Perturber([*others, "无。"])(kind, question, passage, answers, random.Random(seed))


def in_english(kind, passage, answers, seed=0):
    others = [
        "It was the end of the day. Who was there? The Pharos lighthouse was rebuilt by Dr. Lee.",
        "Sostratus designed the Pharos lighthouse.",
        passage,
    ]
    question = "Who designed the Pharos lighthouse?"
    return Perturber(others)(kind, question, passage, answers, random.Random(seed))


def starts(text, answer):
    return [i for i in range(len(text)) if text.startswith(answer, i)]


@st.composite
def passages_with_answers(draw):
    letters = st.sampled_from("书书书馆发头灯塔。。！” \naA𠮷\0") | st.characters()
    passage = draw(st.text(letters, min_size=1, max_size=80))
    spans = st.tuples(st.integers(0, len(passage) - 1), st.integers(1, 6))
    answers = [passage[at : at + size] for at, size in draw(st.lists(spans, max_size=3))]
    return passage, [answer for answer in answers if answer.strip()]


@pytest.mark.parametrize("kind", ["homophone", "traditional"])
@given(passages_with_answers(), st.integers())
def test_rewriting_leaves_every_occurrence_where_it_was(kind, example, seed):
    passage, answers = example
    result = changed(kind, passage, answers, seed)
    for answer in answers:
        assert set(starts(passage, answer)) <= set(starts(result, answer))
    assert re.sub(r"[^\0-\u2fff]", "", result) == re.sub(r"[^\0-\u2fff]", "", passage)


@given(passages_with_answers(), st.integers())
def test_a_distractor_is_one_insertion_that_splits_no_answer(example, seed):
    passage, answers = example
    result = changed("distractor", passage, answers, seed)
    added = len(result) - len(passage)
    assert any(result[:at] + result[at + added :] == passage for at in range(len(passage) + 1))
    for answer in answers:
        assert len(starts(result, answer)) >= len(starts(passage, answer))


@pytest.mark.parametrize("kind", CHINESE_KINDS)
def test_the_seed_decides_the_result(kind):
    assert changed(kind, PASSAGE * 5, seed=3) == changed(kind, PASSAGE * 5, seed=3) != PASSAGE * 5


def test_a_tenth_of_the_characters_become_common_homophones():
    passage = "他们在银行门口见面，商量明天的工作。" * 200
    result = changed("homophone", passage)
    sounds = dict(zip(passage[:17], lazy_pinyin(passage[:17]), strict=True))
    typos = [(old, new) for old, new in zip(passage, result, strict=True) if old != new]
    assert len(typos) / (16 * 200) == pytest.approx(0.1, abs=0.02)
    assert sounds["行"] == "hang"
    assert all(lazy_pinyin(new) == [sounds[old]] for old, new in typos)
    assert all(new.encode("gb2312")[0] < 0xD8 for _, new in typos)


def test_characters_with_no_known_sound_are_left_alone():
    assert changed("homophone", "\u5159\u5159书" * 100)[::3] == "\u5159" * 100


def test_traditional_follows_the_word_and_spares_the_answer():
    assert changed("traditional", "张云飞的头发，发展", ["张云飞"]) == "张云飞的頭髮，發展"


def test_an_answer_in_another_case_or_spacing_is_spared():
    assert changed("traditional", "这是Wi Fi万能钥匙", ["wifi万能钥匙"]) == "這是Wi Fi万能钥匙"


def test_the_distractor_is_the_nearest_sentence_without_the_answer_at_any_boundary():
    sentence = "港口的灯塔图书馆由许多人设计装修。"
    results = {changed("distractor", seed=seed) for seed in range(40)}
    assert results == {PASSAGE[:at] + sentence + PASSAGE[at:] for at in (0, 10, 20, 28)}


def test_with_nothing_related_the_distractor_is_made_from_the_question():
    result = changed("distractor", "答案是张云飞", others=["今天天气很好。", "答案是张云飞"])
    assert result == "关于灯塔图书馆设计，还有别的说法。答案是张云飞"


def test_a_distractor_never_repeats_an_answer_that_the_question_holds():
    result = changed("distractor", "它是灯塔", ["灯塔"], others=[])
    assert "图书馆" in result
    assert result.count("灯塔") == 1


def test_a_tenth_of_english_words_get_one_slip_and_answers_get_none():
    passage = "Sostratus designed this little lighthouse in 280, naïvely. " * 300
    result = in_english("typo", passage, ["sostratus"])
    typos = [pair for pair in zip(passage.split(), result.split(), strict=True) if len({*pair}) > 1]
    assert len(typos) / (5 * 300) == pytest.approx(0.1, abs=0.02)
    assert {old for old, _ in typos} == {"designed", "this", "little", "lighthouse", "naïvely."}
    for old, new in typos:
        assert old[0] == new[0]
        assert (Counter(old) - Counter(new)).total() <= 1 >= (Counter(new) - Counter(old)).total()


def test_an_english_distractor_is_the_nearest_sentence_without_the_answer():
    first, second = "The Pharos lighthouse, near St. Mark, is designed well. ", "Sostratus did it."
    added = "The Pharos lighthouse was rebuilt by Dr. Lee. "
    results = {in_english("distractor", first + second, ["Sostratus"], seed) for seed in range(9)}
    assert results == {added + first + second, first + added + second}


@pytest.mark.parametrize("kind", ["typo", "distractor"])
@given(passages_with_answers(), st.integers())
def test_english_changes_keep_every_answer(kind, example, seed):
    passage, answers = example
    result = in_english(kind, passage, answers, seed)
    assert all(len(starts(result, answer)) >= len(starts(passage, answer)) for answer in answers)


def test_an_unknown_kind_is_refused():
    with pytest.raises(InputError, match="Did you mean 'homophone'"):
        changed("homophones")
