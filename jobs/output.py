"""Results, on standard output."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich.console import RenderableType
from rich.text import Text

from pipeline.console import UNSAFE, PlainConsole, printable, write_stdout


def print_json(result: Mapping[str, Any]) -> None:
    is_utf8 = (sys.stdout.encoding or "utf-8").lower() == "utf-8"
    text = json.dumps(result, ensure_ascii=not is_utf8, indent=2) + "\n"
    # `json` escapes only the control characters that its grammar forbids.
    write_stdout(UNSAFE.sub(lambda m: m[0] if m[0] == "\n" else f"\\u{ord(m[0]):04x}", text))


def show(content: RenderableType) -> None:
    """Print for a person. Users' text is never read as markup, and no line of text is broken."""
    console = PlainConsole()
    if not console.is_terminal:  # a file or a pipe has room for a table's whole lines
        console.width = 1000
    with console.capture() as captured:
        console.print(content, soft_wrap=isinstance(content, str | Text))
    write_stdout(captured.get())


def show_table(
    header: Sequence[str],
    rows: Iterable[Sequence[object]],
    labels: int = 1,
    wraps: int | None = None,
) -> None:
    """The first `labels` columns are text, the others figures. `wraps` alone may be wrapped."""
    from rich import box
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for column, name in enumerate(header):
        side: Any = "left" if column < labels else "right"
        table.add_column(
            Text(printable(name)),
            justify=side,
            overflow="fold",
            no_wrap=wraps not in (None, column),
        )
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    show(table)


def caveats(synthetic: bool, comparable: bool) -> list[str]:
    """What must be said wherever scores are shown."""
    notes = []
    if synthetic:
        notes.append("This data is synthetic: scores on it say nothing about real text.")
    if not comparable:
        notes.append(
            "Without WebQA's lexicon (--lexicon), Fuzzy is not comparable with published scores."
        )
    return notes
