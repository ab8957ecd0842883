"""Names that users chose, made safe to show."""

import unicodedata


def printable(text: object) -> str:
    """On one line, with control characters spelled out, so that a name cannot steer a terminal."""
    return "".join(
        ascii(character)[1:-1] if unicodedata.category(character) in ("Cc", "Cs") else character
        for character in str(text)
    )
