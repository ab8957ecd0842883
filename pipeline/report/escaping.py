"""Users' text stays text in every format. Jinja escapes HTML."""

import re

from pipeline.console import printable

_LATEX = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    # Brackets and stars would be read as arguments of a preceding line break.
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "`": r"\textasciigrave{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "ε": r"$\varepsilon$",
    "Δ": r"$\Delta$",
    "±": r"$\pm$",
    "−": "$-$",
    "×": r"$\times$",
    "–": "--",
    "…": r"\dots{}",
    "†": r"$\dagger$",
    "‡": r"$\ddagger$",
}
_VARIABLE = re.compile(r"(?<![\w.])([uvwh])(_hat)?_p([12]?)(?![\w=])")


def latex(text: object) -> str:
    """The model's variables are set as the paper sets them."""
    rest, parts = printable(text), []
    while variable := _VARIABLE.search(rest):
        letter, hat, number = variable.groups()
        symbol = rf"\hat{{{letter}}}" if hat else letter
        parts += [_plain_latex(rest[: variable.start()]), f"${symbol}^{{P{number}}}$"]
        rest = rest[variable.end() :]
    return "".join([*parts, _plain_latex(rest)])


def _plain_latex(text: str) -> str:
    unjoined = re.split(r"(?<=-)(?=-)", text)  # two hyphens would become a dash
    return "{}".join(part.translate(str.maketrans(_LATEX)) for part in unjoined)


def markdown(text: object) -> str:
    # An underscore inside a word is no markup, and names are full of them.
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def spreadsheet(value: object) -> object:
    """A leading apostrophe keeps text from being run as a formula. Numbers stay numbers."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
