"""Messages and progress, on standard error. Users' text is never read as markup."""

import unicodedata

from rich.console import Console

messages = Console(stderr=True, markup=False, highlight=False, emoji=False)


def say(message: str) -> None:
    messages.print(message, soft_wrap=True)


def warn(message: str) -> None:
    messages.print(f"Warning: {message}", style="yellow", soft_wrap=True)


def printable(text: object) -> str:
    """On one line, with control characters spelled out, so that a name cannot steer a terminal."""
    return "".join(
        ascii(character)[1:-1] if unicodedata.category(character) in ("Cc", "Cs") else character
        for character in str(text)
    )
