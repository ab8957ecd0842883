"""A cell's value as text: plain, or as its number format shows it in a Chinese Excel."""

import datetime
import functools
import operator
import re
from decimal import ROUND_HALF_UP, Decimal
from fractions import Fraction

_YEAR_MONTH, _MONTH_DAY, _TIME = "yyyy年m月", "m月d日", "h时mm分"
BUILT_IN = {
    **dict(enumerate(["0", "0.00", "#,##0", "#,##0.00"], 1)),
    **dict(enumerate(["¥#,##0"] * 2 + ["¥#,##0.00"] * 2, 5)),
    **dict(enumerate(["0%", "0.00%", "0.00E+00", "# ?/?", "# ??/??", "yyyy-mm-dd"], 9)),
    **dict(enumerate(["d-mmm-yy", "d-mmm", "mmm-yy", "h:mm AM/PM", "h:mm:ss AM/PM"], 15)),
    **dict(enumerate(["h:mm", "h:mm:ss", "yyyy-mm-dd h:mm"], 20)),
    **dict(enumerate(["yyyy-mm-dd", "yyyy年m月d日", _TIME, f"{_TIME}ss秒"], 30)),
    **dict.fromkeys((27, 36, 50, 52, 57), _YEAR_MONTH),
    **dict.fromkeys((28, 29, 51, 53, 54, 58), _MONTH_DAY),
    **dict.fromkeys((34, 55), f"上午/下午{_TIME}"),
    **dict.fromkeys((35, 56), f"上午/下午{_TIME}ss秒"),
    **dict.fromkeys((37, 38, 41), "#,##0"),
    **dict.fromkeys((39, 40, 43), "#,##0.00"),
    **{42: "¥#,##0", 44: "¥#,##0.00", 45: "mm:ss", 46: "[h]:mm:ss", 47: "mm:ss.0", 48: "0.0E+0"},
}
DAY_ZERO = datetime.datetime(1899, 12, 30)
_DAY = datetime.timedelta(1)
# Codes are lower-cased. Literal text starts with a quote, and so is never taken for a code.
_TOKEN = re.compile(
    r'"(?P<quoted>[^"]*)"|(?:\\|!(?=\.))(?P<escaped>.)|\[\$(?P<currency>[^-\]]*)[^\]]*\]|[_*].'
    r"|(?P<code>\[(?:h+|m+|s+|[<>=]+-?[\d.]+)\]|general|g/通用格式|am/pm|上午/下午|e[-+]"
    r"|y+|m+|d+|h+|s+|a{3,}|(?<=s)\.0+|[0#?.,%/@;])|\[[^\]]*\]|(?P<other>.)",
    re.IGNORECASE,
)
_COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_COMPARE |= {"=": operator.eq, "<>": operator.ne}
_DIGIT = "0", "#", "?"


def plain(value: object) -> str:
    if isinstance(value, str):
        return value.replace("\r\n", "\n")
    if isinstance(value, float):
        return f"{value:.15g}" if abs(value) < 1e15 else f"{value:.0f}"  # Excel's precision
    if isinstance(value, datetime.timedelta):  # what 25:30 becomes
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value).upper() if isinstance(value, bool) else str(value).removesuffix(" 00:00:00")


def general(value: object) -> str:
    """With no format."""
    text = plain(value)
    return f"{Decimal(text):f}" if isinstance(value, float) and "e" in text else text


def shown(value: object, code: str, day_zero: datetime.datetime = DAY_ZERO) -> str:
    sections = _sections(code)
    if isinstance(value, str | bool):
        tokens = sections[-1] if len(sections) > 3 or "@" in sections[-1] else ["@"]
        return "".join(plain(value) if token == "@" else _literal(token) for token in tokens)
    number = _serial(value, day_zero)
    tokens, is_signed = _section_for(number, sections)
    try:
        if any(token.lstrip("[")[0] in "ymdhsa" for token in tokens):
            return _moment(number, tokens, day_zero)
        text = _number(abs(Decimal(f"{number:.15g}")), tokens)
    except (ArithmeticError, ValueError):  # Excel shows ####
        return plain(value)
    return "-" * (is_signed and number < 0 and bool(re.search("[1-9]", text))) + text.strip()


@functools.lru_cache(1024)
def _sections(code: str) -> list[list[str]]:
    sections: list[list[str]] = [[]]
    # These two stand for the system's long date and time, whatever follows them.
    code = {"[$-F800]": BUILT_IN[31], "[$-F400]": BUILT_IN[21]}.get(code[:8].upper(), code[:255])
    for token in _TOKEN.finditer(code):
        if token["code"] == ";":
            sections.append([])
        elif token["code"]:
            sections[-1].append(token["code"].lower())
        elif token.lastgroup:
            sections[-1].append('"' + token[token.lastgroup])
    return sections


def _literal(token: str) -> str:
    return token[1:] if token[0] == '"' else token * (token in ".,%/")


def _serial(value: object, day_zero: datetime.datetime) -> float:
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(day_zero, value)
    elif type(value) is datetime.date:
        value = datetime.datetime.combine(value, datetime.time())
    if isinstance(value, datetime.datetime):
        value = value - day_zero
    return value / _DAY if isinstance(value, datetime.timedelta) else float(value)  # type: ignore[arg-type]


def _section_for(number: float, sections: list[list[str]]) -> tuple[list[str], bool]:
    """Its tokens, and whether a minus is to be added."""
    sections = [tokens for tokens in sections[:3] if "@" not in tokens] or [["general"]]
    for place, tokens in enumerate(sections):
        tests = [found for token in tokens if (found := re.match(r"\[([<>=]+)(.*)\]", token))]
        if tests:
            if _COMPARE.get(tests[0][1], operator.eq)(number, float(tests[0][2])):
                return tokens, '"-' not in tokens and '"(' not in tokens
        elif (
            place == len(sections) - 1
            or (number > 0, number < 0)[place]
            or (number == 0 and len(sections) == 2)
        ):
            # A section may show a negative number by its colour alone, which text has not.
            is_marked = any(t[0] == '"' and t[1:].strip(" ¥￥$€£元万") for t in tokens)
            return tokens, place != 1 or not is_marked
    return ["general"], True


def _moment(days: float, tokens: list[str], day_zero: datetime.datetime) -> str:
    places = max((len(token) - 1 for token in tokens if token.startswith(".0")), default=0)
    seconds = round(abs(days) * 86400, places)
    at = day_zero + datetime.timedelta(seconds=seconds)
    hour = at.hour % 12 or 12 if {"am/pm", "上午/下午"} & {*tokens} else at.hour
    weekday = "一二三四五六日"[at.weekday()]
    names = {"mmm": f"{at:%b}", "mmmm": f"{at:%B}", "ddd": f"{at:%a}", "dddd": f"{at:%A}"}
    names |= {"aaa": weekday, "aaaa": f"星期{weekday}", "yy": f"{at:%y}"}
    names |= {"am/pm": ("AM", "PM")[at.hour > 11], "上午/下午": ("上午", "下午")[at.hour > 11]}
    numbers = {"y": at.year, "m": at.month, "d": at.day, "h": hour, "s": at.second}
    units = [(n, t.lstrip("[")[0]) for n, t in enumerate(tokens) if t.lstrip("[")[0] in numbers]
    parts = [names.get(token) or _literal(token) for token in tokens]
    for k, (n, unit) in enumerate(units):
        token, value = tokens[n], numbers[unit]
        if token[0] == "[":
            value = int(seconds // {"h": 3600, "m": 60, "s": 1}[unit])
        elif unit == "m" and ((k and units[k - 1][1] == "h") or (n + 2, "s") in units):
            value = at.minute
        parts[n] = parts[n] or str(value).zfill(min(2, token.count(unit)))
    fraction = f".{at.microsecond:06}"[: places + 1]
    text = "".join(fraction if t[:2] == ".0" else p for t, p in zip(tokens, parts, strict=True))
    return "-" * (days < 0) + text


def _number(number: Decimal, tokens: list[str]) -> str:
    parts = list(map(_literal, tokens))
    digits = [n for n, token in enumerate(tokens) if token in _DIGIT]
    number *= 100 ** tokens.count("%")
    if not digits:
        figures = f"{number.normalize():f}"
        return "".join(figures if token[0] == "g" else _literal(token) for token in tokens)
    first, last = digits[0], digits[-1]
    if "/" in tokens and first < (slash := tokens.index("/")) < len(tokens) - 1:
        return "".join(parts[:first]) + _fraction(number, tokens[first:slash], tokens[slash + 1 :])
    if mark := next((n for n, token in enumerate(tokens) if token[0] == "e"), 0):
        places = len([n for n in digits if n < mark]) - 1
        mantissa, _, power = f"{float(number):.{places}E}".partition("E")
        power = f"{int(power):+0{len(digits) - places}}"
        return "".join([*parts[:first], f"{mantissa}E{power}", *parts[last + 1 :]])

    point = tokens.index(".") if "." in tokens else len(tokens)
    wholes, decimals = [n for n in digits if n < point], [n for n in digits if n > point]
    commas = [n for n, token in enumerate(tokens) if token == "," and n > first]
    grouping = [n for n in commas if wholes and n < wholes[-1]]
    number = number.scaleb(len(decimals) - 3 * (len(commas) - len(grouping)))
    figures = f"{number.to_integral_value(ROUND_HALF_UP):f}".lstrip("0").zfill(len(decimals))
    whole, fraction = figures[: len(figures) - len(decimals)], figures[::-1][: len(decimals)][::-1]
    for n in commas:
        parts[n] = ""
    for n, figure in zip(decimals, fraction.rstrip("0").ljust(len(decimals)), strict=True):
        parts[n] = figure.strip() or "0" * (tokens[n] == "0")
    if point < len(tokens):
        parts[point] = whole * (not wholes) + "." * any(parts[n] for n in decimals)
    whole = whole.zfill(sum(tokens[n] == "0" for n in wholes))
    if grouping and whole:
        whole, wholes = f"{int(whole):,}", wholes[:1]
    for n in reversed(wholes):
        parts[n], whole = (whole, "") if n == first else (whole[-1:], whole[:-1])
    return "".join(parts)


def _fraction(number: Decimal, above: list[str], below: list[str]) -> str:
    under = "".join(token.lstrip('"') for token in below)
    size = re.match(r"[1-9]\d*|[?#0]*", under)[0]  # type: ignore[index]
    whole = int(number) if '" ' in above else 0
    rest = Fraction(number - whole).limit_denominator(10 ** len(size) - 1 or 9)
    top, bottom = rest.as_integer_ratio()
    if size.isdigit() and int(size):
        top, bottom = round((number - whole) * int(size)), int(size)
    text = f"{whole or ''} {top}/{bottom}" if top % bottom else str(whole + top // bottom)
    return text.strip() + under[len(size) :]
