"""`--document`, for the commands that take it."""

import logging
import warnings
from collections.abc import Sequence
from pathlib import Path

from a3net.documents.collection import Documents, SkippedDocument
from pipeline.console import warn


def load_documents(paths: Sequence[Path], encoding: str | None = None) -> Documents:
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # a file that fails is named below
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", SkippedDocument)
        try:
            return Documents.load(paths, encoding)
        finally:
            for warning in caught:
                if warning.category is SkippedDocument:
                    warn(str(warning.message))
