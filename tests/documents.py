"""Reading a document from its bytes, and writing PDFs."""

import io
from pathlib import Path

import pytest

from a3net.documents.blocks import Kind
from a3net.documents.files import read_document

CASES = Path(__file__).parent / "cases"


def read(name, content, notes=None):
    """A warning fails the test, unless `notes` is there to take it."""
    data = content.encode() if isinstance(content, str) else content
    return read_document(Path(name), data, None, pytest.fail if notes is None else notes.append)


def where(document, text):
    offset = document.text.index(text)
    return document.heading(offset), *document.place(offset)


def rows(document):
    return [b.text for b in document.blocks if b.kind == Kind.ROW and not b.level]


def saved(book):
    book.save(file := io.BytesIO())
    return file.getvalue()
