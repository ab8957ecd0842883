import random

import pytest

from a3net.text.punctuation import trim_brackets


@pytest.mark.parametrize(
    ("span", "kept"),
    [
        ("《呐喊》", "呐喊"),
        ("《呐喊", "呐喊"),
        ("208年）", "208年"),
        ("“《 呐喊 》”", "呐喊"),
        ('"a b"', "a b"),
        ("《呐喊》和《彷徨》", "《呐喊》和《彷徨》"),
        ("鲁迅（作家）", "鲁迅（作家）"),
        ("（美）海明威", "（美）海明威"),
        ("（）", "（）"),
        ("》", "》"),
    ],
)
def test_only_marks_that_are_no_part_of_the_answer_go(span, kept):
    text = f"（前《{span}》后）"
    assert text[slice(*trim_brackets(text, 3, 3 + len(span)))] == kept


def test_a_span_keeps_its_words_and_never_becomes_empty():
    draw = random.Random(0)
    for _ in range(2000):
        if text := "".join(draw.choices('《》（）" 字', k=draw.randint(1, 7))).strip():
            start, end = trim_brackets(text, 0, len(text))
            assert 0 <= start < end <= len(text)
            assert text[start:end].count("字") == text.count("字")
            assert text[start:end] == text[start:end].strip()
