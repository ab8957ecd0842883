"""The made-up world of the built-in sample: its names, its facts, and ways to word them."""

from collections.abc import Callable
from random import Random
from typing import NamedTuple

_SURNAMES = "王李张刘陈杨黄赵吴周徐孙朱胡郭何林罗郑梁谢宋唐韩冯邓曹彭"
_GIVEN = "建文志晓永国明雪海春秀玉振立德", "华军伟芳平强敏杰英梅峰琳辉涛兰"
_FIRST = "青白金银红碧长远春秋云星月松雪晨暮寒暖苍紫翠玉丹"
_SECOND = "川林原峰湖岩沙桥谷港泉溪田江城岛叶风光石"
_CITIES = (  # noqa: SIM905
    "北京 上海 广州 深圳 杭州 南京 成都 武汉 西安 重庆 天津 苏州 "
    "长沙 青岛 厦门 昆明 沈阳 大连 济南 福州 合肥 兰州 太原 洛阳"
).split()


def _person(random: Random) -> str:
    return random.choice(_SURNAMES) + "".join(map(random.choice, _GIVEN))


def _named(*patterns: str) -> Callable[[Random], str]:
    def name(random: Random) -> str:
        return random.choice(patterns).format(random.choice(_FIRST) + random.choice(_SECOND))

    return name


# How to make up a subject or an answer of each type.
GENERATORS: dict[str, Callable[[Random], str]] = {
    "person": _person,
    "book": _named("《{}记》", "《{}往事》", "《{}之歌》"),
    "film": _named("《{}行动》", "《{}恋人》", "《决战{}》"),
    "company": _named("{}科技", "{}集团", "{}电器"),
    "city": lambda random: random.choice(_CITIES),
    "year": lambda random: f"{random.randint(1950, 2015)}年",
}


class Relation(NamedTuple):
    """A kind of fact. `|` separates the wordings, where {s} is the subject and {a} the answer."""

    subject: str
    answer: str
    questions: str
    statements: str


# Each has a sibling with the same types, so the answer's type alone does not give it away. They
# are few, so that a tiny network sees each often enough to learn it in seconds.
# fmt: off
RELATIONS = (
    Relation("person", "city", "{s}出生在哪里？|{s}是哪里人|{s}的出生地是哪个城市?",
             "{s}出生在{a}|{s}的出生地是{a}|{a}是{s}的故乡"),
    Relation("person", "city", "{s}现在住在哪里？|{s}定居在哪个城市|请问{s}住在什么地方?",
             "{s}现在住在{a}|{s}后来定居{a}|{s}把家搬到了{a}"),
    Relation("book", "person", "{s}的作者是谁？|{s}是谁写的|谁写了{s}?",
             "{s}的作者是{a}|{s}是{a}写的|作家{a}创作了{s}"),
    Relation("book", "person", "{s}的译者是谁？|{s}是谁翻译的|谁把{s}翻译成英文?",
             "{s}的译者是{a}|{s}由{a}翻译|学者{a}翻译了{s}"),
    Relation("film", "person", "{s}的导演是谁？|{s}是谁导演的|谁执导了电影{s}?",
             "{s}的导演是{a}|{s}由{a}执导|导演{a}拍摄了{s}"),
    Relation("film", "person", "{s}的主演是谁？|{s}是谁主演的|电影{s}的主角由谁扮演?",
             "{s}的主演是{a}|{s}由{a}主演|演员{a}在{s}中扮演主角"),
    Relation("company", "city", "{s}的总部在哪里？|{s}总部位于哪个城市|{s}把总部设在哪儿?",
             "{s}的总部在{a}|{s}总部位于{a}|{a}是{s}的总部所在地"),
    Relation("company", "city", "{s}的工厂在哪里？|{s}工厂位于哪个城市|{s}在哪儿建了工厂?",
             "{s}的工厂在{a}|{s}在{a}建有工厂|{a}是{s}的生产基地"),
    Relation("company", "year", "{s}是哪一年成立的？|{s}成立于什么时候|{s}哪年创办?",
             "{s}成立于{a}|{a}，{s}正式成立|{s}是{a}创办的"),
    Relation("company", "year", "{s}是哪一年上市的？|{s}什么时候上市|{s}的上市时间是?",
             "{s}于{a}上市|{a}，{s}挂牌上市|{s}的股票从{a}开始交易"),
)
# fmt: on

OPENINGS = ("", "", "", "据介绍，", "资料显示，", "答：", "我记得", "众所周知，")
FILLERS = (
    "很多人都听说过{s}",
    "关于{s}的报道不少",
    "最近{s}很受关注",
    "希望对你有帮助",
    "详细情况可以查阅资料",
    "以上内容仅供参考",
)
