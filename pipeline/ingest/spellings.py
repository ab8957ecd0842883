"""Find how a passage writes a number, date or time that a spreadsheet kept only the value of."""

import datetime
import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal

# One character for one, so that a match has the same place in the passage.
_PLAIN = str.maketrans("０１２３４５６７８９．：／％－−￥＄", "0123456789.:/%--¥$")
_CURRENCY = "[¥$€£]"
_NUMBER = re.compile(rf"(-?){_CURRENCY}?\s?(\d[\d,.'\s]*?(?:[eE][-+]?\d\d?)?)\s?(%?)")
_GROUPED = re.compile(r"\d{1,3}([,.'\s])\d{3}(?:\1\d{3})*(?!\1)([.,]\d+)?")
_TIME = re.compile(r"(?:^|[ T])(\d{1,4}):(\d\d)(?::(\d\d)(?:\.0+)?)?(?: ?([AP])M)?$", re.I)
_DATE_FORMATS = ["%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y"]
_DATE_FORMATS += ["%d/%b/%Y", "%d/%b/%y", "%b/%d/%Y"]
_LIKE_A_DATE = re.compile(r"[^\W_]{1,4}[-/. 年][^\W_]{1,3}[-/., 月]{1,2}\d{1,4}日?")
_SPREADSHEET_DAY_ZERO = datetime.date(1899, 12, 30)
_LONGEST = 40


def as_written(value: str, passage: str) -> str | None:
    """The passage's spelling of `value`, such as 12.50 for 12.5; None if it has none, or if
    it has two readings of it, as with day first and month first."""
    if len(value) > _LONGEST or not re.search(r"\d", value):
        return None
    plain, text = passage.translate(_PLAIN), value.translate(_PLAIN)
    if value in passage and _find([re.escape(text)], plain):
        return value
    readings = [*map(_number_patterns, _numbers(text)), *_moment_patterns(text)]
    spans = filter(None, (_find(patterns, plain) for patterns in readings))
    found = {passage[slice(*span)] for span in spans}
    return found.pop() if len(found) == 1 else None


def _find(patterns: list[str], passage: str) -> tuple[int, int] | None:
    """Where the first pattern that does so matches, other than inside a longer number."""
    for pattern in patterns:
        whole = rf"(?<!\d)(?<!\d\.)(?!(?<=\d,)\d{{3}})(?:{pattern})(?!\.?\d|,\d{{3}}(?!\d))"
        if match := re.search(whole, passage, re.IGNORECASE):
            return match.span()
    return None


def _numbers(text: str) -> Iterator[Decimal]:
    """1,945 has two values: with a thousands separator, and with a decimal comma."""
    if number := _NUMBER.fullmatch(text):
        sign, digits, percent = number.groups()
        grouped = _GROUPED.fullmatch(digits)
        for reading in {digits, digits.replace(grouped[1], "") if grouped else digits}:
            with suppress(ArithmeticError):
                yield Decimal(sign + reading.replace(",", ".")) / (100 if percent else 1)


def _number_patterns(number: Decimal) -> list[str]:
    def digits(number: Decimal) -> str:
        whole, _, decimals = f"{abs(number).normalize():,f}".partition(".")
        return "0*" + whole.replace(",", ",?") + (rf"\.{decimals}0*" if decimals else r"(?:\.0+)?")

    sign = "-" * (number < 0)
    return [f"{sign}{_CURRENCY}?{digits(number)}", f"{sign}{digits(100 * number)} ?%"]


def _moment_patterns(text: str) -> list[list[str]]:
    """For each reading of a date, a time or both, its spellings with the fullest first."""
    if not (time := _TIME.search(text)):
        return [_date_patterns(date) for date in _dates(text)]
    hour, minute, second = (int(part or 0) for part in time.groups()[:3])
    if time[4]:
        hour = hour % 12 + 12 * (time[4] in "Pp")
    clock = _time_pattern(hour, minute, second)
    if not time.start():
        return [[clock]]
    is_midnight = not (hour or minute or second)
    return [
        [f"(?:{day})(?:,? ?|T| at )(?:{clock})" for day in days] + days * is_midnight
        for days in map(_date_patterns, _dates(text[: time.start()]))
    ]


def _dates(text: str) -> Iterator[datetime.date]:
    if len(text) == 5 and text.isdecimal():
        yield _SPREADSHEET_DAY_ZERO + datetime.timedelta(int(text))
    for form in _DATE_FORMATS if _LIKE_A_DATE.fullmatch(text) else ():
        with suppress(ValueError):
            yield datetime.datetime.strptime(re.sub("[-., 年月]+", "/", text.rstrip("日")), form)


def _date_patterns(date: datetime.date) -> list[str]:
    y, m, d = date.year, f"0?{date.month}", f"0?{date.day}"
    name, nth = rf"\b(?:{date:%B}|{date:%b}\.?)", f"{d}(?:st|nd|rd|th)?"
    chinese, english = f"{m} ?月 ?{d} ?[日号]", rf"{name} {nth}|{nth} (?:of )?{name}\b"
    full = f"{y} ?年 ?{chinese}|(?:{english}),? {y}|{y}[-/.]{m}[-/.]{d}|{m}[-/.]{d}[-/.]{y}"
    # A spreadsheet fills in the day or the year that was not typed, and takes 3/5 for a date.
    month = [rf"{y} ?年 ?{m} ?月|{y}[-/.]{m}(?![-/]\d)|{name},? {y}"] * (date.day == 1)
    day = rf"{chinese}|{english}|(?<![-/]){m}[-/]{d}(?![-/])"
    return [full, f"{d}[-/.]{m}[-/.]{y}", *month, day]


def _time_pattern(hour: int, minute: int, second: int) -> str:
    def clock(hour: int) -> str:
        seconds = f"(?::0?{second}){'' if second else '?'}"
        words = f"0?{minute}分0?{second}秒" if second else f"0?{minute}分?"
        words += "" if second else {0: r"|整|(?!半)", 30: "|半"}.get(minute, "")
        return rf"0?{hour}(?::0?{minute}{seconds}(?!:\d)|[点时](?:{words}))"

    on_dial = clock(hour % 12 or 12)
    if hour < 12:
        return rf"{on_dial} ?a\.?m\b|{clock(hour)}"
    return rf"{on_dial} ?p\.?m\b|{clock(hour)}|(?:下午|晚上|傍晚) ?{on_dial}"
