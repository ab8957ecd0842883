"""A file's bytes as text, in whichever encoding they are."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from a3net.errors import InputError
from pipeline.ingest.data_files import DataFile
from pipeline.ingest.read_log import ReadLog

SURROGATE = re.compile("[\ud800-\udfff]")

_SAMPLE = 1 << 18
_BOM_GB18030 = b"\x84\x31\x95\x33"
# UTF-32's marks come first: one of them begins with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
    _BOM_GB18030: "gb18030",
}
_NOT_ASCII = re.compile("[^\0-\x7f]")
# What other encodings turn into when read as GB18030: undecodable or private-use characters.
_GARBLED = re.compile("[\ufffd\ue000-\uf8ff]")


@contextmanager
def open_text(
    file: DataFile | Path | str, log: ReadLog | None = None, *, lenient: bool = False
) -> Iterator[TextIO]:
    """Open a plain, gzipped or zipped file as text. Every kind of line end reads as "\\n".

    Bytes that don't decode are an InputError. With `lenient` they come through as surrogates
    instead, for a caller that skips the records which hold them.
    """
    file = file if isinstance(file, DataFile) else DataFile(Path(file))
    encoding = _find_encoding(file)
    if log is not None:
        log.encoding = encoding.removesuffix("-sig")
    escape = "surrogatepass" if encoding.startswith(("utf-16", "utf-32")) else "surrogateescape"
    with file.open() as stream:
        if encoding == "gb18030" and stream.peek(4).startswith(_BOM_GB18030):
            stream.read(4)
        try:
            yield io.TextIOWrapper(stream, encoding, escape if lenient else "strict")
        except UnicodeDecodeError:
            raise InputError(
                f"{file}, line {_first_undecodable_line(file, encoding)}: this is not valid "
                f"{encoding.removesuffix('-sig').upper()}. The file is truncated or damaged, or "
                "it mixes encodings. Save it again as UTF-8."
            ) from None


def _find_encoding(file: DataFile) -> str:
    with file.open() as stream:
        sample = stream.read(_SAMPLE)
        for mark, encoding in _MARKS.items():
            if sample.startswith(mark):
                return encoding
        # Without a mark, UTF-16 shows in the zero byte of each separator, quote and line end.
        little, big = sample[1::2].count(0), sample[::2].count(0)
        if abs(little - big) > len(sample) / 500 and _is_utf16(sample, little > big):
            return "utf-16-le" if little > big else "utf-16-be"
        while sample and sample.isascii():
            sample = stream.read(_SAMPLE)
        sample += stream.read(_SAMPLE)

    text = _decode(sample, "utf-8")
    # A few bad bytes are damage to UTF-8. In any other encoding, most would be bad.
    damage = text.count("\ufffd") - sample.count("\ufffd".encode())
    if damage <= len(_NOT_ASCII.findall(text)) / 4:
        return "utf-8"
    if _reads_as_chinese(_decode(sample, "gb18030")):
        return "gb18030"
    raise InputError(
        f"{file} is not text in UTF-8, UTF-16 or GB18030. If it is text in another encoding, "
        "such as Big5 or Windows-1252, save it again as UTF-8."
    )


def _decode(sample: bytes, encoding: str) -> str:
    """Decode a sample that may stop in the middle of a character."""
    return codecs.getincrementaldecoder(encoding)("replace").decode(sample)


def _is_utf16(sample: bytes, little_endian: bool) -> bool:
    # Stray NULs in UTF-8 can lean to one side too, but they don't pair up with its punctuation.
    text = _decode(sample, "utf-16-le" if little_endian else "utf-16-be")
    return 2 * sum(map(text.count, '\n\r\t,;|"')) > sum(map(sample.count, b'\n\r\t,;|"')) / 4


def _reads_as_chinese(text: str) -> bool:
    wide = "".join(_NOT_ASCII.findall(text))
    if len(_GARBLED.findall(wide)) > len(wide) / 50:
        return False
    # A Western accent swallows the letter after it, and gives a rare character that stands alone.
    rare = wide.encode("gb2312", "replace").count(b"?")
    return rare < len(wide) / 2 or bool(re.search("[^\0-\x7f]{3}", text))


def _first_undecodable_line(file: DataFile, encoding: str) -> int:
    decoder = codecs.getincrementaldecoder(encoding)()
    line = 1
    with file.open() as stream:
        try:
            while piece := stream.readline(_SAMPLE):
                line += decoder.decode(piece).count("\n")
        except UnicodeDecodeError:
            pass
    return line
