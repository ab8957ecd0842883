"""Markdown, by way of the HTML that a CommonMark parser makes of it."""

import re

from a3net.documents.blocks import Document
from a3net.documents.web_pages import BLOCK_TAGS, DROPPED, LINK, Attributes, PageParser

_FRONT_MATTER = re.compile(
    r"\A\s*(?:---[ \t]*\n(?:#.*\n|\n)*[\w-]+:(?s:.*?)\n(?:---|\.\.\.)"
    r"|\+\+\+[ \t]*\n(?s:.*?)\n\+\+\+)[ \t]*(?=\n|\Z)"
)
_TITLE = re.compile(r"""^title\s*[:=][ \t]*["']?(.*?)["']?[ \t]*$""", re.MULTILINE)
# Footnotes' marks, a site generator's shortcodes, and tags that would only cost time.
_INLINE = re.compile(
    r'<sup class="footnote-ref">.*?</sup>|<a href="#fnref.*?</a>|\{\{&lt;[^}\n]*&gt;\}\}'
    r"|</?(?:code|strong|em)>"
)
_WRAPPED = 25  # a Markdown line of this many characters that ends in no stop goes on in the next


def read_markdown(text: str) -> Document:
    import cmarkgfm

    title = None
    if front := _FRONT_MATTER.match(text):
        title = _TITLE.search(front[0])
        text = "\n" * front[0].count("\n") + text[front.end() :]
    options = cmarkgfm.Options
    html = cmarkgfm.markdown_to_html_with_extensions(
        text,
        options.CMARK_OPT_SOURCEPOS
        | options.CMARK_OPT_UNSAFE  # keeps the HTML in it, which is only read for its text
        | options.CMARK_OPT_FOOTNOTES
        | options.CMARK_OPT_STRIKETHROUGH_DOUBLE_TILDE,
        ["table", "strikethrough", "tagfilter", "tasklist"],
    )
    return _MarkdownParser(text, title[1] if title else "").read(_INLINE.sub("", html))


class _MarkdownParser(PageParser):
    """Gives the lines of the Markdown, not of the HTML made from it."""

    def __init__(self, source: str, title: str) -> None:
        super().__init__(title)
        self._source = source.split("\n")
        self._known_line = 1

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in BLOCK_TAGS:
            position = dict(attrs).get("data-sourcepos") or ""
            line = position.partition(":")[0]
            self._known_line = int(line) if line.isdecimal() else self._find_raw()
            self._line_shift = self._known_line - self.getpos()[0]
            if tag == "pre" and position:  # the code starts under its fence
                opening = "".join(self._source[self._known_line - 1 : self._known_line])
                self._line_shift += "```" in opening or "~~~" in opening
        super().handle_starttag(tag, attrs)

    def _find_raw(self) -> int:
        """The line of a tag that was written as HTML: the next to have it."""
        tag = (self.get_starttag_text() or "").partition("\n")[0]
        first = max(self._known_line, self._line() - 1)
        nearby = enumerate(self._source[first - 1 : first + 50], first)
        return next((number for number, line in nearby if tag in line), self._known_line)

    def _traits(self, tag: str, attributes: Attributes) -> int:
        # In prose, <select> or <template> is more often a placeholder than an element.
        return DROPPED * (tag == "del") | LINK * ("href" in attributes)

    def _keeps_break(self, length: int, last: str) -> bool:
        return length < _WRAPPED or last[-1] in "。！？；："
