"""The standard streams. Users' text is never read as markup, and cannot steer the terminal."""

import errno
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

from rich.console import Console, ConsoleOptions, RenderableType
from rich.segment import Segment

from a3net.errors import InputError

# Control characters, overrides of the writing direction, and undecodable bytes.
UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object, keep: str = "") -> str:
    """With control characters spelled out, but for those in `keep`: by default, on one line."""
    return UNSAFE.sub(lambda m: m[0] if m[0] in keep else ascii(m[0])[1:-1], str(text))


class PlainConsole(Console):
    """Spells out the control characters of all that it prints, also in tables and progress bars."""

    def __init__(self, stderr: bool = False) -> None:
        super().__init__(
            force_jupyter=False, stderr=stderr, markup=False, highlight=False, emoji=False
        )

    def render(
        self, renderable: RenderableType, options: ConsoleOptions | None = None
    ) -> Iterator[Segment]:
        for part in super().render(renderable, options):
            yield part if part.control else part._replace(text=printable(part.text, keep="\n\t"))

    def on_broken_pipe(self) -> None:
        discard(self.file)  # Rich would end the program


messages = PlainConsole(stderr=True)


def say(message: str, style: str | None = None) -> None:
    """Tell the user on standard error. If that is full or closed, the work goes on."""
    try:
        messages.print(message, style=style, soft_wrap=True)
    except OSError:
        discard(sys.stderr)


def warn(message: str) -> None:
    say(f"Warning: {message}", style="yellow")


def write_stdout(content: str | bytes) -> None:
    """Write a result at once. Bytes pass unchanged, unless a terminal would get them."""
    stream = sys.stdout
    try:
        if isinstance(content, str):
            stream.write(content)
        elif hasattr(stream, "buffer") and not stream.isatty():
            stream.flush()
            stream.buffer.write(content)
        else:
            text = content.decode(errors="backslashreplace")
            stream.write(printable(text, keep="\n\t") if stream.isatty() else text)
        stream.flush()
    except OSError as error:
        discard(stream)
        cause = "it is closed" if error.errno in (errno.EBADF, errno.EPIPE) else error.strerror
        raise InputError(f"Cannot write to standard output: {cause}.") from error


def discard(stream: IO[str]) -> None:
    """Send the rest of a failed stream nowhere, or Python would fail on it again at exit."""
    with suppress(OSError), open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())
