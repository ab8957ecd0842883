import json

import jieba
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from a3net.text.segmentation import LONGEST_WORD, TAGS, join_words, segment

# Common and rare characters, the edges of jieba's ranges, and all that it treats specially.
PIECES = st.one_of(
    st.sampled_from(
        [*"的一是在中国人民大学生王李华龘犇鿕鿖〇", "研究生", "命", "北京", "C++", "T恤"]
    ),
    st.sampled_from([*"aZ09.%+-#&_１é，。😀", " ", "\r\n", "\u3000", "x" * 40]),
    st.characters(min_codepoint=0x4E00, max_codepoint=0x9FFF),
)
TEXTS = st.lists(PIECES, max_size=30).map("".join)


@pytest.fixture(scope="module")
def jieba_words(tmp_path_factory):
    tokenizer = jieba.Tokenizer()
    tokenizer.tmp_dir = str(tmp_path_factory.mktemp("jieba"))
    return lambda string: pieces_of(tokenizer.cut(string))


def pieces_of(words):
    return [
        part[start : start + LONGEST_WORD]
        for word in words
        for part in word.split()
        for start in range(0, len(part), LONGEST_WORD)
    ]


def words_of(text):
    return [text.string[start:end] for start, end in zip(text.starts, text.ends, strict=True)]


@settings(max_examples=400)
@given(string=TEXTS)
@example(string="他来到了网易杭研大厦，涨了3.5%和1.2.3倍")
@example(string="龘" * 50)
def test_words_are_jiebas(jieba_words, string):
    assert words_of(segment(string)) == jieba_words(string)


def test_words_are_jiebas_on_real_passages(jieba_words, real_data):
    records = json.loads((real_data / "webqa-mini/me_validation.ann.json").read_bytes())
    for record in records.values():
        for string in (record["question"], *(e["evidence"] for e in record["evidences"].values())):
            assert words_of(segment(string)) == jieba_words(string)


@given(st.lists(TEXTS, max_size=5))
def test_given_words_keep_their_boundaries(words):
    text = join_words(words)
    assert text.string == "".join(words)
    assert words_of(text) == pieces_of(words)
    assert len(text.tags) == len(text)


def test_offsets_count_code_points_and_skip_whitespace():
    text = segment(" 😀北京\n2008 ok")
    assert text.starts.tolist() == [1, 2, 5, 10]
    assert text.ends.tolist() == [2, 4, 9, 12]
    assert [TAGS[tag] for tag in text.tags] == ["symbol", "ns", "number", "latin"]
