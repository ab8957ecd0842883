"""Which files a path stands for, and the document that each holds."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from a3net.documents import limits, markdown, pdf, plain, sheets, web_pages, word
from a3net.documents.blocks import Document
from a3net.errors import InputError
from a3net.text.encoding import decode

INDEX_NAME = "a3net-index"
WORD = ".docx", ".docm", ".dotx", ".doc", ".wps", ".odt", ".rtf", ".epub"  # `line` is a paragraph
SLIDES = ".pptx", ".pptm", ".ppsx", ".ppt", ".pps", ".dps", ".odp"  # `page` is a slide
_PASSED_OVER = ".", "~$", f"{INDEX_NAME}."
_OF_TEXT: dict[str, Callable[[str], Document]] = {
    **dict.fromkeys((".txt", ".text", ""), plain.read_plain),
    **dict.fromkeys((".md", ".markdown", ".mdx"), markdown.read_markdown),
    **dict.fromkeys((".html", ".htm", ".shtml", ".xhtml"), web_pages.read_html),
    **dict.fromkeys((".csv", ".tsv"), sheets.read_csv),
}
# These also take a function, which they tell of any part that they skip.
_OF_BYTES: dict[str, Callable[[bytes, Callable[[str], None]], Document]] = {
    ".pdf": pdf.read_pdf,
    **dict.fromkeys((".docx", ".docm"), word.read_word),
    **dict.fromkeys((".xlsx", ".xlsm"), sheets.read_xlsx),
    ".xls": sheets.read_xls,
}

# The characters that U+2E80 to U+2EF3 look like, after Unicode's EquivalentUnifiedIdeograph.txt.
_RADICALS = (
    "冫厂乛乚乙亻冂𠘨刀刂卜㔾小小兀尣尢𡯂巳幺彑𫜹忄心扌攵\u2e9a旡日月歺母民氵氺灬爫爫丬牛犭王𤴔目示"
    "礻𥫗糹纟罓罒㓁冗𦉫羊𦍌𦍋耂肀聿肉𦥑艹艹艹虎衤覀西见角𧢲讠贝𧾷车辶辶辶邑钅長镸长门𨸏阝雨青韦页"
    "风飞食𩙿飠饣𩠐马骨鬼鱼鸟卤麦黄黾斉齐歯齿竜龙龜亀龟"
)
# PDF writers emit these look-alikes, and they stay in whatever is copied from a PDF.
_CHARACTERS = dict(enumerate(_RADICALS, 0x2E80)) | {
    code: unicodedata.normalize("NFKC", chr(code))
    for code in (*range(0x2F00, 0x2FD6), *range(0xF900, 0xFADA))
}
_CHARACTERS[0x2F3E] = "户"  # NFKC gives a form that neither script writes
_LOOK_ALIKE = re.compile("[\u2e80-\u2fdf\uf900-\ufad9]")


def find_files(paths: Sequence[Path]) -> dict[str, Path]:
    """The files among and under `paths`, by their absolute paths."""
    files: dict[str, Path] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"The document {path} does not exist. Check the path.")
        for file in _files_under(path) if path.is_dir() else [path]:
            files.setdefault(os.path.abspath(file), file)
    return files


def _files_under(path: Path) -> Iterator[Path]:
    """At any depth, without hidden files, Office's locks and a kept index."""
    for folder, folders, names in os.walk(path):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(folder, n) for n in sorted(names) if not n.startswith(_PASSED_OVER))


def check_file(path: Path, roots: Sequence[Path]) -> None:
    """Refuse what need not be opened. `roots` are the resolved paths that the user named."""
    if path.is_symlink() and not any(path.resolve().is_relative_to(root) for root in roots):
        raise InputError(f"{path} is a link to a file outside the documents. Name it to read it.")
    if not path.is_file() or path.stat().st_size > limits.FILE:
        raise InputError(f"{path} is not a regular file of up to {limits.FILE // 10**6} MB.")
    if path.suffix.lower() not in (*_OF_TEXT, *_OF_BYTES):
        raise InputError(f"{path} is not text, Markdown, HTML, PDF, Word (.docx), CSV or Excel.")


def read_document(
    path: Path, data: bytes, encoding: str | None, note: Callable[[str], None]
) -> Document:
    """`note` gets a message for each part of the file that is skipped."""
    try:
        document = _parse(path, data, encoding, lambda cause: note(f"{path} {cause}"))
        limits.check_unpacked(len(document.text), len(data))
    except (InputError, ModuleNotFoundError):
        raise
    except limits.Unreadable as error:
        raise InputError(f"{path} {error}") from None
    except Exception as error:  # the parsers raise many kinds
        raise InputError(f"{path} cannot be read ({type(error).__name__}: {error}).") from error
    if not document.text.strip():
        advice = " If it is a scan, run OCR on it first." * (path.suffix.lower() not in _OF_TEXT)
        raise InputError(f"{path} holds no text.{advice}")
    if not _LOOK_ALIKE.search(document.text):
        return document
    blocks = [block._replace(text=block.text.translate(_CHARACTERS)) for block in document.blocks]
    return Document(blocks, document.title)


def _parse(path: Path, data: bytes, encoding: str | None, note: Callable[[str], None]) -> Document:
    suffix = path.suffix.lower()
    if suffix in _OF_BYTES:
        return _OF_BYTES[suffix](data, note)
    if _OF_TEXT[suffix] is web_pages.read_html:
        encoding = web_pages.declared_encoding(data) or encoding
    return _OF_TEXT[suffix](decode(data, path, encoding))
