"""Mathematics between dollar signs in a label, such as `$\\lambda = 10^{-3}$`.

Only well-formed formulas of known commands count, so that no label can break or steer LaTeX.
Anything else, such as a price, is text.
"""

import html
import re
import unicodedata
from collections import deque
from typing import NamedTuple

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_SIGNS = (
    "varepsilon ε varphi φ ell ℓ nabla ∇ partial ∂ infty ∞ times × cdot · pm ± le ≤ leq ≤ ge ≥ "
    "geq ≥ ne ≠ neq ≠ approx ≈ sim ∼ propto ∝ in ∈ to → rightarrow → leftarrow ← uparrow ↑ "
    "downarrow ↓ ldots … dots … circ ∘ star ⋆ ast ∗ top ⊤ perp ⊥ odot ⊙ sum ∑ prime ′ dagger † "
    "ddagger ‡ vert | | ‖ % % { { } } _ _ log log exp exp max max min min"
)


def _greek(name: str) -> str:
    case = "capital" if name[0].isupper() else "small"
    return unicodedata.lookup(f"greek {case} letter {name.lower().replace('lambda', 'lamda')}")


SYMBOLS = {f"\\{name}": _greek(name) for name in _GREEK.split()}
SYMBOLS |= {f"\\{name}": sign for name, sign in re.findall(r"(\S+) (\S+)", _SIGNS)}
SYMBOLS |= dict.fromkeys((r"\,", r"\;", "\\ "), " ")
# The command for each character that pdflatex lacks.
COMMANDS = {sign: name for name, sign in SYMBOLS.items() if not sign.isascii()}

# Each command's HTML, around its arguments.
_FORMS = {
    r"\hat": "{}\u0302",
    r"\tilde": "{}\u0303",
    r"\bar": "{}\u0304",
    r"\sqrt": "√({})",
    r"\frac": "<sup>{}</sup>⁄<sub>{}</sub>",
    r"\mathbf": '<b class="upright">{}</b>',
    **dict.fromkeys((r"\mathit", r"\mathcal"), "{}"),
    **dict.fromkeys(
        (r"\mathrm", r"\mathsf", r"\mathtt", r"\textrm"), '<span class="upright">{}</span>'
    ),
}
# These need packages that a paper may not load.
_STAND_INS = {r"\text": r"\textrm", r"\lVert": r"\|", r"\rVert": r"\|"}
_STAND_INS |= dict.fromkeys((r"\mathbb", r"\boldsymbol"), r"\mathbf")
_SCRIPTS = {"^": "sup", "_": "sub"}
# As in Pandoc: no space just inside the signs, and no digit after them.
_CANDIDATE = re.compile(r"(?<![\\$])\$(?=\S)([^$]{1,200})(?<=\S)\$(?![\d$])")
_PLAIN = re.compile(r"[A-Za-z0-9 +\-=<>/()\[\],.;:!|*]")


class Formula(NamedTuple):
    latex: str  # without the dollar signs
    html: str


def pieces(text: str) -> list[str | Formula]:
    found: list[str | Formula] = []
    start = at = 0
    while match := _CANDIDATE.search(text, at):
        at = match.start() + 1
        if formula := _formula(match[1]):
            found += [text[start : match.start()], formula]
            start = at = match.end()
    return [*found, text[start:]]


def _formula(source: str) -> Formula | None:
    source = re.sub(
        r"[^\0-\x7f]", lambda m: f"{COMMANDS.get(m[0], m[0])} ", source.replace("−", "-")
    )
    tokens = [_STAND_INS.get(t, t) for t in re.findall(r"\\[A-Za-z]+|\\?.", source, re.DOTALL)]
    latex = "".join(tokens)
    if re.search(r"\\textrm(?!\{[A-Za-z0-9 .,-]*\})", latex):  # its argument is no mathematics
        return None
    try:
        return Formula(latex, _group(deque([*tokens, "}"]), is_whole=True))
    except (ValueError, IndexError):
        return None


def _group(tokens: deque[str], is_whole: bool = False) -> str:
    """The HTML up to the closing brace."""
    parts, scripts = [], set[str]()
    while (token := tokens.popleft()) != "}":
        if token in scripts:
            raise ValueError("a double script")
        if tag := _SCRIPTS.get(token):
            scripts.add(token)
            parts.append(f"<{tag}>{_argument(tokens)}</{tag}>")
        else:
            scripts = scripts if token == " " else set()
            parts.append(_atom(token, tokens))
    if is_whole and tokens:
        raise ValueError("a stray brace")
    return "".join(parts)


def _argument(tokens: deque[str]) -> str:
    while (token := tokens.popleft()) == " ":
        pass
    # Without braces, TeX takes only these as an argument.
    is_single = token == "{" or len(token) == 1 or len(SYMBOLS.get(token, "").strip()) == 1
    if not (is_single or token in (r"\mathrm", r"\textrm")) or token in (
        r"\sum",
        r"\ldots",
        r"\dots",
        r"\ne",
        r"\neq",
    ):
        raise ValueError(token)
    return _atom(token, tokens)


def _atom(token: str, tokens: deque[str]) -> str:
    if token == "{":
        return _group(tokens)
    if form := _FORMS.get(token):
        if tokens[0] != "{" and token not in (r"\hat", r"\tilde", r"\bar"):
            raise ValueError(token)
        return form.format(*(_argument(tokens) for _ in range(form.count("{}"))))
    if token in SYMBOLS:
        return html.escape(SYMBOLS[token])
    if not _PLAIN.fullmatch(token):
        raise ValueError(token)
    return f"<var>{token}</var>" if token.isalpha() else html.escape(token.replace("-", "−"))
