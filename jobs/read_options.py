"""The options of every command that reads data files."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from pipeline.ingest import ReadOptions

Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--columns",
        metavar="FIELD=NAME,...",
        help="Which column holds what, such as question=Q,passage=data.text,answer=labels.0.text.",
    ),
]
Encoding = Annotated[
    str | None,
    typer.Option(
        "--encoding",
        metavar="NAME",
        help="The data's encoding, such as gb18030. Default: detected.",
    ),
]


def read_options(columns: list[str] | None, encoding: str | None) -> "ReadOptions":
    from pipeline.ingest import ReadOptions

    return ReadOptions.parse(",".join(columns) if columns else None, encoding)
