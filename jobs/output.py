"""Results, on standard output."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import RenderableType


def print_json(result: Mapping[str, Any]) -> None:
    is_utf8 = (sys.stdout.encoding or "utf-8").lower() == "utf-8"
    print(json.dumps(result, ensure_ascii=not is_utf8, indent=2))


def show(content: "RenderableType") -> None:
    """Print for a person. Users' text is never read as markup."""
    from rich.console import Console

    console = Console(markup=False, highlight=False, emoji=False)
    console.print(content, soft_wrap=isinstance(content, str))


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]], labels: int = 1) -> None:
    """A table whose first `labels` columns are text and whose others are figures."""
    from rich import box
    from rich.table import Table
    from rich.text import Text

    from pipeline.console import printable

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for column, name in enumerate(header):
        table.add_column(
            Text(name), justify="left" if column < labels else "right", overflow="fold"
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
