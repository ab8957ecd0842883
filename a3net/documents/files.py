"""The text of users' documents: plain text, Markdown, PDF and Word."""

import os
from collections.abc import Iterator
from pathlib import Path

from a3net.errors import InputError
from a3net.text.encoding import decode

_PLAIN = ".txt", ".text", ".md", ".markdown", ""
_LARGEST = 200 << 20  # bytes


def files_under(path: Path) -> Iterator[Path]:
    """A file itself, or a folder's files at any depth, without hidden ones and Word's locks."""
    if not path.exists():
        raise InputError(f"The document {path} does not exist. Check the path.")
    if not path.is_dir():
        yield path
    for folder, folders, names in os.walk(path):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(folder, n) for n in sorted(names) if not n.startswith((".", "~$")))


def read_document(path: Path, encoding: str | None) -> dict[int | None, str]:
    """A PDF's text by page number, or another file's whole text under None."""
    try:
        if not path.is_file() or path.stat().st_size > _LARGEST:
            raise InputError(f"{path} is not a regular file of up to {_LARGEST >> 20} MB.")
        texts = _texts(path, encoding)
    except InputError:
        raise
    except ModuleNotFoundError as error:
        raise InputError(
            f"{path} needs the package {error.name}. Install the project with its `documents` "
            "extra: pip install '.[documents]'"
        ) from error
    except Exception as error:  # the parsers raise many kinds
        raise InputError(f"{path} cannot be read ({type(error).__name__}: {error}).") from error
    if not any(text.strip() for text in texts.values()):
        raise InputError(f"{path} holds no text. If it is a scan, run OCR on it first.")
    return texts


def _texts(path: Path, encoding: str | None) -> dict[int | None, str]:
    suffix = path.suffix.lower()
    if suffix in _PLAIN:
        return {None: decode(path.read_bytes(), path, encoding)}
    if suffix == ".pdf":
        from pypdf import PdfReader

        return {number: page.extract_text() for number, page in enumerate(PdfReader(path).pages, 1)}
    if suffix == ".docx":
        from docx import Document

        paragraphs = Document(str(path)).element.body.xpath(".//w:p")  # those in tables too
        return {None: "\n".join(paragraph.text for paragraph in paragraphs)}
    raise InputError(f"{path} is not text (.txt), Markdown (.md), PDF (.pdf) or Word (.docx).")
