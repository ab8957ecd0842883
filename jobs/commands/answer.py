"""`answer`: one question."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from a3net.errors import InputError
from jobs import options
from jobs.options import Encoding, Plugins
from jobs.output import print_json, show

if TYPE_CHECKING:
    from a3net import Answer

DocumentPaths = Annotated[
    list[Path] | None,
    typer.Option(
        "--document",
        metavar="PATH...",
        help="Text, Markdown, HTML, PDF, Word, CSV or Excel files, or folders.",
    ),
]
# `--document *.md` leaves all but the first file here.
MorePaths = Annotated[list[Path] | None, typer.Argument(metavar="", hidden=True)]
Index = Annotated[
    Path | None,
    typer.Option(
        "--index",
        metavar="FOLDER",
        help="Keep the documents' index here, so that only changed files are read again.",
    ),
]
TopK = Annotated[int, typer.Option(min=1, metavar="K", help="How many answers.")]


def answer(
    model: options.Model,
    question: Annotated[str, typer.Option(metavar="TEXT")],
    passages: Annotated[
        list[str] | None, typer.Option("--passage", metavar="TEXT", help="Repeat it for several.")
    ] = None,
    paths: DocumentPaths = None,
    more_paths: MorePaths = None,
    index: Index = None,
    top_k: TopK = 1,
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
    if index and not paths:
        raise InputError("--index keeps what --document reads. Leave it out with --passage.")

    from a3net import Documents
    from pipeline.answering import answers_json, load_documents, open_reader

    reader = open_reader(model, workspace)
    if paths:
        texts = load_documents(paths + (more_paths or []), encoding, index)
    else:
        texts = Documents(passages or [])
    answers = reader.answer(question, texts, top_k=top_k, abstain=abstain)
    if as_json:
        print_json(answers_json(answers, texts))
        return
    for each in answers:
        _show(each)
    if not answers:
        show("No answer.")


def _show(found: "Answer") -> None:
    from rich.text import Text

    where = f"page {found.page}" if found.page else f"line {found.line}"
    where = f"{found.document}, {where}" if found.document else f"passage {found.passage + 1}"
    text, sentence = _one_line(found.text), _one_line(found.sentence)
    show(Text.assemble((text, "bold"), f"  score {found.score:.2f}, {_one_line(where)}"))
    if found.heading:
        show(Text(f"  {_one_line(found.heading)}", "dim"))
    start, end = found.start - found.sentence_start, found.end - found.sentence_start
    show(Text.assemble("  " + sentence[:start], (f"【{text}】", "bold reverse"), sentence[end:]))


def _one_line(text: str) -> str:
    """Control characters must not reach the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
