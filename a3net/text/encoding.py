"""Bytes to text. This is the only place where an encoding is detected."""

import codecs
import re
from contextlib import suppress

from a3net.errors import InputError

# Lone surrogates stand for undecodable bytes, and cannot be encoded.
SURROGATE = re.compile("[\ud800-\udfff]")

SAVE_AS_UTF8 = "Save it again as UTF-8."
NAME_THE_ENCODING = "Name its encoding with --encoding, or save it again as UTF-8."

# The detector's other answers are unreliable: it takes a few words of GBK for Big5 or KOI8-R.
_ACCEPTED = ("UTF-8", "UTF-8-SIG", "UTF-16", "UTF-32", "GB18030")


def codec_name(name: str) -> str:
    """Python's name for the encoding that a user gave."""
    try:
        "text".encode(name)
    except (LookupError, ValueError):
        raise InputError(
            f"--encoding {name!r} is no text encoding. Try utf-8, gb18030, big5 or utf-16-le."
        ) from None
    return codecs.lookup(name).name


# A few characters of GBK can be valid UTF-8 too, but as letters of other alphabets.
_SURELY_UTF8 = re.compile("[^\0-\u07ff]|[a-zA-Z][\xc0-\xff]")


def detect_encoding(data: bytes, name: object, way_out: str = NAME_THE_ENCODING) -> str:
    """The codec for `data`, which is all or the start of the file `name`."""
    import cchardet

    found = cchardet.detect(data)["encoding"] if data else "UTF-8"
    if found not in (*_ACCEPTED, "ASCII"):
        guess = f" (it may be {found} or GB18030)" if found else ""
        raise InputError(f"The encoding of {name} could not be identified{guess}. {way_out}")
    return found.lower().replace("ascii", "utf-8")


def choose_encoding(data: bytes, name: object, named: str | None, way_out: str) -> str:
    """A `named` encoding is for the files that need one, which may stand beside Unicode files."""
    if not named or data.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return detect_encoding(data, name, way_out)
    with suppress(UnicodeDecodeError):
        text = codecs.getincrementaldecoder("utf-8")().decode(data)
        if "\0" not in text and _SURELY_UTF8.search(text):
            return "utf-8"
    return named


def decode(
    data: bytes, name: object, encoding: str | None = None, way_out: str = NAME_THE_ENCODING
) -> str:
    """A whole file as text, without a byte-order mark and with "\\n" for every line end."""
    encoding = choose_encoding(data, name, encoding, way_out)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise undecodable(f"{name}, line {line}", encoding, way_out) from None
    if "\0" in text:
        raise InputError(f"{name} is binary, or UTF-16 with no byte-order mark. {way_out}")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def undecodable(place: object, encoding: str, way_out: str) -> InputError:
    return InputError(
        f"{place}: this is not valid {encoding.removesuffix('-sig').upper()}. The file is "
        f"truncated, damaged or in another encoding. {way_out}"
    )
