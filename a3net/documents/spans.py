"""Spans that would mislead as answers: mended where a word is missing, and otherwise dropped."""

import re

from a3net.documents.cues import NUMERAL, Cues
from a3net.scoring import normalise
from a3net.text.punctuation import Bounds
from a3net.text.script import to_simplified
from a3net.text.segmentation import segment

_REACH = 16  # characters that are looked at on each side of a span
_UNIT = (
    "(?:个 ?)?(?:自然日|工作日|日历[天日]|交易日|小时|星期|季度|百分点|字[节符]"
    "|[月周天日年](?![岁龄]))"
    "|周岁|[岁倍折%％‰℃]|分钟|毫秒|秒钟?|[美欧日港]?元|摄氏度|(?:平方|立方)?(?:公里|[千厘毫]?米)"
    "|公[斤顷]|[千毫]?克|毫?升|[吨斤亩]|(?<!一)[个次人名位件台册份张]|(?:[KMGT]i?B|[kmc]?[gm]|m?s)(?![a-zA-Z])"
)
_NUMBER = (
    rf"(?:[百千万]分之|零下|[-−±¥￥$])?{NUMERAL}+(?:[.,:]\d+)*"
    r"(?: ?× ?10)?(?:\^-?\d+)?(?: ?[万亿])?"
)
_QUANTITY = re.compile(rf"(?<![a-zA-Z0-9_.])({_NUMBER})(?: ?[多余]?({_UNIT}))?")
_JOINS = re.compile(r"(?:以上)? ?[-~～—/至到]? ?")  # the parts of a date or a range
_BOUND = re.compile("(?:不[得能应可]?(?:超过|[少多低高晚早]于)|不[满足]|至少) ?$")
_TICKED = re.compile(r"[☑☒]\s?([^\s☐☑☒，；。]+)")
_UNTICKED = re.compile(r"☐\s?[^\s☐☑☒，；。]*$")
_NEGATION = re.compile(
    r"(?:(?:不|未|[无毋])[得能可应准宜予再须需用会]?[以当]?|非|没有?|禁止|严禁|切?勿) ?$"
)
_CLAUSE_NUMBER = re.compile(
    rf"(?:^|(?<=[\n。；：]))\s*(?:第{NUMERAL}+[条章节](?=\s)|[(（]{NUMERAL}{{1,3}}[)）]"
    rf"|\d{{1,2}}(?:\.\d{{1,2}})+(?:\.(?!\d)|(?= (?!{_UNIT}|[万亿版])[\u4e00-\u9fff]))"
    rf"|\d{{1,2}}\.(?!\d)|{NUMERAL}{{1,2}}、(?!{NUMERAL}))\s*"
)


def mended(text: str, start: int, end: int, cues: Cues, known_unit: bool = False) -> Bounds | None:
    """`text[start:end]` with the negation before it and the unit after it. None if it is only a
    clause's number, or only repeats the question.

    With `known_unit`, a number stays bare if the question names its unit.
    """
    shift = max(0, start - _REACH)
    near = to_simplified(text[shift : end + _REACH])
    start, end = start - shift, end - shift
    numbers = () if cues.asks_for_a_clause else _CLAUSE_NUMBER.finditer(near)
    if any(n.start() <= start and end <= n.end() and (n.start() or not shift) for n in numbers):
        return None
    for quantity in _QUANTITY.finditer(near):
        if quantity.start() < end < quantity.end() and (unit := quantity[2]):
            is_bare = end == quantity.end(1)
            if not (known_unit and is_bare and unit[-1] in cues.text):
                end = quantity.end()
    if (negation := _NEGATION.search(near, 0, start)) and _negates(near, negation):
        start = negation.start()
    return None if cues.is_echo(near[start:end]) else (shift + start, shift + end)


def figures_in(text: str, start: int, end: int, cues: Cues) -> list[Bounds]:
    """The quantities, dates and ranges of the type that is asked for, but for the question's own.
    Each has its bound, such as 不超过, unless the question asks for one."""
    if not cues.asks_for_a_figure:
        return []
    shift = max(0, start - _REACH)
    near, runs = to_simplified(text[shift:end]), list[Bounds]()
    counted = cues.counted.finditer(near, start - shift) if cues.counted else ()
    plain = (q for q in _QUANTITY.finditer(near, start - shift) if q[2] or q[1][-1].isdigit())
    for first, stop in sorted(quantity.span() for quantity in (*plain, *counted)):
        if runs and (first <= runs[-1][1] or _JOINS.fullmatch(near, runs[-1][1], first)):
            first, stop = runs[-1][0], max(stop, runs.pop()[1])
        runs.append((first, stop))
    figures = []
    for first, stop in runs:
        if cues.fit(near[max(0, first - 2) : stop]) == 1 and not cues.is_echo(near[first:stop]):
            bound = None if cues.asks_for_a_bound else _BOUND.search(near, max(0, first - 6), first)
            stop += 2 * ("以上" in near[first:stop] and near.startswith("以下", stop))
            figures.append((shift + (bound.start() if bound else first), shift + stop))
    return figures


def gist(answer: str, cues: Cues) -> str:
    """The same for answers that say the same, as 六个月 and 不得超过六个月 do."""
    figures = _QUANTITY.finditer(to_simplified(answer)) if cues.asks_for_a_figure else ()
    return normalise("".join(figure[0] for figure in figures if figure[2]) or answer) or answer


def ticked(text: str, start: int, end: int) -> Bounds | None:
    """Of a span over boxes, the ticked choices. None for one that is not ticked."""
    if chosen := list(_TICKED.finditer(text, start, end)):
        return chosen[0].start(1 if len(chosen) == 1 else 0), chosen[-1].end()
    return None if _UNTICKED.search(text, max(0, start - _REACH), start + 1) else (start, end)


def _negates(text: str, negation: re.Match[str]) -> bool:
    """Unlike the 非 of 南非, it starts a word."""
    return negation[0][0] == "不" or negation.start() in segment(text, "unicode").starts
