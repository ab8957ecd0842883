"""What a question's words say of its answer: its type, and the label that it would stand under."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from a3net.errors import InputError
from a3net.text.ranking import distinct, terms_of
from a3net.text.script import to_simplified
from a3net.text.segmentation import TAGS, segment

LONGEST_QUESTION = 2000
_ASKING = re.compile(
    "(?:什么|啥)(?:时候|时间|地方)?|多[少久大]|多长(?:时间)?|哪[一几]?[个些里儿天年位种]?|怎[么样]+办?|咋|如何"
    "|何时|谁|几|请问|是否"
)
# Words that say nothing of a question's subject.
_EMPTY_WORDS = frozenset((  # noqa: SIM905
    "的 地 得 了 着 过 吗 呢 吧 啊 呀 么 是 为 在 有 从 于 和 与 或 及 对 把 被 给 到 向 按 由 "
    "就 都 也 还 又 才 要 能 会 想 该 可 可以 能够 需要 应该 应当 必须 能不能 可不可以 有没有 "
    "是不是 要不要 我 我们 你 你们 他 这 那 这个 那个 个 一个 一下 一般 大概 如果 的话 时候 "
    "叫 算 做 用 里 中 上 下 时 "
    "a an the of to in on at for by with is are was were be do does did can could should must "
    "what which who whom whose when where why how many much i we you my our it its there"
).split())  # fmt: skip
_YES_OR_NO = re.compile(
    r"[吗么嘛]\W*$|是否|能否|可否|(\w)[不没]\1|^(?:is|are|do|does|can|may)\b", re.I
)
_AT_LENGTH = re.compile(
    "哪些|哪几|都有|怎[么样]|咋|如何|为什么|为啥|流程|步骤|什么(?:条件|材料|情[况形])"
)
_COUNTED = re.compile(r"(?:多少|(?<![第哪])几)个?(小时|分钟|\w)")
_SAME_UNIT = {
    "天": "(?:工作|自然)?[天日]",
    "岁": "周?岁",
    "钱": "[美欧日港]?元",
    "块": "元",
    "号": "[号日]",
}
# The words next to the asking one, which most often name the column.
_FOCUS = re.compile(
    r"(?:哪一?[个些种家条款项位]?|什么|多少|几个?)(\w{1,4})"
    r"|(\w{1,6}?)[是为有]?(?:什么|多[少大久高长]|哪|谁|几)"
)
NUMERAL = "[0-9〇零一二两三四五六七八九十百千万亿半]"
_FIGURE = re.compile(f"(?<!第)(?<!{NUMERAL})(?!一[般定些切律致样起]){NUMERAL}")
_NAME_TAGS = "nr", "ns", "nt"  # of people, places and organisations
_ASKING_TAGS = "m", "mq", "r", "l", "unknown"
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
        rf"{NUMERAL}\s*[美欧日港]?元|[¥￥$]\s*\d",
        True,
        "hasprice",
    ),
    _Type(
        "(?:什么|啥)时[候间]|何时|哪一?[天年]|几[月号点]|(?:日期|生日)是",
        "时间|日期|年份|年代|年月",
        rf"(?:\d{{4}}|[〇零一二][〇零一二三四五六七八九]{{3}})\s*年|{NUMERAL}\s*月\s*{NUMERAL}"
        rf"|\d[-/]\d+[-/]\d|\d[:：]\d\d|每[年月]\s*{NUMERAL}+\s*[月日号]",
        True,
        "hasdate",
    ),
    _Type(
        "多久|多长时间|(?:(?<!哪)几|多少)个?(?:[年天月周秒]|小时|分钟)",
        "期|时",
        r"(?<![\d月])(?:\d{1,3}|[一二两三四五六七八九十半])\s*个?(?:[年天周秒]|工作日|小时|分钟|[smh]\b)"
        r"|个月|(?<![\d月])\d+\s*日|[七十五三]日",
        True,
        "hasduration",
    ),
    _Type("(?:几|多少)周?岁|多大年[龄纪]", "年龄", "岁", True),
    _Type("谁|哪位|什么人", "人$|姓名|者$|员$|[师长演]$"),
    _Type(
        "哪[里儿]|何[处地]|地方|在哪(?![个一些年天])|哪国", "地|位置|城市|国|省", "[省市县区路国]$"
    ),
    _Type(r"多重(?!\w)", "重量|质量|体重|[净毛]重", r"\d\s*(?:k?g|千?克|公?斤|吨)", True),
    _Type(
        "作用|用途|用[来于]|[干做]什么|意思|含义|表示|指什么", "说明|描述|功能|含义|简介|用途|释"
    ),
    _Type("叫什么|哪一?[个款种家部条项]", "^名|名称$"),
    _Type("(?:多少|(?<![第哪])几)[个人名位件台次]", "数|量", _FIGURE.pattern, True),
    _Type("多[少大高长宽远]|(?<![第哪])几", "(?!)", _FIGURE.pattern, True),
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


def check_question(question: object) -> None:
    if not isinstance(question, str):
        raise InputError("The question and every passage must be strings.")
    if not question.strip():
        raise InputError("The question is empty.")
    if len(question) > LONGEST_QUESTION:
        raise InputError(
            f"The question has {len(question):,} characters; the limit is "
            f"{LONGEST_QUESTION:,}. Were it and the passage swapped?"
        )


class Cues:
    def __init__(self, question: str) -> None:
        self.question, self.text = question, to_simplified(question)

    @cached_property
    def subject(self) -> str:
        """The question without the words that only ask, which no passage will have."""
        characters = list(self.text)
        for match in self._as_words(_ASKING):
            characters[match.start() : match.end()] = "\n" * len(match[0])
        return "".join(characters)

    @cached_property
    def keywords(self) -> list[tuple[str, bool]]:
        """The words that say what is asked about, and whether each is a name or a number."""
        cut = segment(self.subject, "unicode")
        return [
            (word, word.isascii() or TAGS[tag].startswith(_NAME_TAGS))
            for word, tag in zip(cut.words(), cut.tags, strict=True)
            if word.lower() not in _EMPTY_WORDS and any(map(str.isalnum, word))
        ]

    @property
    def type_term(self) -> str:
        return self._type.term if self._type else ""

    @property
    def asks_for_a_figure(self) -> bool:
        return bool(self._type and self._type.is_figure)

    @property
    def asks_for_a_clause(self) -> bool:
        return bool(re.search("(?:哪一?|第几|第多少)个?[条章节款项]", self.text))

    @property
    def asks_for_a_bound(self) -> bool:
        return bool(re.search("最|超过|[少多低高]于|至[少多]|[上下]限", self.text))

    @cached_property
    def asks_yes_or_no(self) -> bool:
        is_open = any(m[0] not in ("是否", "请问") for m in self._as_words(_ASKING))
        return not is_open and bool(_YES_OR_NO.search(self.text))

    @cached_property
    def asks_at_length(self) -> bool:
        """For a list, a procedure or a reason."""
        return not self.asks_for_a_figure and any(self._as_words(_AT_LENGTH))

    def is_echo(self, answer: str) -> bool:
        """Whether an answer is only some of the question's words, other than one of its choices."""
        answer = re.sub(r"^\W+|\W+$", "", answer)
        if (
            not answer
            or answer not in self.text
            or re.search("还是|或|[和与跟、].*[哪谁]| or ", self.text)
        ):
            return False
        return any(self._as_words(re.compile(re.escape(answer))))

    def _as_words(self, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
        """The matches that are not part of another word, as 几 is of 茶几."""
        return (m for m in pattern.finditer(self.text) if self._inside.isdisjoint(m.span()))

    @cached_property
    def _inside(self) -> set[int]:
        """The offsets within words. Asking words, such as 几天 and 哪个, have parts."""
        cut = segment(self.text, "unicode")
        words = zip(cut.words(), cut.starts.tolist(), cut.tags, strict=True)
        return {
            start + n
            for word, start, tag in words
            if not (TAGS[tag] in _ASKING_TAGS and _ASKING.search(word) and word != "几何")
            for n in range(1, len(word))
        }

    @cached_property
    def _type(self) -> _Type | None:
        return next((each for each in _TYPES if any(self._as_words(re.compile(each.asks)))), None)

    def fit(self, answer: str) -> float:
        """How well an answer suits the type that is asked for, up to 1."""
        if not (self._type and self._type.is_figure):
            return 1.0
        if re.search(self._type.value, answer := to_simplified(answer)):
            return 1.0
        return 0.5 if _FIGURE.search(answer) else 0.15

    @cached_property
    def counted(self) -> re.Pattern[str] | None:
        """For a number in the unit that is asked for, as 天 is in 几天."""
        if not (asked := _COUNTED.search(self.text)) or asked.start() in self._inside:
            return None
        unit = _SAME_UNIT.get(asked[1], re.escape(asked[1]))
        return re.compile(rf"(?<!第)(?<!{NUMERAL}){NUMERAL}+(?:[.,]\d+)* ?个? ?{unit}")

    def is_in_the_unit(self, answer: str) -> bool:
        return bool(self.counted and self.counted.search(to_simplified(answer)))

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
