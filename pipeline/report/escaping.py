"""Users' text stays text in every format, and the mathematics in their labels stays that."""

import re
from collections.abc import Callable

from markupsafe import Markup, escape

from pipeline.console import printable
from pipeline.report.mathematics import COMMANDS, Formula, pieces

_LATEX = {
    **{character: f"${command}$" for character, command in COMMANDS.items()},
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
    "−": "$-$",
    "–": "--",
    "…": r"\dots{}",
}
_VARIABLE = re.compile(r"(?<![\w.])([uvwh])(_hat)?_p([12]?)(?![\w=])")
_DECIMAL = re.compile(r"\d+(\.\d+)?e-\d+|\d+\.\d+")


def with_formulas(
    text: object, plain: Callable[[str], str], formula: Callable[[Formula], str]
) -> str:
    parts = pieces(printable(text))
    return "".join(formula(part) if isinstance(part, Formula) else plain(part) for part in parts)


def html(text: object) -> Markup:
    """Of a label, or a sentence with labels. Jinja escapes all other text. No number is broken."""

    def plain(part: str) -> str:
        return _DECIMAL.sub(r'<span class="whole">\g<0></span>', str(escape(part)))

    return Markup(with_formulas(text, plain, lambda f: f'<span class="formula">{f.html}</span>'))


def latex(text: object) -> str:
    """The model's variables are set as the paper sets them."""
    return with_formulas(text, _with_variables, lambda formula: f"${formula.latex}$")


def _with_variables(rest: str) -> str:
    parts = []
    while variable := _VARIABLE.search(rest):
        letter, hat, number = variable.groups()
        symbol = rf"\hat{{{letter}}}" if hat else letter
        parts += [plain_latex(rest[: variable.start()]), f"${symbol}^{{P{number}}}$"]
        rest = rest[variable.end() :]
    return "".join([*parts, plain_latex(rest)])


def plain_latex(text: str) -> str:
    unjoined = re.split(r"(?<=-)(?=-)", printable(text))  # two hyphens would become a dash
    return "{}".join(part.translate(str.maketrans(_LATEX)) for part in unjoined)


def markdown(text: object) -> str:
    # A viewer that knows no mathematics must find no markup in it.
    safe = str.maketrans(
        {"<": r"\lt ", ">": r"\gt ", "|": r"\vert ", "*": r"\ast ", "]": r"\rbrack "}
    )
    return with_formulas(
        text,
        plain_markdown,
        lambda f: "$" + f.latex.replace(r"\|", r"\Vert ").translate(safe).strip() + "$",
    )


def plain_markdown(text: str) -> str:
    # An underscore inside a word is no markup, and names are full of them.
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def spreadsheet(value: object) -> object:
    """A leading apostrophe keeps text from being run as a formula. Numbers stay numbers."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
