"""The most that a document may hold. docs/documents.md states these."""

import zipfile
from collections.abc import Callable

from a3net.sheets.looks import TooManyCells

# In bytes.
FILE = 200_000_000
UNPACKED = 500_000_000
PACKING_RATIO = 100
ANY_RATIO_BELOW = 20_000_000

# Of a table, or of all a workbook's sheets, with empty and merged cells counted.
CELLS = 2_000_000

LOCKED = "is locked with a password. Save a copy without one."

# Is told of a part that is skipped, as the rest of a sentence that starts with the file's name.
Note = Callable[[str], None]


class Unreadable(Exception):
    """Why a file is skipped, as the rest of a sentence that starts with its name."""


def check_unpacked(unpacked: int, size: int) -> None:
    most = min(UNPACKED, max(ANY_RATIO_BELOW, PACKING_RATIO * size))
    if unpacked > most:
        raise Unreadable(
            f"unpacks to more than {most // 10**6} MB, the limit for a file of its size. "
            "Split it, or save it as text."
        )


def check_archive(archive: zipfile.ZipFile, size: int) -> None:
    check_unpacked(sum(entry.file_size for entry in archive.infolist()), size)


def check_cells(cells: int) -> None:
    if cells > CELLS:
        raise TooManyCells
