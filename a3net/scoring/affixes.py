"""Fuzzy's affix rules: one answer is the other with something harmless around it."""

import re
from collections.abc import Iterator

from a3net.scoring.lexicon import Lexicon

_NUMBER = r"[\d〇一二三四五六七八九十百千万亿兆]+"
_LEADING_NUMBER = re.compile(_NUMBER)

_OPENERS = ("", "《", "<", "<<", "《<")
_CLOSERS = ("", "》", ">", ">>", ">》")
_LONGEST_PREFIX = len("公元前")

# A rule is (what the shorter answer must be, what may go before it, what may go after it).
_Rule = tuple[str, tuple[str, ...], tuple[str, ...]]
_ANYTHING = ".+"
_NOTHING = ("",)

_EITHER_WAY: tuple[_Rule, ...] = (
    (_NUMBER, _NOTHING, ("岁",)),
    (_NUMBER + "个", _NOTHING, ("人", "月")),
    (r"\d+|[〇一二三四五六七八九十]|十一|十二", _NOTHING, ("月份",)),
    (r"(\d+|[〇一二三四五六七八九十]|十一|十二)月", _NOTHING, ("份",)),
    (_NUMBER, ("公元", "公元前"), ("", "年")),
    (_NUMBER + "年", ("公元", "公元前"), _NOTHING),
    (_NUMBER + "[分秒]", _NOTHING, ("钟",)),
    (_ANYTHING, _OPENERS, _CLOSERS),
    ("..", _NOTHING, ("座",)),
    (".+国", _NOTHING, ("人",)),
    ("男|女", _NOTHING, ("性",)),
    (_ANYTHING, _NOTHING, ("地区", "族", "民族", "色")),
    ("[夏商周秦汉晋南北隋唐宋金元明清]|南北", _NOTHING, ("朝",)),
    ("正比|反比", ("成",), _NOTHING),
    ("正比|反比", _NOTHING, ("例",)),
)
_WHEN_GOLD_IS_LONGER: tuple[_Rule, ...] = (
    (_ANYTHING, _NOTHING, ("的",)),
    ("[鼠牛虎兔龙蛇马羊猴鸡狗猪]", _NOTHING, ("年",)),
    (_ANYTHING, ("“", "‘", "'", '"'), ("”", "’", "'", '"')),
)
_WHEN_GOLD_IS_SHORTER: tuple[_Rule, ...] = ((_ANYTHING, _NOTHING, ("公司", "大学", "罪", "国")),)


def differ_by_affix(gold: str, prediction: str, lexicon: Lexicon) -> bool:
    """Whether a rule leads from one normalised answer to the other, which is not the same."""
    if len(gold) < len(prediction):
        stem, longer, one_way = gold, prediction, _WHEN_GOLD_IS_SHORTER
    else:
        stem, longer, one_way = prediction, gold, _WHEN_GOLD_IS_LONGER
    return any(
        _fits_a_rule(before, stem, after, _EITHER_WAY + one_way)
        or _fits_a_word_list(before, stem, after, lexicon)
        for before, after in _surroundings(stem, longer)
    )


def _surroundings(stem: str, longer: str) -> Iterator[tuple[str, str]]:
    for start in range(_LONGEST_PREFIX + 1):
        if longer.startswith(stem, start):
            yield longer[:start], longer[start + len(stem) :]


def _fits_a_rule(before: str, stem: str, after: str, rules: tuple[_Rule, ...]) -> bool:
    return any(
        before in prefixes and after in suffixes and re.fullmatch(pattern, stem)
        for pattern, prefixes, suffixes in rules
    )


def _fits_a_word_list(before: str, stem: str, after: str, lexicon: Lexicon) -> bool:
    if not before and after == "人" and stem in lexicon.countries:
        return True
    if not before and after == "元素" and stem in lexicon.elements:
        return True
    number = _LEADING_NUMBER.match(stem)
    if number is None:
        return False
    if before in ("", "第") and number.end() == len(stem) and after in lexicon.measure_words:
        return True
    # A measure word may itself start with a numeral, as 千克 does.
    return (before, after) == ("第", "") and any(
        stem.endswith(word) and 0 < len(stem) - len(word) <= number.end()
        for word in lexicon.measure_words
    )
