"""What a question's words say of its answer: its type, and the label that it would stand under."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from a3net.text.ranking import distinct, subject_of, terms_of
from a3net.text.script import to_simplified
from a3net.text.segmentation import TAGS, segment

# The words next to the asking one, which most often name the column.
_FOCUS = re.compile(
    r"(?:哪一?[个些种家条款项位]?|什么|多少|几个?)(\w{1,4})"
    r"|(\w{1,6}?)[是为有]?(?:什么|多[少大久高长]|哪|谁|几)"
)
_NUMERAL = "[0-9〇零一二两三四五六七八九十百千万亿半]"
_FIGURE = re.compile(f"(?<!第)(?<!{_NUMERAL})(?!一[般定些切律致样起]){_NUMERAL}")
_NAME_TAGS = "nr", "ns", "nt"  # of people, places and organisations
_SERIAL = re.compile(r"序\s*号|no\.?|#", re.IGNORECASE)


class _Type(NamedTuple):
    """Patterns for a question that asks for it, a label over it, and a value of it."""

    asks: str
    label: str
    value: str = "(?!)"
    is_figure: bool = False
    term: str = ""  # under which the index has the passages with such a value


# The first that fits holds.
_TYPES = [
    _Type(
        "多少[钱元]|多贵",
        "价|费|金额|元",
        rf"{_NUMERAL}\s*[美欧日港]?元|[¥￥$]\s*\d",
        True,
        "hasprice",
    ),
    _Type(
        "什么时[候间]|何时|哪一?[天年]|几[月号点]|(?:日期|生日)是",
        "时间|日期|年份|年代|年月",
        rf"(?:\d{{4}}|[〇零一二][〇零一二三四五六七八九]{{3}})\s*年|{_NUMERAL}\s*月\s*{_NUMERAL}"
        r"|\d[-/]\d+[-/]\d|\d:\d\d",
        True,
        "hasdate",
    ),
    _Type(
        "多久|多长时间|(?:几|多少)个?(?:[年天月周秒]|小时|分钟)",
        "期|时",
        r"(?<![\d月])(?:\d{1,3}|[一二两三四五六七八九十半])\s*个?(?:[年天周秒]|工作日|小时|分钟|[smh]\b)"
        r"|个月|(?<![\d月])\d+\s*日|[七十五三]日",
        True,
        "hasduration",
    ),
    _Type("谁|哪位|什么人", "人$|姓名|者$|员$|[师长演]$"),
    _Type(
        "哪[里儿]|何[处地]|地方|在哪(?![个一些年天])|哪国", "地|位置|城市|国|省", "[省市县区路国]$"
    ),
    _Type("多重", "重量|质量|体重|[净毛]重", r"\d\s*(?:k?g|千?克|公?斤|吨)", True),
    _Type(
        "作用|用途|用[来于]|[干做]什么|意思|含义|表示|指什么", "说明|描述|功能|含义|简介|用途|释"
    ),
    _Type("叫什么|哪一?[个款种家部条项]", "^名|名称$"),
    _Type("(?:多少|(?<!第)几)[个人名位件台次]", "数|量", _FIGURE.pattern, True),
    _Type("多[少大高长宽远]|(?<!第)几", "(?!)", _FIGURE.pattern, True),
]
_INDEXED = [(re.compile(each.value), each.term) for each in _TYPES if each.term]

# In log-odds for a cell: its header is named; is named beside the asking word; is of the right
# type, or its value is; and it follows a cell that the question gives.
_HEADER, _NEAR, _LABEL_TYPE, _VALUE_TYPE, _NEXT = 4.0, 2.0, 2.0, 1.2, 0.5
_KEY = 0.55  # the share of a value that the question must have, for it to pick the row
_IN_A_TITLE = 0.4  # what a word counts towards a header, if the table's title has it too

Weights = dict[int, float]


def type_terms(string: str) -> str:
    """What to index a passage under, besides its words."""
    return "".join(f"\n{term}" for value, term in _INDEXED if value.search(string))


class Cues:
    def __init__(self, text: str) -> None:
        self.text, self.subject = to_simplified(text), subject_of(text)
        self._type = next((each for each in _TYPES if re.search(each.asks, self.text)), None)
        self.type_term = self._type.term if self._type else ""

    def words(self) -> tuple[str, str]:
        """The subject's words, a line each, and those of them that are names or numbers."""
        cut = segment(self.subject, "unicode")
        words = cut.words()
        tagged = zip(words, cut.tags, strict=True)
        names = [word for word, tag in tagged if word.isascii() or TAGS[tag].startswith(_NAME_TAGS)]
        return "\n".join(words), "\n".join(names)

    def fit(self, answer: str) -> float:
        """How well an answer suits the type that is asked for, up to 1."""
        if not (self._type and self._type.is_figure):
            return 1.0
        if re.search(self._type.value, answer := to_simplified(answer)):
            return 1.0
        return 0.5 if _FIGURE.search(answer) else 0.15

    def names(self, labels: Sequence[str]) -> np.ndarray:
        """How surely each label stands over the answer, up to 1."""
        typed = np.array([self._is_typed(label) for label in labels])
        shares = [_share(terms, self._terms[0]) for terms in _term_weights(labels)]
        return np.minimum(1, shares * (1 + typed / 2))

    def cell_odds(self, cells: Sequence[tuple[str, str]], titles: str) -> np.ndarray:
        """For a row's headers and values, the odds that each value is what is asked for. They are
        1 for a cell that nothing speaks for.

        A value that the question gives picks the row, so it is not the answer. Of the others, the
        one whose header the question names is.
        """
        title, *parts = _term_weights([titles, *(text for cell in cells for text in cell)])
        headers, values, (asked, near) = parts[::2], parts[1::2], self._terms
        given = _given(values, asked)
        keys = {term for value, g in zip(values, given, strict=True) if g > _KEY for term in value}
        rest = {t: _IN_A_TITLE if t in title else 1.0 for t in asked if t not in keys}
        beside = {term: weight for term, weight in rest.items() if term in near}
        logits = np.zeros(len(cells))
        for n, (header, (name, value)) in enumerate(zip(headers, cells, strict=True)):
            if given[n] <= _KEY:
                logits[n] = _HEADER * _match(header, rest) + _NEAR * _match(header, beside)
            if _SERIAL.fullmatch(name):
                logits[n] -= _VALUE_TYPE
            elif self._type:
                is_value = bool(re.search(self._type.value, to_simplified(value)))
                logits[n] += _LABEL_TYPE * self._is_typed(name)
                logits[n] += _VALUE_TYPE * (is_value - (self.fit(value) < 0.5))
            logits[n] += _NEXT * (n and given[n - 1])
        return np.exp(logits) * (1.001 - given) ** 2

    def _is_typed(self, label: str) -> bool:
        return bool(self._type and re.search(self._type.label, to_simplified(label)))

    @cached_property
    def _terms(self) -> list[Weights]:
        """Those of the subject, and those beside the asking word."""
        focus = "\n".join(before or after for after, before in _FOCUS.findall(self.text))
        return _term_weights([self.subject, focus])


def _term_weights(strings: Sequence[str]) -> list[Weights]:
    weights: list[Weights] = [{} for _ in strings]
    terms = distinct(terms_of(strings))
    for owner, term, weight in zip(*(values.tolist() for values in terms), strict=True):
        weights[owner][term] = weight
    return weights


def _share(terms: Weights, others: Weights) -> float:
    return sum(w for term, w in terms.items() if term in others) / (sum(terms.values()) or 1)


def _given(values: Sequence[Weights], asked: Weights) -> np.ndarray:
    """How much of each value the question has. With 法学院, it does not also give 法学."""
    shares = np.array([_share(value, asked) for value in values])
    keys = [value.keys() for value, share in zip(values, shares, strict=True) if share > _KEY]
    return shares * [not any(value.keys() < key for key in keys) for value in values]


def _match(header: Weights, counts: Weights) -> float:
    """Grows with how much of the header the question has, and with how much that is."""
    common = sum(weight * counts.get(term, 0) for term, weight in header.items())
    return float(common / np.sqrt(3 * sum(header.values()) or 1))
