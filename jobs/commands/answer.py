"""`answer`: one question."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from a3net.errors import InputError
from jobs import options
from jobs.output import print_json, show
from jobs.plugin_option import Plugins
from jobs.read_options import Encoding, read_options

if TYPE_CHECKING:
    from a3net import Answer, Documents

_CONTEXT = 80  # characters shown on each side of an answer


def answer(
    model: options.Model,
    question: Annotated[str, typer.Option(metavar="TEXT")],
    passages: Annotated[
        list[str] | None, typer.Option("--passage", metavar="TEXT", help="Repeat it for several.")
    ] = None,
    paths: Annotated[
        list[Path] | None,
        typer.Option(
            "--document", metavar="PATH...", help="Text, Markdown, PDF or Word files, or folders."
        ),
    ] = None,
    # `--document *.md` leaves all but the first file here.
    more_paths: Annotated[list[Path] | None, typer.Argument(metavar="", hidden=True)] = None,
    top_k: Annotated[int, typer.Option(min=1, metavar="K", help="How many answers.")] = 1,
    abstain: options.Abstain = False,
    encoding: Encoding = None,
    plugins: Plugins = None,
    workspace: options.Workspace = options.DEFAULT_WORKSPACE,
    as_json: options.Json = False,
) -> None:
    """Answer one question from passages, or from files and folders."""
    if bool(passages) == bool(paths):
        raise InputError("Give the text to read with either --passage or --document.")
    if more_paths and not paths:
        raise InputError(f"'{more_paths[0]}' belongs to no option. Put quotes around each text.")

    from a3net import Documents, Reader
    from pipeline.evaluation.documents import load_documents
    from pipeline.experiment.model_folders import find_model, open_model
    from pipeline.storage import Location

    reader = Reader(open_model(find_model(Location(workspace), model)))
    if paths:
        texts = load_documents(paths + (more_paths or []), read_options(None, encoding).encoding)
    else:
        texts = Documents(passages or [])
    answers = reader.answer(question, texts, top_k=top_k, abstain=abstain)
    if as_json:
        print_json({"answers": [asdict(a) | (_place(a, texts) if paths else {}) for a in answers]})
        return
    for each in answers:
        _show(each, texts)
    if not answers:
        show("No answer.")


def _context_bounds(found: "Answer") -> tuple[int, int]:
    return max(0, found.start - _CONTEXT), found.end + _CONTEXT


def _place(found: "Answer", texts: "Documents") -> dict[str, object]:
    start, stop = _context_bounds(found)
    return texts.locate(found)._asdict() | {"context": texts[found.passage][start:stop]}


def _show(found: "Answer", texts: "Documents") -> None:
    from rich.text import Text

    document, page, line = texts.locate(found)
    where = f"page {page}" if page else f"line {line}"
    where = f"{_one_line(document)}, {where}" if document else f"passage {found.passage + 1}"
    start, stop = _context_bounds(found)
    text, passage = _one_line(found.text), texts[found.passage]
    show(Text.assemble((text, "bold"), f"  score {found.score:.2f}, {where}"))
    show(
        Text.assemble(
            "  " + "…" * (start > 0) + _one_line(passage[start : found.start]),
            (f"【{text}】", "bold reverse"),
            _one_line(passage[found.end : stop]) + "…" * (stop < len(passage)),
        )
    )


def _one_line(text: str) -> str:
    """Control characters must not reach the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
