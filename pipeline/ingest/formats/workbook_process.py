"""Run as a script: a workbook on standard input becomes JSON on standard output.

calamine aborts its process when memory runs out, and a data file may be large. So it runs here,
under a memory limit. The arguments are the limits on memory and on cells. The output is a list of
each sheet's name, visibility and rows, or else an error's message.
"""

import contextlib
import json
import resource
import sys
from pathlib import Path


def main(memory: int, most_cells: int) -> None:
    from a3net.sheets.looks import TooManyCells
    from a3net.sheets.workbooks import read_sheets

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(ValueError):  # a lower limit is in force, or the system has none
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    sheets, failure = [], ""
    try:
        for sheet in read_sheets(sys.stdin.buffer.read(), most_cells, as_shown=False):
            # A cell that is merged downwards holds for each of its rows.
            for top, left, bottom, _ in sheet.merged:
                for row in sheet.rows[top + 1 : bottom + 1]:
                    row[left] = sheet.rows[top][left]
            sheets.append((sheet.name, sheet.is_visible, sheet.rows))
    except (MemoryError, TooManyCells):
        raise
    except Exception as error:
        failure = str(error) or type(error).__name__
    sys.stdout.buffer.write(json.dumps(failure or sheets, ensure_ascii=False).encode())


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[3]))  # the caller's copy of the library
    main(*map(int, sys.argv[1:]))
