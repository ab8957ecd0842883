"""Which cell of a table's row a question asks for."""

import re
from collections.abc import Sequence

import numpy as np

from a3net.documents.ranking import distinct, subject_of, terms_of
from a3net.text.script import to_simplified

_DIGIT = r"\d|[一二两三四五六七八九十半][年月天日个周百千万十]"
# What a question asks for, and the headers and values that are of that kind.
_KINDS = [
    tuple(map(re.compile, patterns))
    for patterns in (
        ("多少钱|多少元|多贵|价|费用", "价|费|金额|元", r"\d.*元|[¥￥$]"),
        (
            "时候|何时|哪一?[天年]|几[月号点]|日期",
            "时间|日期|年份|年代",
            r"\d\s*[年月:]|\d[-/.]\d+[-/.]",
        ),
        (
            "多久|多长时间|几[年天]|多少[年天]",
            "期|时",
            r"[\d一二两三四五六七八九十]\s*个?[年月天日周小分秒]",
        ),
        ("谁|哪位|什么人", "人$|姓名|者$|员$|[师长演]$", "(?!)"),
        (
            "哪[里儿]|何[处地]|地方|在哪(?![个一些年天])|哪国",
            "地|位置|城市|国|省",
            "[省市县区路国]$",
        ),
        ("多重", "重量|质量|体重|[净毛]重", r"\d\s*(?:k?g|千?克|公?斤|吨)"),
        (
            "作用|用途|用[来于]|干什么|做什么|意思|含义|表示|指什么",
            "说明|描述|功能|含义|简介|用途|释",
            "(?!)",
        ),
        ("叫什么|哪[一]?[个款种家部条项]", "名", "(?!)"),
        ("多[少大高长宽远重久]|几", "数|量", _DIGIT),
    )
]
# The words next to the asking one, which most often name the column.
_FOCUS = re.compile(
    r"(?:哪一?[个些种家条款项位]?|什么|多少|几)(\w{1,4})|(\w{1,6}?)[是为有]?(?:什么|多[少大久高长]|哪|谁|几)"
)
_HEADER, _NEAR, _KIND, _NEXT = 4.0, 2.0, 1.5, 1.0


def cell_odds(question: str, cells: Sequence[tuple[str, str]]) -> tuple[np.ndarray, float]:
    """For a row's headers and values: the odds that each value is what is asked for, and the
    share of the best-named value that the question has.

    A value that the question gives picks the row, so it is not the answer. Of the others, the one
    whose header the question names is.
    """
    question = to_simplified(question)
    focus = "\n".join(before or after for after, before in _FOCUS.findall(question))
    strings = [subject_of(question), focus, *(text for cell in cells for text in cell)]
    terms = distinct(terms_of(strings))
    sets: list[dict[int, float]] = [{} for _ in strings]
    for owner, term, weight in zip(*(values.tolist() for values in terms), strict=True):
        sets[owner][term] = weight
    (asked, near), headers, values = sets[:2], sets[2::2], sets[3::2]

    given = np.array([_share(value, asked) for value in values])
    keys = [value for value, share in zip(values, given, strict=True) if share > 0.6]
    rest = {term: w for term, w in asked.items() if not any(term in key for key in keys)}
    kinds = [kind for kind in _KINDS if kind[0].search(question)]
    logits = np.zeros(len(cells))
    for n, (header, (name, value)) in enumerate(zip(headers, cells, strict=True)):
        name, value = to_simplified(name), to_simplified(value)
        logits[n] = _HEADER * _match(header, rest) + _NEAR * _match(header, near)
        fits = [bool(kind[1].search(name)) + bool(kind[2].search(value)) for kind in kinds]
        logits[n] += _KIND * sum(fits) / max(1, len(fits)) + _NEXT * (n and given[n - 1])
    return np.exp(logits) * (1.001 - given) ** 2, float(given.max())


def _share(terms: dict[int, float], others: dict[int, float]) -> float:
    return sum(w for term, w in terms.items() if term in others) / (sum(terms.values()) or 1)


def _match(header: dict[int, float], asked: dict[int, float]) -> float:
    """Grows with how much of the header the question has, and with how much that is."""
    common = sum(weight for term, weight in header.items() if term in asked)
    return float(np.sqrt(_share(header, asked) * common / 3))
