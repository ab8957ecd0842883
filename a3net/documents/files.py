"""Which files a path stands for, and the document that each holds."""

import errno
import io
import os
import re
import unicodedata
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from a3net.documents import converted, limits, markdown, pdf, plain, sheets, web_pages, word
from a3net.documents.blocks import Document
from a3net.errors import InputError
from a3net.sheets.looks import TooManyCells
from a3net.text.encoding import decode

INDEX_NAME = "a3net-index"
WORD = ".docx", ".docm", ".dotx", ".doc", ".wps", ".odt", ".rtf", ".epub"  # `line` is a paragraph
SLIDES = ".pptx", ".pptm", ".ppsx", ".ppt", ".pps", ".dps", ".odp"  # `page` is a slide
_PASSED_OVER = ".", "~$", "Thumbs.db", "desktop.ini", f"{INDEX_NAME}."
_SHEETS = ".xlsx", ".xlsm", ".xls", ".et", ".ods"
_PAGES = ".html", ".htm", ".shtml", ".xhtml", ".mht", ".mhtml"
_OFFICE = ".pdf", *WORD, *SLIDES, *_SHEETS  # their content says what they are
_SCANNED = ".pdf", *WORD, *SLIDES
_OF_TEXT = {
    **dict.fromkeys((".txt", ".text", ""), plain.read_plain),
    **dict.fromkeys((".md", ".markdown", ".mdx"), markdown.read_markdown),
    **dict.fromkeys((".csv", ".tsv"), sheets.read_csv),
}
_WEB_PAGE = re.compile(rb"(?i)<(?:!doctype html|html|table|body|meta)\b|^MIME-Version:")
_LOCKED = "EncryptedPackage".encode("utf-16-le")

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
    """The files among and under `paths`, and the folders that cannot be entered, by their
    absolute paths."""
    files: dict[str, Path] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"The document {path} does not exist. Check the path.")
        for file in _files_under(path) if path.is_dir() else [path]:
            files.setdefault(os.path.abspath(file), file)
    roots = [path.resolve() for path in paths]
    # A link to a folder that is read anyway loses nothing.
    return {
        name: file
        for name, file in files.items()
        if not (os.path.islink(file) and os.path.isdir(file) and _is_under(file, roots))
    }


def _is_under(path: Path, roots: Sequence[Path]) -> bool:
    return any(path.resolve().is_relative_to(root) for root in roots)


def _files_under(path: Path) -> Iterator[Path]:
    """At any depth, without hidden files, Office's locks and a kept index."""
    failures: list[OSError] = []
    for folder, folders, names in os.walk(path, onerror=failures.append):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(folder, n) for n in sorted(names) if not n.startswith(_PASSED_OVER))
        yield from (Path(folder, n) for n in folders if os.path.islink(Path(folder, n)))
    yield from (Path(failure.filename) for failure in failures)


def check_file(path: Path, roots: Sequence[Path]) -> None:
    """Refuse what need not be opened. `roots` are the resolved paths that the user named."""
    status = path.stat()
    if path.is_symlink() and not _is_under(path, roots):
        kind = "folder" if path.is_dir() else "file"
        raise InputError(f"{path} is a link to a {kind} outside the documents. Name it to read it.")
    if path.is_dir():
        raise InputError(f"{path} is a folder that cannot be listed. Check its permissions.")
    if not path.is_file() or status.st_size > limits.FILE:
        raise InputError(f"{path} is not a regular file of up to {limits.FILE // 10**6} MB.")
    if path.suffix.lower() not in (*_OF_TEXT, *_PAGES, *_OFFICE):
        raise InputError(
            f"{path} is not text, Markdown, HTML, PDF, CSV, or a Word, Excel or PowerPoint file."
        )


def read_document(path: Path, data: bytes, encoding: str | None, note: limits.Note) -> Document:
    """`note` gets a message for each part of the file that is skipped. InputError is for what is
    wrong with the file. What is wrong with the machine, and may pass, is raised as it is."""
    try:
        document = _parse(path, data, encoding, lambda cause: note(f"{path} {cause}"))
        limits.check_unpacked(len(document.text), len(data))
    except (InputError, ImportError, MemoryError):
        raise
    except TooManyCells:
        raise InputError(
            f"{path} has tables that span more than the limit of {limits.CELLS:,} cells. Split it, "
            "or delete stray cells far from the table."
        ) from None
    except limits.Unreadable as error:
        raise InputError(f"{path} {error}") from None
    except BaseException as error:  # the parsers raise many kinds, and those in Rust panic
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        if (isinstance(error, OSError) and error.errno) or "out of memory" in str(error):
            raise OSError(errno.EAGAIN, str(error)) from error
        raise InputError(f"{path} cannot be read ({type(error).__name__}: {error}).") from error
    if not document.text.strip() and path.suffix.lower() not in _OF_TEXT:
        advice = " If it is a scan, run OCR on it first." * (path.suffix.lower() in _SCANNED)
        raise InputError(f"{path} holds no text.{advice}")
    if not _LOOK_ALIKE.search(document.text):
        return document
    blocks = [block._replace(text=block.text.translate(_CHARACTERS)) for block in document.blocks]
    return Document(blocks, document.title)


def _parse(path: Path, data: bytes, encoding: str | None, note: limits.Note) -> Document:
    suffix = path.suffix.lower()
    if suffix in _OF_TEXT:
        return _OF_TEXT[suffix](decode(data, path, encoding))
    if suffix in _PAGES:
        return web_pages.read_html(data, path, encoding)
    if b"%PDF-" in data[:1024] and not data.startswith(b"PK"):
        return pdf.read_pdf(data, note)
    if data.startswith(b"PK\3\4"):
        limits.check_archive(zipfile.ZipFile(io.BytesIO(data)), len(data))
    import anydoc

    format_ = anydoc.format_from_bytes(data)
    if format_ == "docx":
        return word.read_word(data, lambda name, part: _parse(path / name, part, encoding, note))
    if format_ in ("xlsx", "ods"):
        return sheets.read_workbook(data, note)
    if format_:
        return converted.read_converted(data, format_, note)
    if _LOCKED in data:
        raise limits.Unreadable(limits.LOCKED)
    # Many systems export a web page or a CSV file, and name it .doc or .xls.
    start = data[:4096].replace(b"\0", b"")
    if suffix != ".pdf" and b"mso-application" not in start and _WEB_PAGE.search(start):
        return web_pages.read_html(data, path, encoding)
    if suffix in _SHEETS and not re.match(rb"\W*(?:<\?xml)|PK\x03|\xd0\xcf", start):
        return sheets.read_csv(decode(data, path, encoding))
    raise limits.Unreadable(f"is damaged, or no {suffix} file. Open it, and save it again.")
