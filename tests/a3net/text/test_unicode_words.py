import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from a3net.text.punctuation import sentence_bounds
from a3net.text.segmentation import segment
from a3net.text.unicode_words import analyse, is_all_chinese


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize(
    "expected",
    [
        "Die| |Kunsthalle| |in| |Köln| |kostete| |1.000,50| |€|.",
        "Москва| |—| |столица| |России|,| |её| |центр",
        "وُلِدَ| |محمدٌ| |في| |القاهرةِ|؟",
        "Hà| |Nội| |là| |thủ| |đô| |của| |Việt| |Nam",
        "नई| |दिल्ली| |है|।",
        "東|京|タワー|は|1958|年|に|で|き|た|。",
        "北京|的|Kunsthalle|在|Köln|发布|了|iPhone15|。",
        "Luther|'s| |well|-|known| |l'|état| |doesn't| |👨‍👩‍👧",
    ],
)
def test_each_script_is_cut_at_its_words(expected, form):
    parts = unicodedata.normalize(form, expected).split("|")
    assert segment("".join(parts), "unicode").words() == [part for part in parts if part != " "]


@given(st.text(st.characters() | st.sampled_from("aé\u0301 北京タは'’s.1\u200d\n"), max_size=30))
def test_words_hold_all_but_the_whitespace(string):
    text = segment(string, "unicode")
    assert "".join(text.words()) == "".join(string.split())
    assert all(text.words())


def test_a_word_is_the_same_in_any_case_and_encoding():
    assert analyse("KÖLN") == analyse("Ko\u0308ln") != analyse("Koln")
    assert analyse("Played").code == analyse("plays").code != analyse("plans").code
    assert analyse("1958").code != analyse("1959").code


def test_a_sentence_goes_on_past_an_abbreviation():
    sentences = ["Dr. Ng paid $3.50 (e.g. in cash).", 'She said "No!"', "Это всё?", "東京です。"]
    string = " ".join(sentences)
    assert [string[a:b] for a, b in sentence_bounds(string, "unicode")] == sentences


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["iPhone 15 Pro是哪年发布的？苹果在2023年发布。"] * 3, True),
        (["科隆在哪里？科隆（Köln）在德国。", "北京在哪里？", "上海在哪里？"], True),
        (["北京在哪里？", "Where is Beijing?"], False),
        (["東京タワーはいつ完成しましたか。"], False),
        (["Köln在哪里？Köln在德国。"], False),
    ],
)
def test_chinese_may_quote_other_scripts(texts, expected):
    assert is_all_chinese(texts) is expected
