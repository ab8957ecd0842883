"""`answer`: one question."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from a3net.errors import InputError
from jobs import options
from jobs.options import Encoding, Plugins
from jobs.output import print_json, show

if TYPE_CHECKING:
    from a3net import Answer, Passage

_NEAREST = 3  # passages shown in place of a doubtful answer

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
Synonyms = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Words that mean the same in these texts, a group a line."),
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
    synonyms: Synonyms = None,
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
        texts = load_documents(paths + (more_paths or []), encoding, index, synonyms)
    else:
        texts = Documents(passages or [], synonyms)
    answers = reader.answer(question, texts, top_k=top_k, abstain=abstain)
    if as_json:
        print_json(answers_json(answers, texts.search(question)))
    elif answers and answers[0].confident:
        for each in answers:
            _show_answer(each)
    else:
        _show_nearest(texts.search(question, max(top_k, _NEAREST)), answers)


def _show_answer(found: "Answer") -> None:
    from rich.text import Text

    title = (_one_line(found.text), "bold") if found.confident else "Another guess"
    where = _where(found, found.context)
    show(Text.assemble(title, f"  score {found.score:.2f}, {where}"))
    _show_text(found.heading, found.context, found.context_offset, found.text)


def _show_nearest(passages: list["Passage"], guesses: list["Answer"]) -> None:
    def holds(passage: "Passage", guess: "Answer") -> bool:
        is_inside = passage.start <= guess.start and guess.end <= passage.end
        return passage.passage == guess.passage and is_inside

    if not passages and (not guesses or guesses[0].document):
        show("No confident answer, and no passage has the question's words.")
        return
    marks = ", with 【guesses】 marked" if guesses[1:] else ", with the 【best guess】 marked"
    show(f"No confident answer. The nearest passages{marks if guesses else ''}:")
    for passage in passages:
        guess = next((each for each in guesses if holds(passage, each)), None)
        show(f"\n{_where(passage, passage.text)}")
        offset = passage.offset + guess.start - passage.start if guess else 0
        _show_text(passage.heading, passage.text, offset, guess.text if guess else "")
    for best in guesses[:1]:
        if not any(holds(passage, best) for passage in passages):
            show(f"\n{_where(best, best.context)}")
            _show_text(best.heading, best.context, best.context_offset, best.text)


def _where(found: "Answer | Passage", text: str) -> str:
    if not found.document:
        return f"passage {found.passage + 1}"
    if found.cited_by != "heading":
        return _one_line(f"{found.document}, {found.cited_by} {found.page or found.line}")
    section = found.heading.rpartition(" > ")[2]
    return _one_line(
        f"{found.document}, " + (f"under “{section}”" if section else f"at “{text[:12]}…”")
    )


def _show_text(heading: str, text: str, offset: int, marked: str) -> None:
    from rich.text import Text

    if heading:
        show(Text(f"  {_one_line(heading)}", "dim"))
    before, marked, after = (
        "\n  ".join(map(_one_line, re.split("\n+", part)))
        for part in (text[:offset], marked, text[offset + len(marked) :])
    )
    show(Text.assemble(f"  {before}", (marked and f"【{marked}】", "bold reverse"), after))


def _one_line(text: str) -> str:
    """Control characters must not reach the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
