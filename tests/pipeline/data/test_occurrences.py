from hypothesis import given
from hypothesis import strategies as st

from a3net.scoring import normalise
from pipeline.data.occurrences import find_occurrences, trim

LETTERS = "aAiİΣσς河南 \u3000"


@given(st.text(LETTERS, max_size=14), st.lists(st.text(LETTERS, max_size=3), max_size=3))
def test_occurrences_are_the_spans_that_the_scorer_accepts(passage, answers):
    golds = {normalise(answer) for answer in answers} - {""}
    expected = [
        (start, end)
        for start in range(len(passage))
        for end in range(start + 1, len(passage) + 1)
        if normalise(span := passage[start:end]) in golds and span == span.strip()
    ]
    assert find_occurrences(passage, answers) == expected


def test_case_and_whitespace_are_set_aside():
    assert find_occurrences("在 New York，即new\nyork", ["NEWYORK"]) == [(2, 10), (12, 20)]


def test_marked_spans_lose_their_outer_whitespace():
    assert trim("a  b c ", [(1, 7), (1, 3), (0, 1)]) == [(3, 6), (0, 1)]
