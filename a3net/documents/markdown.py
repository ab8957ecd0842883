"""Markdown, by way of the HTML that a CommonMark parser makes of it."""

import re
import sys
from typing import Any

from a3net.documents import limits
from a3net.documents.blocks import Document
from a3net.documents.web_pages import BLOCK_TAGS, DROPPED, LINK, RAISED, PageReader

_FRONT_MATTER = re.compile(
    r"\A\s*(?:---[ \t]*\n(?:#.*\n|\n)*[\w-]+:(?s:.*?)\n(?:---|\.\.\.)"
    r"|\+\+\+[ \t]*\n(?s:.*?)\n\+\+\+)[ \t]*(?=\n|\Z)"
)
_TITLE = re.compile(r"""^title\s*[:=][ \t]*["']?(.*?)["']?[ \t]*$""", re.MULTILINE)
# Footnotes' marks, a site generator's shortcodes, tags that would only cost time, and tags that in
# prose are more often placeholders than elements.
_INLINE = re.compile(
    r'<sup class="footnote-ref">.*?</sup>|<a href="#fnref.*?</a>|\{\{&lt;[^}\n]*&gt;\}\}'
    r"|</?(?:code|strong|em|select|template|frameset)>|(?<=data-footnotes>\n)<ol>"
)
_SCRIPT = re.compile(r"&lt;(script|style)\b[^>&]*>(?:(?!&lt;\1).)*?&lt;/\1>", re.DOTALL | re.I)
# CommonMark takes no ** between a letter and punctuation for emphasis, since English has a space
# there. A word joiner beside the punctuation makes it one, and is removed afterwards.
_JOINER, _HAN, _STOP = "\u2060", "[\u3400-\u9fff]", r"[^\w\s*~\\]"
_FLANKED = re.compile(rf"[*~](?:(?<={_STOP}.)[*~]{{0,2}}(?=\w)|(?<={_HAN}.)[*~]{{0,2}}(?={_STOP}))")
_TABLE = re.compile(r"^(?=[^\n]*\|)[ >|:]*+-[-|: \t]*+\n(?:[ \t]*+\S.*+\n?)*+", re.MULTILINE)
_WRAPPED = 25  # a Markdown line of this many characters that ends in no stop goes on in the next


def read_markdown(text: str) -> Document:
    import cmarkgfm
    import turbohtml

    tables = (rows.partition("\n") for rows in _TABLE.findall(text))
    cells = sum(len(re.findall("-+", rule)) * (body.count("\n") + 1) for rule, _, body in tables)
    limits.check_cells(cells + text.count("<td"))
    title = None
    if front := _FRONT_MATTER.match(text):
        title = _TITLE.search(front[0])
        text = "\n" * front[0].count("\n") + text[front.end() :]
    options = cmarkgfm.Options
    html = cmarkgfm.markdown_to_html_with_extensions(
        _FLANKED.sub(_joined, text),
        options.CMARK_OPT_SOURCEPOS
        | options.CMARK_OPT_UNSAFE  # keeps the HTML in it, which is only read for its text
        | options.CMARK_OPT_FOOTNOTES
        | options.CMARK_OPT_STRIKETHROUGH_DOUBLE_TILDE,
        ["table", "strikethrough", "tagfilter", "tasklist"],
    )
    html = _SCRIPT.sub(lambda script: "\n" * script[0].count("\n"), html.replace(_JOINER, ""))
    tree = turbohtml.parse("<!doctype html>" + _INLINE.sub("", html))
    return _MarkdownReader(text, title[1] if title else "").read(tree)


def _joined(marks: re.Match[str]) -> str:
    before, after = marks.string[marks.start() - 1], marks.string[marks.end()]
    if (before + after).isascii():
        return marks[0]
    return marks[0] + _JOINER if before.isalnum() else _JOINER + marks[0]


class _MarkdownReader(PageReader):
    """Gives the lines of the Markdown, not of the HTML made from it."""

    def __init__(self, source: str, title: str) -> None:
        super().__init__(title)
        self._source = source.split("\n")
        self._known_line = 1
        self._html_line = sys.maxsize  # of the last tag, if that was written as HTML

    def _enter(self, element: Any, tag: str) -> None:
        if tag not in BLOCK_TAGS or not element.source_line:
            return
        line = element.attr("data-sourcepos", "").partition(":")[0]
        if line.isdecimal():
            self._line = int(line)
            opening = "".join(self._source[self._line - 1 : self._line]) if tag == "pre" else ""
            self._known_line = self._line
            self._line += "```" in opening or "~~~" in opening  # the code starts under its fence
        else:  # it was written as HTML, on the next line that has its tag
            first = self._known_line + max(0, element.source_line - self._html_line)
            nearby = enumerate(self._source[first - 1 : first + 50], first)
            found = (number for number, text in nearby if f"<{tag}" in text)
            self._line = self._known_line = next(found, self._known_line)
        self._html_line = sys.maxsize if line else element.source_line

    def _traits(self, element: Any, tag: str) -> int:
        if tag == "a":
            return LINK * ("href" in element.attrs)
        return DROPPED * (tag == "del") | RAISED * (tag == "sup")

    def _keeps_break(self, length: int, last: str) -> bool:
        return length < _WRAPPED or last[-1] in "。！？；："
