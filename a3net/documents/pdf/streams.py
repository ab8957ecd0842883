"""The limit on unpacking. PDFium unpacks a stream whole, whatever its size, but for images."""

import base64
import itertools
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from a3net.documents import limits

_STREAM = re.compile(rb"(?<!end)stream\r?\n?")
_FILTER = re.compile(rb"/(Fl|A85|ASCII85|AHx|ASCIIHex|LZW)(?:\w*Decode)?\b")
_PART = 1 << 12


def check_streams(data: bytes) -> None:
    view, unpacked = memoryview(data), 0
    for match in _STREAM.finditer(data):
        described = data[max(0, match.start() - 1000) : match.start()].rpartition(b"obj")[2]
        if not described.rstrip().endswith(b">>") or re.search(rb"/Subtype\s*/Image", described):
            continue
        parts: Iterator[Any] = (view[n : n + _PART] for n in range(match.end(), len(data), _PART))
        for name in (filters := _FILTER.findall(described)):
            if name.startswith(b"A"):
                parts = _text(parts, is_hex=b"H" in name)
            else:
                parts = _lzw(parts) if name == b"LZW" else _inflated(parts)
        with suppress(zlib.error, ValueError, IndexError):
            for part in parts if filters else ():
                limits.check_unpacked(unpacked := unpacked + len(part), len(data))


def _inflated(parts: Iterator[bytes]) -> Iterator[bytes]:
    inflater = zlib.decompressobj()
    for part in itertools.takewhile(lambda _: not inflater.eof, parts):
        while part and not inflater.eof:
            yield inflater.decompress(part, 1 << 16)
            part = inflater.unconsumed_tail


def _text(parts: Iterator[bytes], is_hex: bool) -> Iterator[bytes]:
    rest, end = b"", b""
    while not end and (part := next(parts, None)):
        text, end, _ = b"".join(bytes(part).split()).partition(b">" if is_hex else b"~")
        rest += text.replace(b"z", b"!!!!!")
        whole = len(rest) - len(rest) % 10 * (not end)
        yield bytes.fromhex(rest[:whole].decode()) if is_hex else base64.a85decode(rest[:whole])
        rest = rest[whole:]


def _lzw(parts: Iterator[bytes]) -> Iterator[bytes]:
    table, last, bits, count = [bytes([n % 256]) for n in range(258)], b"", 0, 0
    for byte in itertools.chain.from_iterable(parts):
        bits, count = bits << 8 | byte, count + 8
        if count >= (width := min(12, (len(table) + 1).bit_length())):
            code, bits = divmod(bits, 1 << (count := count - width))
            if code == 257:
                return
            if code == 256:
                table, last = table[:258], b""
                continue
            if last and len(table) < 4096:
                table.append(last + (table[code] if code < len(table) else last)[:1])
            yield (last := table[code])
